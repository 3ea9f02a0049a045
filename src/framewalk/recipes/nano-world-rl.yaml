# Self-imitation with the path reward, on a run of nano-world-sft. It draws fresh scenes, and gets only their true paths.
init: runs/nano-world-sft
defaults_from: nano-world-sft
threads: 1
steps: 150
training_shift: 10
rollout: {levels: 12, group_size: 2, steps: 4, noise_level: 0}
# Its own walks teach it only at high noise, where the target is chosen. The anchor keeps the pictures from fading.
objective: {name: self-imitation, success: reached, target: data, old_decay: 0.5, min_time: 0.7}
anchor: {weight: 0.5, batch_size: 8, target: data}
pool: {size: 1000, updates: 12, batch_size: 16}
optimizer: {name: muon, learning_rate: 2.0e-3, warmup: 10, weight_decay: 0.01, average_decay: 0.98}
reward: {name: path}
validation: {levels: 100, every: 50}
