# Trays of KOMATSUNA plants are added, for the small leaves at a rosette's heart.
task: phenobench
init: runs/field-third
mm_per_pixel: 1.0
epochs: 8
epoch_size: 870
batch_size: 3
learning_rate: 8.0e-4
warmup: 0.01
augment:
  patch: 512
  zoom: [0.75, 1.35]
half_weights: true
