title: Preference methods, with a simulated judge
about: >-
  The demo's flawed SFT, repaired from a judge's answers alone, in equal RL steps. The judge is simulated: a noisy rule
  over the verifier's parts, and no model. It is set to hesitate as the judge of RAP-Walk's paper does, which has 53 to
  68% near ties, and a cycle in 80 to 89% of its groups of 12. ring is RAP-Walk on 36 of the 132 questions.
seeds: [0, 1, 2]
checkpoint: final
sft: {extends: demo-sft, validation: {levels: 32, every: 0}}
rl:
  extends: demo-rl
  rollout: {levels: 6, group_size: 12}
  judge: {name: simulated, sharpness: 6, concentration: 2, noise: 0.17, taste: 0.22}
  validation: {levels: 32, every: 0}
arms:
  rap-walk: {}
  ring: {preferences: {ring: 3}}
  win-rate: {preferences: {method: win-rate}}
  bradley-terry: {preferences: {method: bradley-terry}}
  rank-centrality: {preferences: {method: rank-centrality}}
  pointwise: {preferences: {method: pointwise}}
5b:
  title: Preference methods
  rl:
    rollout: {group_size: 12}
    judge: {name: vlm, model: Qwen/Qwen3-VL-8B-Instruct, url: "http://localhost:8000/v1"}
