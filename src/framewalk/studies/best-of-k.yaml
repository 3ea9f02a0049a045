title: The best of K samples
about: >-
  nano on the demo's set-up: 7x7 mazes, with half of the demonstrations stopping short. On irregular mazes, Wan-R1's
  exact match keeps rising with K, with little gain past 8.
best_of: [1, 4, 8, 12, 16]
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rl}
arms:
  flow-grpo: {}
5b:
  sft: {data: {game: irregular_maze}}
