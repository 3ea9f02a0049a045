version: 1
out: run-on-fields
init: null
steps: 1
epochs: null
seed: 0
checkpoint_every: 5
keep_checkpoints: 2
device: auto
threads: 1
trackers: []
model:
  name: nano
  width: 8
  layers: 1
  heads: 1
  feed_forward: 4
  patch: 2
  stride: 4
  channels: 4
  codec: pixels
  codec_skins: []
  reads_prompts: false
data:
  path: fields
  game: null
  difficulty: null
  skin: null
  size: null
  frames_per_cell: 1.0
  width: 32
  height: 32
  frames: 13
  from_text: false
  held_out: null
demonstrations:
  count: 64
  stop_short: 0.0
  seed: null
sampler:
  steps: 4
  shift: 3.0
  guidance: 1.0
  negative_prompt: ''
  batch_size: 64
memory:
  dtype: auto
  gradient_checkpointing: false
  kept_blocks: 0
  compile: false
  offload: false
  tiling: false
  shard: false
optimizer:
  name: muon
  learning_rate: 0.008
  warmup: 0
  weight_decay: 0.0
  epsilon: 1.0e-08
  max_grad_norm: 1.0
  average_decay: 0.9
reward:
  name: puzzle
  weights:
    preset: default
    solved: null
    exact: null
    precision: null
    fidelity: null
    progress: null
  tolerances:
    answer: walk
    max_step: 1.5
    goal_radius: 0.45
    max_shift: 0.25
    max_drift: 0.08
    max_gain: 1.5
    max_tint: 30.0
    scene_change: 0.4
    fidelity_threshold: 10
  options: {}
validation:
  levels: 1
  every: 0
batch_size: 2
micro_batch: null
target: data
