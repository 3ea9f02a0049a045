version: 1
out: run
init: null
steps: 1
epochs: null
seed: 0
checkpoint_every: 2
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
  path: null
  game: null
  difficulty: null
  skin: null
  size: null
  frames_per_cell: 1.0
  width: 28
  height: 28
  frames: 13
  from_text: false
  held_out: null
demonstrations:
  count: 8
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
  name: adamw
  learning_rate: 0.001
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
rollout:
  levels: 2
  group_size: 2
  steps: 2
  method: sde
  noise_level: 0.7
  window: null
  window_latest: null
  shared_noise: false
  batch_size: 64
  overlap: false
  decoder:
    name: codec
    options: {}
objective:
  name: flow-grpo
  log_prob: mean
  guard: false
  clip_range: null
  kl_weight: 0.04
update:
  per_rollout: 1
  passes: 1
  batch_size: 64
  min_spread: 0.01
anchor:
  weight: 0.0
  batch_size: 8
  target: velocity
  max_time: 1.0
pool:
  size: 0
  updates: 4
  batch_size: 32
  retries: 0
  retry_copies: 1
curriculum:
  revisit: 0.0
  stages: []
  promote_at: 0.8
  patience: null
  review: 0.2
reward_schedule: null
judge: null
preferences:
  method: rap-walk
  weight: 1.0
  walk:
    entropy_floor: 0.8
    trust_interval:
    - 0.1
    - 0.5
    epsilon: 1.0e-08
    solver: linear
    tolerance: 1.0e-10
    max_iterations: 10000
