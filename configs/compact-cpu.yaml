# `compact` for a quarter of an hour on two cores: enough for a few hundred images of single plants.
task: phenobench
backbone: compact
epochs: 4
epoch_size: 1600
