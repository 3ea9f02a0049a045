import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from framewalk import FramewalkError
from framewalk.settings.config import keys
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.sft import SftRecipe

CLEAN = "steps: 5\nseed: 3\noptimizer:\n  learning_rate: 0.0001\n"


def load(tmp_path, content, *overrides):
    path = tmp_path / "recipe.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_recipe(SftRecipe, str(path), overrides)


def test_overrides_reach_nested_keys_and_keep_their_siblings():
    recipe = load_recipe(SftRecipe, "nano-sft", ["optimizer.learning_rate=1e-4", "data.skin=1", "out=runs/a #1"])
    assert (recipe.optimizer.learning_rate, recipe.optimizer.name) == (1e-4, "muon")
    assert (recipe.data.skin, str(recipe.out)) == ("1", "runs/a #1")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        "\n\n# a comment\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN + "  name: AdamW\nmodel: {name: Nano}\n",
        CLEAN.replace("0.0001", "1e-4").replace("seed: 3", "seed: 003"),
    ],
)
def test_other_spellings_give_the_same_recipe(tmp_path, content):
    assert load(tmp_path, content) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stpes=3", "unknown key 'stpes'. Did you mean 'steps'"),
        ("rollout.group_sise=3", "Did you mean 'rollout.group_size'"),
        ("learning_rate=0.1", "Did you mean 'optimizer.learning_rate'"),
        ("objective.kl=0", "kl_weight"),
        ("steps=0", "steps is 0"),
        ("steps=true", "steps is True"),
        ("steps", "Write key=value"),
        ("optimizer.learning_rate=.nan", "finite"),
        ("rollout.group_size=0", "rollout.group_size is 0"),
        ("update.per_rollout=3", "more than rollout.levels"),
        ("objective.log_prob=max", "'mean' or 'sum'"),
        ("rollout=3", "must hold keys and values"),
        ("init=nowhere", "no model here"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(FramewalkError, match=message):
        load_recipe(RlRecipe, "smoke-rl", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("- 1", "key: value"),
        ("steps: 1\nsteps: 2", "line 2.*twice"),
        ("steps: [1", "not valid YAML"),
        ("steps: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("steps: " + "[" * 5000, "nested deeper"),
        (
            "a: &a [1, 1]\n"
            + "".join(f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)),
            "values",
        ),
        ("#" * 2**20, "too large"),
        (b"\xef\xbb\xbfsteps: \xff", "UTF-8"),
        ("steps: 1\nrollout: {}", "framewalk rl"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    with pytest.raises(FramewalkError, match=rf"recipe\.yaml.*{message}"):
        load(tmp_path, content)


def test_init_supplies_the_model_and_its_data(sft_run):
    recipe = load_recipe(RlRecipe, "nano-rl", [f"init={sft_run}", "data.frames=25", "data.width=42"])
    assert (recipe.model.width, recipe.data.height, recipe.data.frames, recipe.sampler.steps) == (16, 42, 25, 4)
    with pytest.raises(FramewalkError, match=r"has model\.layers=1"):
        load_recipe(RlRecipe, "nano-rl", [f"init={sft_run}", "model.layers=2"])


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5) | st.integers(), inner, max_size=3),
    max_leaves=5,
)


@given(st.sampled_from(list(keys(RlRecipe))), VALUES.map(yaml.safe_dump) | st.text(max_size=12))
def test_any_override_gives_a_recipe_or_our_error(key, value):
    with contextlib.suppress(FramewalkError):
        assert isinstance(load_recipe(RlRecipe, "smoke-rl", [f"{key}={value}"]), RlRecipe)


def test_choosing_another_objective_drops_the_old_ones_settings():
    recipe = load_recipe(RlRecipe, "nano-rl", ["init=null", "objective.draws=3", "objective.name=diffusion-nft"])
    assert (recipe.objective.draws, recipe.objective.kl_weight, recipe.model.width) == (3, 1e-4, 48)
    with pytest.raises(FramewalkError, match=r"'objective\.draws' is not a setting of that `name`"):
        load_recipe(RlRecipe, "smoke-rl", ["objective.draws=3"])
    with pytest.raises(FramewalkError, match="one of flow-grpo, diffusion-nft"):
        load_recipe(RlRecipe, "smoke-rl", ["objective.name=ppo"])


def test_a_recipe_extends_another_but_not_itself(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: smoke-sft\nseed: 4\n")
    recipe = load(tmp_path, "extends: base.yaml\nmodel: {layers: 2}")
    assert (recipe.seed, recipe.model.layers, recipe.model.width) == (4, 2, 16)
    with pytest.raises(FramewalkError, match="extend each other"):
        load(tmp_path, "extends: recipe.yaml")


def test_a_later_run_sees_no_new_demonstrations(sft_run):
    card = load_recipe(RlRecipe, "nano-rl", [f"init={sft_run}", "seed=7"]).card
    assert (card.demonstrations.count, card.demonstrations.seed) == (64, 0)


def test_the_5b_recipes_have_the_papers_settings():
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", needs_init=False)
    rollout, objective = recipe.rollout, recipe.objective
    assert (recipe.model.lora.rank, rollout.group_size, recipe.data.frames, recipe.epochs) == (32, 8, 193, 1)
    assert (rollout.steps, recipe.sampler.steps, rollout.noise_level) == (30, 50, 0.5)
    assert (objective.kl_weight, objective.clip_range, recipe.optimizer.learning_rate) == (0.04, 0.2, 1e-4)
