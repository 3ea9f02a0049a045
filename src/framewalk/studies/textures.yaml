title: From random skins to the built-in ones
about: >-
  nano learns 7x7 mazes in 512 random skins, by SFT and then RL, and is tested on the three built-in skins. No stage has
  seen those, and nor has the codec. Trained on one skin of the regular maze and tested on two others, Wan-R1's exact
  match goes from 1.4 and 23.6 after SFT to 31.9 after RL.
cpu_seconds: 200
checkpoint: final
sft:
  extends: nano-looped-sft
  steps: 20000
  checkpoint_every: 10000
  # Attention is over the whole board, since only the whole board tells wall from floor in a new skin.
  model: {width: 64, layers: 3, heads: 4, feed_forward: 160, reach: null, repeats: 2, patches_per_repeat: null, codec: changes, channels: 48}
  data: {skin: random}
  sampler: {steps: 2}
  demonstrations: {count: 16000}
  optimizer: {learning_rate: 6.0e-3, average_decay: 0.995}
  validation: {levels: 48, every: 4000}
rl:
  steps: 1000
  checkpoint_every: 100
  rollout: {levels: 8, group_size: 4, steps: 2, method: cps, noise_level: 1.0, batch_size: 16}
  objective: {name: flow-grpo, kl_weight: 0}
  update: {batch_size: 16, min_spread: 0.02}
  anchor: {weight: 0.01, target: data}
  optimizer: {name: muon, learning_rate: 2.0e-4, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
  validation: {levels: 48}
arms:
  flow-grpo: {}
tests:
  skin-1: {skin: 1}
  skin-2: {skin: 2}
  skin-3: {skin: 3}
5b:
  title: From one skin to others
  checkpoint: best
  sft: {data: {skin: 1}}
  tests: {skin-2: {skin: 2}, skin-3: {skin: 3}}
