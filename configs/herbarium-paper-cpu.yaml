# The paper's network at an eighth of its width: minutes on a CPU, for a few hundred square images.
task: herbarium
width: 8
size: [256, 256]
batch_size: 4
epochs: 20
learning_rate: 4.0e-3
