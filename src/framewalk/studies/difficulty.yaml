title: From easy levels to hard ones
about: >-
  nano on the demo's set-up: 7x7 mazes, with half of the demonstrations stopping short. The curriculum moves on to
  9x9, and 11x11 is never trained on. Trained on easy regular mazes and tested on hard ones, Wan-R1's precision rises
  from 6.0 after SFT to 57.2 after RL.
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rl}
arms:
  flow-grpo: {}
  curriculum: {curriculum: {revisit: 0.25, promote_at: 0.75, patience: 60, stages: [{size: 9, width: 54, height: 54}]}}
tests:
  9x9: {size: 9, width: 54, height: 54}
  11x11: {size: 11, width: 66, height: 66}
5b:
  sft: {data: {difficulty: easy}}
  arms:
    flow-grpo: {}
    curriculum: {curriculum: {revisit: 0.25, promote_at: 0.75, patience: 20, stages: [{difficulty: medium}]}}
  tests: {medium: {difficulty: medium}, hard: {difficulty: hard}}
