# The bundled model: larger patches, so that it sees enough of a sheet to tell a leaf from a table.
task: herbarium
init: runs/second-stage
patch: 416
batch_size: 4
epochs: 1
epoch_size: 3200
learning_rate: 5.0e-4
weight_decay: 0.01
best: last
half_weights: true
