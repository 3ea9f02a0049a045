checkpoint_every: 2
keep_checkpoints: 2
device: auto
threads: 1
trackers: []
validation:
  levels: 1
  every: 0
version: 2
out: run
init: null
steps: 1
epochs: null
seed: 0
training_shift: null
model:
  name: nano
  carries_latents: true
  width: 12
  layers: 1
  heads: 1
  feed_forward: 8
  repeats: 1
  patches_per_repeat: null
  reach: null
  patch: 8
  stride: 1
  channels: 4
  codec: pixels
  codec_skins: []
  reads_prompts: false
data:
  path: null
  kind: null
  game: odd_one_out
  difficulty: null
  skin: null
  size: null
  pieces: null
  frames_per_cell: 1.0
  width: 32
  height: 32
  frames: 2
  fit: null
  chain: 2
  from_text: false
  held_out: null
  hold_out_by: content
  words: null
  extra_files: false
demonstrations:
  count: 2
  routes: solved
  stop_short: 0.0
  seed: null
sampler:
  steps: 4
  shift: 3.0
  guidance: 1.0
  low_noise_guidance: null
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
  name: helpers:always_on_course
  weights:
    preset: default
    solved: null
    exact: null
    efficiency: null
    quality: null
    attempt: null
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
rollout:
  levels: 1
  group_size: 2
  episodes: fork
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
  name: self-imitation
  success: on_course
  target: velocity
  old_decay: 0.98
  draws: 1
  min_time: 0.0
  paired: true
update:
  per_rollout: 1
  passes: 1
  batch_size: 64
  min_spread: 0.0
anchor:
  weight: 0.0
  batch_size: 8
  target: velocity
  max_time: 1.0
pool:
  size: 4
  updates: 1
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
  ring: null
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
