# Self-imitation with corrections, on a run of wan22-5b-sft-moves. An episode stops at its first wrong move, which is
# drawn four times more. The right clips before it are kept, and a right one in its place, with the noise that failed.
init: runs/wan22-5b-sft-moves
defaults_from: wan22-5b-sft-moves
steps: 1000000
epochs: 1
checkpoint_every: 5
training_shift: 10
memory: {gradient_checkpointing: true, kept_blocks: auto, offload: true} # on more than 24 GB, leave out offload
rollout: {episodes: fork, levels: 32, group_size: 4, steps: 4, noise_level: 0, batch_size: 8, decoder: {name: bf16}}
objective: {name: self-imitation, old_decay: 0.7, paired: true}
pool: {size: 4000, updates: 4, batch_size: 32}
update: {batch_size: 4}
optimizer: {learning_rate: 5.0e-5}
validation: {levels: 16, every: 25}
