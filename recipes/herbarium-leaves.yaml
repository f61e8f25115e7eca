# python -m recipes.data DATA data/
# plantseg train --config recipes/herbarium-leaves.yaml --out runs/herbarium-leaves
task: herbarium
arch: leaves
backbone: mobilenetv3_large_100.ra_in1k
organs: true
init: imagenet

# Prediction looks at an image at 1, 0.52 and 0.27 times `size`. At the last, a leaf that fills
# the frame fits in a patch.
data:
  - {path: data/paris-leaves, weight: 35, zoom: [0.45, 1.35]}
  - {path: data/mounted-leaves, weight: 23}
  - {path: data/loose-leaves, weight: 16, zoom: [0.27, 0.9]}
  - {path: data/oak-landmarks, weight: 2.5, zoom: [0.27, 0.7]}
  - {path: data/leaves-phone, weight: 2, zoom: [0.25, 0.6]}
  - {path: data/leaves-pressed, weight: 2, zoom: [0.25, 0.6]}
  - {path: data/leaves-small, weight: 2.5, zoom: [0.22, 0.45]}
  # Sheets of many herbaria, which also teach the kind of foliage, and what is not plant.
  - {path: data/reviewed-leaves, weight: 17, zoom: [0.38, 1.35]}

size: [896, 896]
patch: 320
augment: {zoom: [0.32, 1.15], camera: true}

epochs: 12
epoch_size: 16000
batch_size: 16
micro_batch: 8
optimizer: muon
learning_rate: 0.002
backbone_rate: 0.5
weight_decay: 0.03
clip_norm: 5
schedule: wsd
cooldown: 0.6
ema: 0.995
best: last
half_weights: true
