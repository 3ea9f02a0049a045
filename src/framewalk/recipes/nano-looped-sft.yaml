# nano with local attention and repeated layers, on 7x7 mazes. A clip shows six moves, and three clips any route.
# The fourth is at rest.
threads: 1
steps: 4000
checkpoint_every: 1000
model: {name: nano, width: 32, layers: 2, heads: 2, feed_forward: 64, stride: 6, reach: 1, repeats: 5, patches_per_repeat: 7}
data: {width: 42, height: 42, frames: 7, frames_per_cell: 1, chain: 4}
demonstrations: {routes: solved, count: 2000} # or a start from nano-pretrain would go on with its walks
sampler: {steps: 1, shift: 4, batch_size: 16} # a maze has one answer, so a second step changes next to nothing
batch_size: 16
target: data
optimizer: {name: muon, learning_rate: 8.0e-3, warmup: 30, weight_decay: 0.01, max_grad_norm: 0.3, average_decay: 0.99}
validation: {levels: 64}
