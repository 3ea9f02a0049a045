title: From 7x7 demonstrations to larger mazes
about: >-
  The looped nano learns 7x7 mazes from correct demonstrations. RL then draws 11x11 levels without their
  solutions, and 15x15 is never trained on. A long route takes several clips, so no level is left out. Trained on easy
  regular mazes and tested on hard ones, Wan-R1's precision rises from 6.0 after SFT to 57.2 after RL.
seeds: [0, 1, 7]
cpu_seconds: 200
checkpoint: final # validation is on a size that is trained on, which every arm soon solves
sft: {extends: nano-looped-sft}
controls:
  oracle: # SFT on the solver's solutions of the larger mazes
    data: {size: 11, width: 66, height: 66, chain: 9}
    demonstrations: {count: 1000, seed: 1000}
    optimizer: {learning_rate: 1.0e-3, average_decay: 0.97}
    validation: {levels: 16}
rl: {steps: 1000, checkpoint_every: 50, validation: {levels: 16}}
arms:
  self-imitation: {extends: nano-looped-rl, validation: {levels: 16}}
  flow-grpo:
    rollout: {episodes: fork, levels: 12, group_size: 6, steps: 2, method: cps, noise_level: 1.0, batch_size: 16}
    objective: {name: flow-grpo, kl_weight: 0}
    update: {batch_size: 16, min_spread: 0} # at most forks no clip is right, and the clearest one is the signal
    anchor: {weight: 0.01, target: data}
    curriculum: # it begins at 7x7, since the anchor's demonstrations are of the first stage
      stages: [{size: 11, width: 66, height: 66, chain: 9}]
      patience: 1
      review: 0
      revisit: 0.5
    optimizer: {name: muon, learning_rate: 3.0e-4, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
tests:
  11x11: {size: 11, width: 66, height: 66, chain: 9}
  15x15: {size: 15, width: 90, height: 90, chain: 17}
