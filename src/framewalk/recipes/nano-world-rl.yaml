# Flow-GRPO with the path reward, on a run of nano-world-sft. It draws fresh scenes, and gets only their true paths.
init: runs/nano-world-sft
defaults_from: nano-world-sft
threads: 1
steps: 100
rollout: {levels: 4, group_size: 6, steps: 4, method: cps, noise_level: 0.8, window: 2}
objective: {name: flow-grpo, kl_weight: 0}
anchor: {weight: 0.01, target: data}
update: {per_rollout: 2}
curriculum: {revisit: 0.5}
optimizer: {name: muon, learning_rate: 2.0e-4, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
reward: {name: path}
validation: {levels: 50, every: 40}
