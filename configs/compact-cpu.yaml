# `compact` for 1,600 steps: enough for a few hundred images of single plants, on a CPU.
task: phenobench
backbone: compact
epochs: 4
epoch_size: 1600
