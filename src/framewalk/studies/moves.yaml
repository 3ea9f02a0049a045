title: One move a clip
about: >-
  The looped nano learns two-box sokoban and flow free from a fixed small set of solutions, one move a clip. whole-clip
  spends the same time on the same solutions, each in one clip. RL then draws fresh levels without their solutions, and
  oracle spends that time on SFT with the solver's solutions of such levels. The arms with no prefix are sokoban's.
seeds: [0, 1, 2]
cpu_seconds: 400
checkpoint: final
measure: solved
sft: {extends: nano-moves-sft}
controls:
  whole-clip:
    init: null
    model: {stride: 5, channels: 48, carries_latents: false}
    data: {frames: 31, chain: 1}
    batch_size: 8
  oracle:
    demonstrations: {count: 2000, seed: 1000}
    optimizer: {learning_rate: 4.0e-3}
rl: {steps: 1000, threads: 1, validation: {levels: 32}}
arms:
  self-imitation: {extends: nano-moves-rl}
  flow-grpo:
    rollout: {episodes: fork, levels: 16, group_size: 6, steps: 3, method: cps, noise_level: 0.9}
    objective: {name: flow-grpo, kl_weight: 0}
    reward_schedule: {0: {on_course: 1}}
    anchor: {weight: 0.1, target: data}
    curriculum: {revisit: 0.25}
    update: {per_rollout: 2, min_spread: 0}
    optimizer: {name: muon, learning_rate: 5.0e-4, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
groups:
  "": {}
  flow_free:
    sft:
      steps: 4000
      checkpoint_every: 2000
      # Attention is over the whole board, or pipes that are far apart grow at once.
      model: {width: 64, layers: 3, heads: 4, feed_forward: 128, reach: null, repeats: 2, channels: 16}
      data: {game: flow_free, pieces: null, size: 5, width: 30, height: 30, chain: 20}
      demonstrations: {count: 600}
    controls:
      whole-clip: {model: {channels: 64}, data: {frames: 21}}
    arms: # without a strong anchor, the pipes fade
      self-imitation: {anchor: {weight: 1, batch_size: 16, target: data}, optimizer: {learning_rate: 2.0e-3}}
      flow-grpo: {anchor: {weight: 1}, optimizer: {learning_rate: 3.0e-4}}
