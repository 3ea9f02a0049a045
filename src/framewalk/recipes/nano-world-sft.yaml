# nano on a few walks through the small world, which is generated as it is needed.
extends: nano-nav-sft
threads: 1
steps: 1000
data: {path: null, kind: world, fit: null, held_out: null}
demonstrations: {count: 100}
reward: {name: path, options: {}}
validation: {levels: 50, every: 0}
