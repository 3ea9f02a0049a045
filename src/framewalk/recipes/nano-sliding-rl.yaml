# Self-imitation on a run of nano-sliding-sft. An episode stops at its first wrong move.
extends: nano-moves-rl
init: runs/nano-sliding-sft
defaults_from: nano-sliding-sft
steps: 60
rollout: {episodes: to-error, group_size: 1}
optimizer: {learning_rate: 2.0e-3}
validation: {levels: 64}
