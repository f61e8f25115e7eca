# python -m recipes.data DATA data/
# plantseg train --config recipes/field-rosettes.yaml --out runs/field-rosettes
task: phenobench
arch: field
backbone: resnet18
init: imagenet
embedding: 16

data:
  - {path: data/field-composites, weight: 40, zoom: [0.75, 1.35]}
  - {path: data/maize-beet, weight: 12, zoom: [0.4, 1.8]}
  - {path: data/bean, weight: 6, zoom: [0.5, 1.9]}
  - {path: data/cauliflower, weight: 4, zoom: [0.6, 1.8]}
  - {path: data/soy, weight: 3.5, zoom: [0.6, 1.8]}
  - {path: data/stand-count, weight: 3, zoom: [0.6, 1.5]}
  - {path: data/komatsuna, weight: 10, zoom: [0.6, 2]}
  - {path: data/phenobench, weight: 2.5, zoom: [0.5, 1.6]}
  - {path: data/rice, weight: 2.5, zoom: [0.35, 1.1]}
  - {path: data/potato, weight: 4, zoom: [0.8, 2]}
  - {path: data/wheat-young, weight: 2, zoom: [0.6, 1.6]}
  - {path: data/wheat-canopy, weight: 0.7, zoom: [0.7, 1.4]}
  - {path: data/sesame, weight: 8, zoom: [0.5, 1.2]}
  - {path: data/plug-trays, weight: 2.5, zoom: [0.7, 2.2]}
  - {path: data/strawberry, weight: 2, zoom: [0.5, 1.3]}
  - {path: data/potted, weight: 0.7, zoom: [0.7, 1.6]}
  - {path: data/arabidopsis, weight: 1.2, zoom: [0.7, 1.8]}
  - {path: data/maize-straw, weight: 1, zoom: [0.7, 2]}
  - {path: data/stony, weight: 0.7, zoom: [0.4, 1.4]}
  - {path: data/ewis, weight: 0.7, zoom: [0.8, 1.8]}
  # To measure transfer to sources that a model never saw, delete the rest of this list.
  - {path: data/more-composites, weight: 19, zoom: [0.75, 1.35]}
  - {path: data/peanut-train, weight: 9, zoom: [0.4, 1.2]}
  - {path: data/tobacco-train, weight: 9, zoom: [0.45, 1.3]}
  - {path: data/basil-train, weight: 2.5, zoom: [0.45, 1.3]}
  - {path: data/maize-red-soil-train, weight: 2.5, zoom: [0.5, 1.8]}
  - {path: data/maize-strip, weight: 2.5, zoom: [0.7, 2]}
  - {path: data/plates, weight: 1.2, zoom: [0.5, 2]}

augment: {patch: 416, margin: 0.95, camera: true, harsh_light: 0.7, copy_paste: 0.12}
epochs: 20
epoch_size: 25600
batch_size: 32
optimizer: muon
learning_rate: 0.002
backbone_rate: 0.3
schedule: wsd
cooldown: 0.55
warmup: 0.02
ema: 0.998
freeze: [semantics.contrasts]  # it sees the most pixels, and has the least to learn
freeze_norm: false
min_mask_score: 0.25  # or a crop takes in the grass around it
best: last
half_weights: true
seed: 7
