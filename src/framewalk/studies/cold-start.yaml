title: RL without SFT
about: >-
  nano on the demo's set-up: 7x7 mazes, with half of the demonstrations stopping short. Wan-R1 reports exact match of
  61.1 after SFT and RL, and 0.0 for RL alone.
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rl}
arms:
  flow-grpo: {}
  cold-start: {init: null}
5b: {}
