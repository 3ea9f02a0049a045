# The 5B, move by move, on one card of 24 GB. A clip is one latent frame, behind the first picture and the last one.
# VR-Bench's videos are cut at their moves. It has not been trained at this size.
extends: wan22-5b-sft
epochs: 1 # of clips
model: {carries_latents: true}
data: {frames: 5, frames_per_cell: 4, chain: 96}
sampler: {steps: 4, guidance: 1, batch_size: 8}
training_shift: 10 # a move is decided at high noise
memory: {kept_blocks: auto}
batch_size: 32
micro_batch: 4
