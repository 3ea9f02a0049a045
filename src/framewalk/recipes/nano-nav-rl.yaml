# Flow-GRPO with the embedding reward, on a run of nano-nav-sft.
extends: nano-rl
init: runs/nano-nav-sft
defaults_from: nano-nav-sft
steps: 100
rollout: {levels: 4, shared_noise: true}
optimizer: {learning_rate: 5.0e-5} # at nano-rl's rate, the reward falls
reward: {name: embedding, options: {model: facebook/dinov2-small, side: 56, frames: 5}}
validation: {levels: 32, every: 20}
