# python -m recipes.data DATA data/
# plantseg train --config recipes/herbarium-sheets.yaml --out runs/herbarium-sheets
task: herbarium
arch: light
backbone: mobilenetv3_large_100.ra_in1k
init: imagenet

data:
  - {path: data/remounted-plants, weight: 40}
  - {path: data/paris-masks, weight: 16}
  - {path: data/piperaceae, weight: 16}
  - {path: data/mounted-leaves, weight: 10}
  - {path: data/loose-leaves, weight: 8}
  - {path: data/reviewed-sheets, weight: 5}
  - {path: data/oak-landmarks, weight: 2}
  - {path: data/leafmachine-crops, weight: 3, zoom: [0.35, 0.8]}

size: [1024, 1024]
# The encoder pools over all that it sees, so a patch should be much like a whole sheet.
patch: 640
augment: {zoom: [0.7, 1.4], camera: true}
brighten: true
edges: quick
loss: {pixel_weight: 3, dice: image}

epochs: 10
epoch_size: 8000
batch_size: 16
learning_rate: 0.0015
backbone_rate: 0.4
weight_decay: 0.02
schedule: wsd
cooldown: 0.6
ema: 0.995
val_interval: 5
best: last
half_weights: true
