# From KOMATSUNA alone (compact-cpu.yaml) to fields. The model's card has the whole recipe.
task: phenobench
init: runs/komatsuna
epochs: 4
epoch_size: 2000
learning_rate: 1.2e-3
augment.zoom: [0.7, 1.45]
half_weights: true
