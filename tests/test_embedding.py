from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY_ROLLOUT, hub_model, tiny
from transformers import CLIPConfig, CLIPModel

from framewalk import FramewalkError, Task
from framewalk.rewards.embedding import EmbeddingReward, EmbeddingSettings, compare
from framewalk.storage.runs import Run

X, Y, Z = torch.eye(3, dtype=torch.float64)
BETWEEN = (X + Y) / 2**0.5


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = CLIPConfig(text_config=sizes, vision_config=sizes | {"image_size": 16, "patch_size": 4}, projection_dim=8)
    CLIPModel(config).save_pretrained(folder := tmp_path_factory.mktemp("clip"))
    return str(folder)


@pytest.mark.parametrize(
    ("generated", "reference", "parts"),
    [
        ([X, Y], [X, BETWEEN, Y], (1, 1, 1)),
        ([X, Y, Z], [Z, Y, X], (1 / 3, 1, 0)),
        ([X, X, X], [X, Y, Z], (1 / 3, 0.25, 0.5)),
        ([X], [X, Y, Z], (1 / 3, 0.25, 0.5)),
        ([X, X], [X, X, X], (1, 1, 1)),
        ([X], [Y], (0, 1, 0)),
        ([X, -X], [X, Y, -X], (2 / 3, 1, 1)),
    ],
    ids=["lengths", "reversed", "motionless", "one frame", "both still", "one frame each", "through zero"],
)
def test_the_three_parts(generated, reference, parts):
    assert tuple(compare(torch.stack(generated), torch.stack(reference)).values()) == pytest.approx(parts, abs=1e-6)


def test_clip_embeds_in_batches_and_each_reference_once(clip):
    videos = np.random.default_rng(0).integers(256, size=(3, 5, 20, 30, 3), dtype=np.uint8)
    reward, batches = EmbeddingReward(EmbeddingSettings(model=clip, batch_size=8, device="cpu")), []
    reward._model.vision_model.register_forward_hook(lambda _m, _i, out: batches.append(len(out.pooler_output)))
    scores = reward(videos, Task("a", "", solutions=[videos[0]]))
    assert scores == reward(videos, Task("a", "", solutions=[videos[0]]))
    assert batches == [5, 8, 7, 8, 7]
    assert scores[0].value == pytest.approx(1) != scores[1].value
    assert scores[1].value == pytest.approx(np.dot([0.5, 0.2, 0.3], list(scores[1].parts.values())))
    assert reward(videos, Task("a", "", solutions=[videos[1]]))[1].value == pytest.approx(1)
    with pytest.raises(FramewalkError, match="no reference video"):
        reward(videos, Task("b", ""))


def test_real_dinov2_ranks_the_right_route_above_the_wrong_ones(cli):
    options = [f"options.model={hub_model('facebook/dinov2-small')}", "options.frames=4", "options.side=112"]
    kinds = cli("audit", "embedding", *options, "--levels", 2, "--json").json()["kinds"]
    assert [kinds[kind]["outscore_honest"] for kind in ("wrong_target", "frozen", "reversed")] == [0, 0, 0]


@pytest.mark.parametrize("size", ["nano", "wan22-5b"])
def test_sft_and_rl_run_on_the_small_world(cli, world, ti2v, clip, size):
    common = [f"data.path={world}", "data.held_out=2", f"reward.options.model={clip}", "reward.options.side=16"]
    settings = tiny(ti2v) if size != "nano" else ["steps=2", "model.layers=1"]
    cli("sft", f"{size}-nav-sft", *settings, *common, "batch_size=2", "--json").json()
    rl = cli("rl", f"{size}-nav-rl", "steps=1", *TINY_ROLLOUT, *common[2:], "--json").json()
    [row] = Run(Path(rl["out"])).metrics()
    assert row["grad_norm"] > 0
    assert {"reward/cosine", "reward/temporal", "reward/endpoints"} < row.keys()
    assert (rl["validation"]["levels"], rl["validation"]["exact"]) == (2, None)
    assert -1 < cli("eval", rl["out"], "--json").json()["reward"] < 1
    cli("sample", rl["out"], "--dataset", world, "--out", "videos", "--json").json()
    assert cli("nav", "score", world, "videos", "--out", "scores", "--json").json()["summary"]["missing"] == 0
