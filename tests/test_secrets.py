"""No secret is stored or printed, and the plug-in that needs it still gets it. Every key here is made up."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from framewalk.rewards import RewardConfig
from framewalk.settings.secrets import hide

KEY, OTHER_KEY = "made-up-0123456789", "made-up-9876543210"
PLUGINS = """
import framewalk
from examples.unet import UNet

keys = []

class PaidModel(UNet):
    token: str

    def load(self, *arguments, **options):
        keys.append(self.token)
        return super().load(*arguments, **options)

class Paid:
    def __init__(self, api_key, url="", max_tokens=1, fails=False):
        keys.append(api_key + url)
        if fails:
            raise framewalk.FramewalkError(f"401 for {url} with {api_key}")

    def __call__(self, videos, task):
        return [float(video.mean()) / 255 for video in videos]

    def compare(self, pairs, task):
        return [0.9 if first.mean() > second.mean() else 0.1 for first, second in pairs]
"""
REWARD = ("reward.name=paid:Paid", "reward.options.max_tokens=7")


@pytest.fixture(autouse=True)
def keys(cli, monkeypatch):
    """The keys that the plug-in was given."""
    Path("paid.py").write_text(PLUGINS)
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "paid", raising=False)
    yield __import__("paid").keys
    forget_keys()


def forget_keys():
    """As a new process would."""
    for variable in [name for name in os.environ if name.startswith("FRAMEWALK_PAID")]:
        del os.environ[variable]


def leaks(*finished):
    files = [str(file) for file in Path().rglob("*") if file.is_file() and b"made-up-" in file.read_bytes()]
    return files + [text for one in finished for text in (one.out, one.err) if "made-up-" in text]


@pytest.mark.parametrize(
    ("options", "stored"),
    [
        *(
            ({name: KEY}, {name: "<secret>"})
            for name in ("api_key", "apiKey", "OPENAI_KEY", "key", "token", "hf_token", "password", "client_secret")
        ),
        ({"password": 123456}, {"password": "<secret>"}),
        ({"headers": {"X-API-Key": KEY, "Accept": "text"}}, {"headers": {"X-API-Key": "<secret>", "Accept": "text"}}),
        ({"auth": ["me", KEY]}, {"auth": ["<secret>", "<secret>"]}),
        ({"url": f"https://me:p@{KEY}@example.org/v1"}, {"url": "https://<secret>@example.org/v1"}),
        ({"url": f"https://example.org/?v=2&key={KEY}"}, {"url": "https://example.org/?v=2&key=<secret>"}),
        ({"account": "sk-" + KEY}, {"account": "<secret>"}),
    ],
)
def test_a_secret_is_held_but_neither_dumped_nor_shown(options, stored):
    config = RewardConfig(name="paid:Paid", options=options)
    assert config.options == options
    assert config.model_dump()["options"] == config.model_dump(mode="json")["options"] == stored
    assert KEY not in f"{config} {config!r} {config.model_dump_json()}"
    assert str(RewardConfig.model_validate_json(config.model_dump_json()).options) == str(options).replace(
        " 123456", " '123456'"
    )


def test_settings_that_only_sound_like_secrets_are_kept():
    options = {
        "max_tokens": 5,
        "key_frames": [1, 2],
        "keyframe": 3,
        "tokenizer": "t5",
        "author": "me",
        "monkey": "yes",
        "eos_token": "</s>",
        "sort_key": "score",
        "key_variable": "MY_KEY",
        "password_file": "/run/pw",
        "use_auth_token": True,
        "token": None,
        "api_key": "${MY_KEY}",
        "url": "http://example.org/@me?v=2",
    }
    assert hide(options) == options


def test_a_run_keeps_no_key_and_goes_on_with_any_that_is_given(cli, keys, sft_run):
    rl = ("rl", "smoke-rl", f"init={sft_run}", *REWARD, "out=run", "--json")
    first = cli(*rl, f"reward.options.api_key={KEY}", "steps=1")
    assert (first.status, set(keys)) == (0, {KEY})
    assert yaml.safe_load(Path("run/recipe.yaml").read_text())["reward"]["options"]["max_tokens"] == 7

    forget_keys()
    again = ("rl", "run/recipe.yaml", "steps=2", "--resume")
    for command in (again, ("eval", "run", "--levels", 1)):
        assert "FRAMEWALK_PAID_API_KEY" in cli(*command).refusal()
    changed = cli(*rl, f"reward.options.api_key={KEY}", "reward.options.fails=false", "--resume")
    assert "was started with" in changed.refusal()
    resumed = cli(*again, f"reward.options.api_key={OTHER_KEY}")
    assert (resumed.status, keys[-1]) == (0, OTHER_KEY)

    os.environ["FRAMEWALK_PAID_API_KEY"] = KEY
    scored = cli("eval", "run", "--levels", 1, "--out", "scores", "--json")
    assert (scored.status, keys[-1]) == (0, KEY)
    assert not leaks(first, changed, resumed, scored)

    # Earlier releases stored the key.
    forget_keys()
    Path("run/recipe.yaml").write_text(Path("run/recipe.yaml").read_text().replace("<secret>", OTHER_KEY))
    resumed = cli("rl", "run/recipe.yaml", "steps=3", "--resume")
    assert (resumed.status, keys[-1], leaks(resumed)) == (0, OTHER_KEY, [])


def test_a_model_gets_its_key_and_its_card_does_not(cli, keys):
    model = ("model.name=paid:PaidModel", "model.width=16", "model.layers=1", f"model.token={KEY}")
    trained = cli("sft", "smoke-sft", *model, "steps=1", "out=run", "--json")
    assert (trained.status, set(keys)) == (0, {KEY})
    forget_keys()
    assert "FRAMEWALK_PAIDMODEL_TOKEN" in cli("eval", "run", "--levels", 1).refusal()
    scored = cli("eval", "run", f"model.token={OTHER_KEY}", "--levels", 1, "--out", "scores", "--json")
    assert (scored.status, keys[-1], leaks(trained, scored)) == (0, OTHER_KEY, [])


def test_a_judge_gets_its_key_and_the_run_does_not(cli, keys, sft_run):
    judge = ("judge.name=paid:Paid", f"judge.options.api_key={KEY}")
    done = cli("rl", "smoke-rl", f"init={sft_run}", *judge, "steps=1", "out=run", "--json")
    assert (done.status, set(keys), leaks(done)) == (0, {KEY}, [])


def test_a_variable_cannot_change_the_rest_of_a_url():
    RewardConfig(name="paid:Paid", options={"url": f"https://example.org/?key={KEY}"})
    stored = {"url": "https://example.com/?key=<secret>"}
    assert RewardConfig(name="paid:Paid", options=stored).options == stored


def test_a_study_a_plan_a_score_and_an_audit_keep_no_key(cli, keys):
    given = {"name": "paid:Paid", "options": {"api_key": KEY}}
    study = {
        "title": "Keys",
        "test_levels": 1,
        "sft": {"extends": "smoke-sft", "steps": 1},
        "rl": {"extends": "smoke-rl", "steps": 1},
        "arms": {"paid": {"reward": {"name": "paid:Paid"}}},
    }
    Path("study.yaml").write_text(yaml.safe_dump(study))
    cli("generate", "--game", "maze", "--count", 1, "--out", "data")
    finished = [
        cli("study", "study.yaml", f"arms.paid.reward={given}", "--out", "study", "--workers", 1, "--json"),
        cli("study", "study.yaml", f"arms.paid.reward.options.api_key={OTHER_KEY}", "--out", "study", "--workers", 1),
        cli("plan", "smoke-rl", f"reward={given}", "--json"),
        cli("score", "data", "data", "--reward", "paid:Paid", f"options.api_key={KEY}", "--out", "scores", "--json"),
        cli("audit", "paid:Paid", f"options.api_key={KEY}", "--game", "maze", "--levels", 1, "--out", "audit"),
    ]
    assert [one.err for one in finished if one.status == 2] == []
    assert (set(keys), leaks(*finished)) == ({KEY}, [])


@pytest.mark.parametrize(
    "mistake",
    [
        [f"reward.options.apikey={KEY}"],
        [f"reward.api_key={KEY}"],
        [f"reward.options.api_key:{KEY}"],
        [f"reward.options=[{{api_key: {KEY}}}]"],
        [f"reward.options={{api_key: {KEY}"],
        [f"reward.options={{api_key: *{KEY}}}"],
        [f"judge={{name: payed, options: {{token: {KEY}}}}}"],
        [f"objective={{name: 'paid:Paid', options: {{password: {KEY}}}}}"],
        [f"reward.options={{api_key: {KEY}, url: 'https://me:{OTHER_KEY}@example.org', fails: true}}"],
    ],
)
def test_no_error_repeats_a_key(cli, sft_run, mistake):
    assert "made-up-" not in cli("rl", "smoke-rl", f"init={sft_run}", *REWARD, *mistake).refusal()


@pytest.mark.parametrize("key", ["007", "1e5", "a #b", "*star", "a: b"])
def test_a_key_on_the_command_line_arrives_as_typed(cli, keys, key):
    cli("generate", "--game", "maze", "--count", 1, "--out", "data")
    cli("score", "data", "data", "--reward", "paid:Paid", f"options.api_key={key}", "--out", "scores")
    assert keys == [key]
