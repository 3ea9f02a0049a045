title: The KL weight
about: >-
  nano on the demo's set-up: 7x7 mazes, with half of the demonstrations stopping short. Wan-R1 reports exact match of
  62.5, 61.1 and 66.7 at weights of 0, 0.04 and 0.1.
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rl}
arms:
  kl-0: {objective: {kl_weight: 0}}
  kl-0.04: {objective: {kl_weight: 0.04}}
  kl-0.1: {objective: {kl_weight: 0.1}}
5b: {}
