title: Preference methods, with a simulated judge
about: >-
  The demo's flawed SFT, repaired from a judge's answers alone. The judge is simulated: a noisy rule over the
  verifier's parts, and no model. The baselines are those of RAP-Walk's paper, which uses real VLM judges.
cpu_seconds: 100
sft: {extends: nano-sft, demonstrations: {stop_short: 0.5}}
rl: {extends: nano-rap-walk}
arms:
  rap-walk: {}
  win-rate: {preferences: {method: win-rate}}
  bradley-terry: {preferences: {method: bradley-terry}}
  rank-centrality: {preferences: {method: rank-centrality}}
  pointwise: {preferences: {method: pointwise}}
5b:
  title: Preference methods
  rl:
    rollout: {group_size: 12}
    judge: {name: vlm, model: Qwen/Qwen3-VL-8B-Instruct, url: "http://localhost:8000/v1"}
