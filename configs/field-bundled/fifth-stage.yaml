# Outlines at full resolution, and composites in the colours of real beet and weeds.
task: phenobench
init: runs/field-fourth
fine_edges: true
mm_per_pixel: 1.0
epochs: 9
epoch_size: 1800
batch_size: 6
learning_rate: 1.2e-3
warmup: 0.015
augment:
  patch: 512
  zoom: [0.75, 1.35]
half_weights: true
