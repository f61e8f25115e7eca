# Larger patches, which hold a grown plant whole, and composites of closing rows.
task: phenobench
init: runs/field
epochs: 3
epoch_size: 900
batch_size: 3
learning_rate: 1.0e-3
augment:
  patch: 512
  zoom: [0.7, 1.35]
half_weights: true
