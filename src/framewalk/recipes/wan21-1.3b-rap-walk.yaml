# RAP-Walk's setting: text to video, judged in pairs by Qwen3-VL behind a server. For another size, set model.base.
# The paper's: 12 videos of 41 frames, 200 LoRA steps at 3e-4, 30 denoising steps, guidance 3, 10 frames judged.
# Our own: the resolution, the judge's size and prompt, 4 prompts per rollout, the rank, the noise and the KL weight.
steps: 200
checkpoint_every: 1
model: {name: wan, base: Wan-AI/Wan2.1-T2V-1.3B-Diffusers} # a new LoRA has rank 32
data: {path: data/prompts.txt, width: 832, height: 480, frames: 41, from_text: true}
sampler: {steps: 50, shift: 3, guidance: 3, batch_size: 1}
memory: {gradient_checkpointing: true}
rollout: {levels: 4, group_size: 12, steps: 30, noise_level: 0.7, batch_size: 1}
judge: {name: vlm, model: Qwen/Qwen3-VL-8B-Instruct, url: "http://localhost:8000/v1", frames: 10}
preferences: {method: rap-walk}
objective: {name: flow-grpo, kl_weight: 0.004}
update: {batch_size: 1}
optimizer: {learning_rate: 3.0e-4, epsilon: 1.0e-12}
validation: {levels: 8, every: 20}
