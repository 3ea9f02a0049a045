title: The lean settings, one by one
about: >-
  nano on the demo's set-up: 7x7 mazes, with half of the demonstrations stopping short. The first arm samples and trains
  as wan22-5b-rl does, and each later arm adds one setting of wan22-5b-rl-lean to those before. Every arm takes the same
  steps; for equal time, set cpu_seconds. nano reads no prompt and has no VAE, so guidance and the decoder are not tried.
checkpoint: final
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}, validation: {levels: 16, every: 0}}
rl:
  extends: nano-rl
  steps: 40
  rollout: {steps: 30, noise_level: 0.5}
  objective: {kl_weight: 0.04}
  validation: {levels: 16, every: 0}
arms:
  paper: {}
  10-steps: {rollout: {steps: 10}}
  cps: {rollout: {steps: 10, method: cps, noise_level: 0.7}}
  window: {rollout: {steps: 10, method: cps, noise_level: 0.7, window: 2, window_latest: 4}}
  shared-noise: {rollout: {steps: 10, method: cps, noise_level: 0.7, window: 2, window_latest: 4, shared_noise: true}}
