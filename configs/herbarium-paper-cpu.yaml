# The paper's network at an eighth of its width, for a few hundred square images on a CPU.
# Patches give more steps in the time than whole sheets would.
task: herbarium
width: 8
size: [352, 352]
patch: 160
augment:
  zoom: [0.85, 1.15]
batch_size: 6
epochs: 6
epoch_size: 3000
learning_rate: 5.0e-3
warmup: 0.02
clip_norm: 1.0
best: miou
