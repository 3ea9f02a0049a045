title: Denoising steps in training
about: >-
  nano on the demo's set-up: 7x7 mazes, with half of the demonstrations stopping short. Wan-R1 reports exact match of
  59.7, 61.1 and 62.5 with 5, 30 and 50 steps, at equal epochs.
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rl}
arms:
  steps-2: {rollout: {steps: 2}}
  steps-5: {rollout: {steps: 5}}
  steps-10: {rollout: {steps: 10}}
5b:
  arms:
    steps-5: {rollout: {steps: 5}}
    steps-30: {rollout: {steps: 30}}
    steps-50: {rollout: {steps: 50}}
