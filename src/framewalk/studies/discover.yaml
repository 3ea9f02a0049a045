title: Solving mazes that no demonstration solved on purpose
about: >-
  The looped nano learns 7x7 mazes only from aimless legal walks, which ignore the goal. RL then draws fresh levels
  without their solutions. The control sft-control trains on more of the walks, and lucky-walks on those of them that
  happen to be optimal.
seeds: [0, 1, 2]
cpu_seconds: 240
checkpoint: final
sft: {extends: nano-pretrain}
controls:
  lucky-walks: {demonstrations: {routes: lucky}}
rl: {steps: 1000, checkpoint_every: 50, validation: {levels: 64}}
arms:
  self-imitation:
    rollout: {episodes: to-error, levels: 32, group_size: 1, steps: 5, noise_level: 0, batch_size: 32}
    objective: {name: self-imitation, target: data, old_decay: 0.7, min_time: 0.3}
    anchor: {weight: 1, batch_size: 4, target: data, max_time: 0.3} # or the goal fades, as the model copies its own blur
    pool: {size: 800, updates: 10, batch_size: 16, retries: 3, retry_copies: 2}
    optimizer: {name: muon, learning_rate: 4.0e-3, warmup: 10, weight_decay: 0.01, max_grad_norm: 0.3, average_decay: 0.97}
  flow-grpo:
    rollout: {episodes: fork, levels: 8, group_size: 8, steps: 3, method: cps, noise_level: 0.8, batch_size: 32}
    objective: {name: flow-grpo, kl_weight: 0}
    update: {batch_size: 32}
    anchor: {weight: 0.002, target: data}
    optimizer: {name: muon, learning_rate: 7.0e-4, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
