# Wan-R1's Flow-GRPO settings with the embedding reward, on a run of wan22-5b-nav-sft.
extends: wan22-5b-rl
init: runs/wan22-5b-nav-sft
defaults_from: wan22-5b-nav-sft
memory: {tiling: true}
reward: {name: embedding}
