# nano on walks through the small world that ignore their instruction. It learns how a view changes, and not where to go.
# At this size a frame is eight tokens, and two minutes of training draw walks that can be followed.
extends: nano-nav-sft
threads: 1
steps: 2500
model: {width: 96, layers: 3, feed_forward: 192, channels: 48}
data: {path: null, kind: world, width: 32, height: 16, fit: null, held_out: null}
demonstrations: {count: 1500, routes: aimless}
sampler: {steps: 4}
batch_size: 24
reward: {name: path, options: {}}
validation: {levels: 60, every: 0}
