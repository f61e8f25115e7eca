# The model that labels the unlabelled sheets, and that the second stage starts from.
task: herbarium
arch: light
epochs: 5
epoch_size: 1600
learning_rate: 2.0e-3
weight_decay: 0.01
best: last
