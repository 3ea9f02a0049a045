title: Every game
about: >-
  nano on the demo's set-up, where half of the demonstrations stop short, on small levels of each game. From SFT to
  RL, Wan-R1's exact match goes from 33.3 to 61.1 (regular maze), 56.9 to 47.9 (irregular), 65.3 to 94.4 (3D), 38.9
  to 90.3 (trapfield) and 4.2 to 30.6 (sokoban).
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rl}
arms:
  flow-grpo: {}
groups:
  maze: {}
  trapfield:
    sft:
      model: {stride: 8}
      data: {game: trapfield, width: 30, height: 30, frames: 9}
  sokoban:
    test_levels: 200
    sft:
      model: {channels: 48}
      data: {game: sokoban, size: 6, width: 36, height: 36}
  maze3d:
    test_levels: 80 # the held-out layouts are few
    sft:
      steps: 1500
      model: {width: 96, layers: 3, heads: 4, feed_forward: 192, codec: changes, channels: 96, patch: 8, stride: 13}
      data: {game: maze3d, width: 56, height: 56, frames: 14}
      demonstrations: {count: 1000}
      validation: {levels: 48}
    rl: {validation: {levels: 48}}
  irregular_maze:
    test_levels: 200
    sft:
      steps: 2400
      model: {width: 128, layers: 3, heads: 4, feed_forward: 256, codec: changes, channels: 128, stride: 10}
      # Every route fills the frames. At a fixed pace, the codec blurs when the agent covers the goal.
      data: {game: irregular_maze, size: 10, width: 48, height: 48, frames: 11, frames_per_cell: null}
      demonstrations: {count: 2500}
      validation: {levels: 48}
    rl: {validation: {levels: 48}}
  thin_maze:
    test_levels: 200
    sft:
      model: {patch: 8}
      data: {game: thin_maze, width: 32, height: 32}
  sliding_puzzle:
    test_levels: 120
    sft:
      model: {width: 64, layers: 4, heads: 4, feed_forward: 128, patch: 8, stride: 3, channels: 24}
      data: {game: sliding_puzzle, width: 24, height: 24, frames: 4, chain: 4}
      validation: {levels: 64}
    rl: {validation: {levels: 64}}
