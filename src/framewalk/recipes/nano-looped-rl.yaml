# Self-imitation on 11x11 mazes, of which it sees no solution. An episode stops at its first error, and the clips before
# that are kept.
init: runs/nano-looped-sft
defaults_from: nano-looped-sft
threads: 1
steps: 60
curriculum: # it begins at 7x7, since the anchor's demonstrations are of the first stage
  stages: [{size: 11, width: 66, height: 66, chain: 9}]
  patience: 1
  review: 0
anchor: {weight: 0.3, batch_size: 8, target: data} # or a model that is nearly always right drifts, and may collapse
rollout: {episodes: to-error, levels: 12, group_size: 1, steps: 2, noise_level: 0, batch_size: 16}
objective: {name: self-imitation, target: data, old_decay: 0.7, min_time: 0.4}
pool: {size: 1000, updates: 6, batch_size: 12}
optimizer: {name: muon, learning_rate: 1.0e-3, warmup: 10, weight_decay: 0.01, max_grad_norm: 0.1, average_decay: 0.97}
validation: {levels: 64}
