# wan22-5b-rl-lean on one card of 24 GB, at the same video size and videos a step. It gives up time, and exact pixels:
extends: wan22-5b-rl-lean
init: runs/wan22-5b-sft-24gb
defaults_from: wan22-5b-sft-24gb
rollout:
  overlap: false # decoding beside the sampling would keep 3 GB for itself
memory:
  offload: true # prompts are encoded on the CPU, which takes seconds each, and the VAE is moved for every video
  tiling: true # decoding takes half as long again, and tiles are blended. `plan --probe` checks the true videos
