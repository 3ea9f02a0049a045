# 200 correct walks in other rooms, on a run of nano-world-pretrain. More steps only learn them by heart.
extends: nano-world-pretrain
init: runs/nano-world-pretrain
steps: 450
demonstrations: {count: 200, routes: solved, seed: 1000}
training_shift: 10 # the target is chosen at high noise
optimizer: {learning_rate: 2.0e-3, average_decay: 0.95}
validation: {levels: 100, every: 450}
