# Self-imitation on fresh rooms, without their solutions. An episode stops at its first wrong move, which is drawn four
# times more. The right clips before it are kept, and a right one in its place, with the noise that had failed.
init: runs/nano-moves-sft
defaults_from: nano-moves-sft
threads: 1
steps: 200
rollout: {episodes: fork, levels: 16, group_size: 4, steps: 3, noise_level: 0}
objective: {name: self-imitation, target: data, old_decay: 0.7, paired: true}
pool: {size: 4000, updates: 10, batch_size: 32}
optimizer: {name: muon, learning_rate: 4.0e-3, warmup: 10, weight_decay: 0.01, max_grad_norm: 0.3, average_decay: 0.98}
validation: {levels: 32}
