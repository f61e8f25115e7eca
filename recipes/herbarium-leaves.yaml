# python -m recipes.data DATA data/
# plantseg train --config recipes/herbarium-leaves.yaml --out runs/herbarium-leaves
task: herbarium
arch: leaves
backbone: mobilenetv3_large_100.ra_in1k
init: imagenet

# Prediction looks at an image at 1, 0.68 and 0.43 times `size`. At the last, a leaf that fills
# the frame fits in a patch.
data:
  - {path: data/mounted-leaves, weight: 33}
  - {path: data/loose-leaves, weight: 25, zoom: [0.38, 1]}
  - {path: data/paris-leaves, weight: 25, zoom: [0.55, 1.5]}
  - {path: data/oak-landmarks, weight: 3, zoom: [0.38, 0.8]}
  - {path: data/leaves-phone, weight: 2, zoom: [0.3, 0.55]}
  - {path: data/leaves-pressed, weight: 2, zoom: [0.3, 0.55]}
  - {path: data/leaves-small, weight: 3, zoom: [0.3, 0.9]}
  # These two have no leaf labels. They teach the kind of foliage, and what is not plant.
  - {path: data/reviewed-sheets, weight: 5}
  - {path: data/piperaceae, weight: 2}

size: [896, 896]
patch: 448
augment: {zoom: [0.42, 1.25], camera: true}

epochs: 10
epoch_size: 9600
batch_size: 24
learning_rate: 0.002
backbone_rate: 0.4
weight_decay: 0.02
clip_norm: 5
schedule: wsd
cooldown: 0.6
ema: 0.995
val_interval: 5
best: last
half_weights: true
