# The paper's video size and 64 videos a step, at under a twelfth of the cost. It has not been trained at this size.
# It departs from the paper as wan22-5b-rl-fast does: 10 steps and not 30, CPS and not the SDE, 2 trained steps and
# not 29, one starting noise for a group, and a clip range of 1e-4. And in these:
extends: wan22-5b-rl-fast
init: runs/wan22-5b-sft-lean
defaults_from: wan22-5b-sft-lean
sampler:
  guidance: 1 # not 5, which halves the passes
rollout:
  decoder: {name: bf16} # for the reward only. `plan --probe` tells how often it gives the fp32 VAE's verdict
memory: {compile: true, kept_blocks: auto} # the same maths
