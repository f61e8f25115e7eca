# The first stage, trained on with colour sheets that it labelled itself.
task: herbarium
init: runs/first-stage
epochs: 7
epoch_size: 3200
learning_rate: 1.5e-3
weight_decay: 0.01
best: last
half_weights: true
