# Wan2.2-TI2V-5B on Target-Bench's training clips, with the LoRA, size and rate of Target-Bench's own tuning.
# The epochs and the batch size are our own. First: framewalk download target-bench
extends: wan22-5b-sft
data: {path: data/target-bench/data_four_segments_121_frames, width: 1280, height: 704, frames: 121, fit: crop}
memory: {tiling: true}
optimizer: {learning_rate: 1.0e-5}
reward: {name: embedding}
validation: {levels: 16, every: 50}
