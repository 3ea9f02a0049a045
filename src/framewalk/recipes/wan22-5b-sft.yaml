# Wan2.2-TI2V-5B on VR-Bench, with the LoRA, size and rate of VR-Bench's own SFT. First: framewalk download vr-bench
# Its command repeats the data 100 times in each of its 5 epochs, and keeps each video's pace; this does neither.
# The batch size and the weight decay are our own.
steps: 1000000
epochs: 5
checkpoint_every: 50
model: {name: wan, base: Wan-AI/Wan2.2-TI2V-5B-Diffusers} # a new LoRA has rank 32
data: {path: data/vr-bench, width: 512, height: 512, frames: 193}
sampler: {steps: 50, shift: 5, guidance: 5, batch_size: 1}
memory: {gradient_checkpointing: true}
batch_size: 8
micro_batch: 1
optimizer: {learning_rate: 1.0e-4, weight_decay: 0.01}
validation: {levels: 16, every: 500}
