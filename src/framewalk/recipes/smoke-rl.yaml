# Checks an installation in seconds. With no `init`, it starts from random weights.
steps: 8
checkpoint_every: 2
threads: 1
model: {name: nano, width: 16, layers: 1, heads: 1, feed_forward: 32}
data: {width: 42, height: 42, frames: 13, frames_per_cell: 1}
demonstrations: {count: 64}
sampler: {steps: 4}
rollout: {levels: 2, group_size: 4, steps: 3}
update: {min_spread: 0} # untrained videos differ only a little, in fidelity
optimizer: {learning_rate: 1.0e-3, average_decay: 0.9}
validation: {levels: 4, every: 4}
