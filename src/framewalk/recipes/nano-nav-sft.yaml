# nano on the small world. First: framewalk nav generate --split train --count 1000 --width 64 --height 40 --out data/world
steps: 1500
checkpoint_every: 500
# Each frame is coded alone. Four to a token are so blurred that the reward cannot tell walking from standing still.
model: {name: nano, width: 64, layers: 4, heads: 4, feed_forward: 128, patch: 8, stride: 1, reads_prompts: true}
data: {path: data/world, width: 64, height: 40, frames: 5, fit: stretch, held_out: 32}
batch_size: 16
target: data
optimizer: {name: muon, learning_rate: 8.0e-3, warmup: 30, weight_decay: 0.01, average_decay: 0.99}
reward: {name: embedding, options: {model: facebook/dinov2-small, side: 56, frames: 5}}
validation: {levels: 32, every: 500}
