"""diffusers' name and Wan's own for each part of the transformer, and the two experts of an A14B."""

import re
from pathlib import Path

BLOCK_MATRICES = {
    f"{ours}.{part}": f"{native}.{letter}"
    for ours, native in (("attn1", "self_attn"), ("attn2", "cross_attn"))
    for part, letter in (("to_q", "q"), ("to_k", "k"), ("to_v", "v"), ("to_out.0", "o"))
} | {"ffn.net.0.proj": "ffn.0", "ffn.net.2": "ffn.2"}
"""Those that every model has, and that a new LoRA adapts."""
IN_A_BLOCK = BLOCK_MATRICES | {
    "attn1.norm_q": "self_attn.norm_q",
    "attn1.norm_k": "self_attn.norm_k",
    "attn2.norm_q": "cross_attn.norm_q",
    "attn2.norm_k": "cross_attn.norm_k",
    "attn2.add_k_proj": "cross_attn.k_img",
    "attn2.add_v_proj": "cross_attn.v_img",
    "attn2.norm_added_k": "cross_attn.norm_k_img",
    "norm2": "norm3",
    "scale_shift_table": "modulation",
}
OUTSIDE = {
    "patch_embedding": "patch_embedding",
    "condition_embedder.text_embedder.linear_1": "text_embedding.0",
    "condition_embedder.text_embedder.linear_2": "text_embedding.2",
    "condition_embedder.time_embedder.linear_1": "time_embedding.0",
    "condition_embedder.time_embedder.linear_2": "time_embedding.2",
    "condition_embedder.time_proj": "time_projection.1",
    "condition_embedder.image_embedder.norm1": "img_emb.proj.0",
    "condition_embedder.image_embedder.ff.net.0.proj": "img_emb.proj.1",
    "condition_embedder.image_embedder.ff.net.2": "img_emb.proj.3",
    "condition_embedder.image_embedder.norm2": "img_emb.proj.4",
    "proj_out": "head.head",
    "scale_shift_table": "head.modulation",
}
EXPERTS = ("high_noise", "low_noise")
"""In a model with two, every name starts with one of these."""
EXPERT_WORDS = dict(zip(EXPERTS, (("high", "highnoise", "hn"), ("low", "lownoise", "ln")), strict=True))


def to_diffusers(part: str) -> str | None:
    """Of a layer or a modulation table, in either spelling, with dots or with underscores."""
    block = re.fullmatch(r"blocks[._](\d{1,4})[._](.+)", part)
    prefix, rest = (f"blocks.{int(block[1])}.", block[2]) if block else ("", part)
    for ours, native in (IN_A_BLOCK if block else OUTSIDE).items():
        if rest.replace(".", "_") in (ours.replace(".", "_"), native.replace(".", "_")):
            return prefix + ours
    return None


def to_native(part: str) -> str:
    block = re.fullmatch(r"(blocks\.\d+\.)(.+)", part)
    return block[1] + IN_A_BLOCK[block[2]] if block else OUTSIDE[part]


def expert_named_by(name: str) -> list[str]:
    """Those that a file's name speaks of: style_high_noise, styleHIGH and style-HN name one, and highway none."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return [expert for expert in EXPERTS if any(word.lower() in EXPERT_WORDS[expert] for word in words)]


def find_experts(candidates: list[Path]) -> dict[str, Path]:
    """Each expert's file or folder, told by `high` and `low` in their names. Empty unless there is one of each."""
    found = {}
    for expert in EXPERTS:
        named = [path for path in candidates if expert in expert_named_by(path.name)]
        named = named or [p for p in candidates if re.search(f"(?<![a-z]){EXPERT_WORDS[expert][0]}", p.name.lower())]
        if len(named) != 1:
            return {}
        found[expert] = named[0]
    return found if len(set(found.values())) == len(EXPERTS) else {}
