# nano from scratch on 3x3 sliding puzzles of up to 12 moves: one token per cell, and three moves a clip.
# The numbers are too small to read, and skin 1 gives each tile a colour.
extends: nano-sft
model: {width: 64, layers: 4, heads: 4, feed_forward: 128, patch: 8, stride: 3, channels: 24}
data: {game: sliding_puzzle, width: 24, height: 24, frames: 4, chain: 5}
validation: {levels: 64}
