title: Navigation from few demonstrations
about: >-
  nano learns the small world from aimless walks, and then from 200 correct ones. RL draws fresh scenes. path trains on
  the walks whose camera arrived. Flow-GRPO is paid by that reward in path-flow-grpo, and by the frames' likeness to the
  true video's in embedding. Every arm is measured by Target-Bench's overall score.
seeds: [0, 1, 2]
cpu_seconds: 300
test_levels: 200
measure: overall
pretraining: {extends: nano-world-pretrain}
sft: {extends: nano-world-sft}
rl:
  steps: 1000
  threads: 1
  validation: {levels: 100, every: 50}
arms:
  path: {extends: nano-world-rl}
  path-flow-grpo: &flow-grpo
    rollout: {levels: 6, group_size: 6, steps: 4, method: cps, noise_level: 1.0, window: 1, window_latest: 0}
    objective: {name: flow-grpo, kl_weight: 0}
    anchor: {weight: 0.02, target: data}
    update: {per_rollout: 2}
    curriculum: {revisit: 0.5}
    optimizer: {name: muon, learning_rate: 3.0e-4, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
    reward: {name: path}
  embedding:
    <<: *flow-grpo
    reward: {name: embedding, options: {model: facebook/dinov2-small, side: 56, frames: 5}}
