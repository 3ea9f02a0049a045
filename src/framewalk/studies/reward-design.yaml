title: The design of the reward
about: >-
  nano on the demo's set-up: 7x7 mazes, with half of the demonstrations stopping short. Wan-R1 reports exact match of
  11.1 with a VLM as the reward, 58.3 with exact match alone and 61.1 with precision too.
checkpoint: final # the best by validation would hide a run that learns to cheat
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rl}
arms:
  em-only: {reward: {weights: {preset: paper, exact: 1, precision: 0, fidelity: 0}}}
  em-pr: {reward: {weights: {preset: paper, fidelity: 0}}}
  paper: {reward: {weights: {preset: paper}}}
  default: {}
  last-frame: {reward: {name: last-frame}}
5b:
  arms:
    em-only: {reward: {weights: {preset: paper, exact: 1, precision: 0, fidelity: 0}}}
    em-pr: {reward: {weights: {preset: paper, fidelity: 0}}}
    paper: {reward: {weights: {preset: paper}}}
    default: {}
    last-frame: {reward: {name: last-frame}}
    vlm: {reward: {name: vlm, options: {model: Qwen/Qwen2.5-VL-7B-Instruct, url: "http://localhost:8000/v1"}}}
