# nano from scratch on 3x3 sliding puzzles: one token per cell, and one move a clip.
# The numbers are too small to read, and skin 1 gives each tile a colour.
extends: nano-moves-sft
steps: 2000
checkpoint_every: 1000
model: {width: 64, layers: 3, heads: 4, feed_forward: 128, reach: null, repeats: 1, patch: 8, channels: 16}
data: {game: sliding_puzzle, pieces: null, size: 3, width: 24, height: 24, chain: 16}
demonstrations: {count: 1500}
batch_size: 64
validation: {levels: 64}
