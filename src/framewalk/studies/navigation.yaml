title: Navigation from few demonstrations
about: >-
  nano learns from 100 correct walks through the small world. RL then draws fresh scenes, and is paid by the path that
  its camera took, or by its frames' likeness to the true video's. Every arm is measured by Target-Bench's overall score.
seeds: [0, 1, 2]
cpu_seconds: 150
test_levels: 200
measure: overall
sft: {extends: nano-world-sft, validation: {every: 500}}
rl: {extends: nano-world-rl}
arms:
  embedding: {reward: {name: embedding, options: {model: facebook/dinov2-small, side: 56, frames: 5}}}
  path: {}
