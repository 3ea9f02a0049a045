# The looped nano on sokoban with two boxes, one move a clip, from the solutions of 40 rooms. A clip is one new frame.
threads: 1
steps: 1200
checkpoint_every: 600
model: {name: nano, width: 48, layers: 2, heads: 3, feed_forward: 96, stride: 1, reach: 1, repeats: 4, channels: 12, carries_latents: true}
data: {game: sokoban, pieces: 2, size: 6, width: 36, height: 36, frames: 2, frames_per_cell: 1, chain: 30}
demonstrations: {count: 40}
sampler: {steps: 6, shift: 4}
batch_size: 32
target: data
optimizer: {name: muon, learning_rate: 8.0e-3, warmup: 30, weight_decay: 0.01, max_grad_norm: 0.3, average_decay: 0.99}
validation: {levels: 32}
