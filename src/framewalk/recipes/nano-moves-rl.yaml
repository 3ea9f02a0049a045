# Self-imitation on fresh levels, without their solutions. An episode stops at its first wrong move, which is drawn again.
init: runs/nano-moves-sft
defaults_from: nano-moves-sft
threads: 1
steps: 200
rollout: {episodes: fork, levels: 16, group_size: 4, steps: 3, noise_level: 0}
objective: {name: self-imitation, target: data, old_decay: 0.7}
pool: {size: 4000, updates: 10, batch_size: 32}
optimizer: {name: muon, learning_rate: 4.0e-3, warmup: 10, weight_decay: 0.01, max_grad_norm: 0.3, average_decay: 0.98}
validation: {levels: 200}
