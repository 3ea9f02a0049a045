# wan22-5b-sft-lean on one card of 24 GB, at the same video size. What it gives up is in wan22-5b-rl-24gb.
extends: wan22-5b-sft-lean
memory: {offload: true, tiling: true}
