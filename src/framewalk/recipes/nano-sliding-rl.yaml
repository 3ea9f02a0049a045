# Flow-GRPO on a run of nano-sliding-sft.
extends: nano-rl
init: runs/nano-sliding-sft
defaults_from: nano-sliding-sft
validation: {levels: 64}
