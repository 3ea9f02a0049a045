# The SFT that wan22-5b-rl-lean starts from. It trains as wan22-5b-sft does, and differs in these:
extends: wan22-5b-sft
sampler:
  guidance: 1 # not 5. SFT never trains the branch without a prompt. Validation, RL and eval take this over
memory: {compile: true, kept_blocks: auto} # the same maths
