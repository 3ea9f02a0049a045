# The demo's second stage: half of nano-rl's steps, each of which trains on only two of its denoising steps.
extends: nano-rl
init: runs/demo-sft
defaults_from: demo-sft
threads: 1
steps: 100
rollout: {method: cps, window: 2, shared_noise: true}
validation: {levels: 64, every: 25}
