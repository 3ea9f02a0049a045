title: Every game
about: >-
  nano on small levels of each game. As in the demo, half of the demonstrations stop short, except in the irregular
  maze, where all are correct. From SFT to RL, Wan-R1's exact match goes from 33.3 to 61.1 (regular maze), 56.9 to 47.9
  (irregular), 65.3 to 94.4 (3D), 38.9 to 90.3 (trapfield) and 4.2 to 30.6 (sokoban).
seeds: [0, 1, 2]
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
    sft:
      model: {channels: 48}
      data: {game: sokoban, size: 6, width: 36, height: 36}
  maze3d:
    test_levels: 200 # nearly all the held-out levels that there are
    sft:
      steps: 1500
      model: {width: 96, layers: 3, heads: 4, feed_forward: 192, codec: changes, channels: 96, patch: 8, stride: 13}
      data: {game: maze3d, width: 56, height: 56, frames: 14}
      demonstrations: {count: 1000}
      validation: {levels: 48}
    rl: {validation: {levels: 48}}
  irregular_maze: # a looped nano, in clips of three moves
    sft:
      steps: 4000
      checkpoint_every: 2000
      model: {width: 64, layers: 2, heads: 4, feed_forward: 128, reach: 1, repeats: 4, codec: changes, channels: 64, patch: 5, stride: 3, carries_latents: true}
      data: {game: irregular_maze, size: 10, width: 40, height: 40, frames: 4, chain: 8}
      demonstrations: {count: 3000, stop_short: 0} # with some that stop short, it learns next to nothing
      sampler: {steps: 2, shift: 4, batch_size: 16}
      batch_size: 16
      optimizer: {max_grad_norm: 0.3}
      validation: {levels: 160, every: 2000}
    rl:
      checkpoint_every: 200
      rollout: {episodes: fork, levels: 8, group_size: 8, steps: 2, method: cps, noise_level: 1.0, batch_size: 16}
      objective: {kl_weight: 0}
      update: {batch_size: 16, min_spread: 0}
      anchor: {weight: 0.003, target: data}
      optimizer: {name: muon, learning_rate: 1.0e-3, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
      validation: {levels: 160, every: 1000}
  thin_maze:
    test_levels: 200
    sft:
      model: {patch: 8}
      data: {game: thin_maze, width: 32, height: 32}
  sliding_puzzle: # one move a clip
    sft: {extends: nano-sliding-sft, validation: {every: 1000}}
    rl: {validation: {levels: 64, every: 1000}}
    arms:
      self-imitation: {extends: nano-sliding-rl}
      flow-grpo:
        rollout: {episodes: to-error, levels: 16, group_size: 6, steps: 3, method: cps, noise_level: 0.9}
        objective: {kl_weight: 0}
        anchor: {weight: 0.003, target: data}
        update: {per_rollout: 2, min_spread: 0}
        optimizer: {name: muon, learning_rate: 5.0e-4, warmup: 5, epsilon: 1.0e-10, average_decay: 0.9}
5b:
  groups:
    maze: {}
    irregular_maze: {sft: {data: {game: irregular_maze}}}
    maze3d: {sft: {data: {game: maze3d}}}
    trapfield: {sft: {data: {game: trapfield}}}
    sokoban: {sft: {data: {game: sokoban}}}
