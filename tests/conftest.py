import gc
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from framewalk.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The libraries' million objects are here to stay, and every full collection would go through them again."""
    gc.freeze()


@pytest.fixture(scope="session")
def reference_data():
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the outside reference data is not beside this checkout")
    return path


@dataclass
class Finished:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self):
        assert self.status == 2, self.out
        assert self.out == ""
        return self.err


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["framewalk", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main()
        return Finished(exit_.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def sft_run(tmp_path_factory):
    """A finished run of smoke-sft. Tests must not change it."""
    from framewalk.training.registry import load_recipe
    from framewalk.training.sft import SftRecipe
    from framewalk.training.train import train

    out = tmp_path_factory.mktemp("runs") / "sft"
    train(load_recipe(SftRecipe, "smoke-sft"), out)
    return out


@pytest.fixture(scope="session")
def ti2v(tmp_path_factory):
    """The folder of a tiny random pipeline that is built as Wan2.2-TI2V-5B is."""
    from tiny_wan import save_pipeline

    return save_pipeline(tmp_path_factory.mktemp("ti2v"), takes_image=True)


@pytest.fixture(scope="session")
def t2v(tmp_path_factory):
    """The same for Wan2.1-T2V."""
    from tiny_wan import save_pipeline

    return save_pipeline(tmp_path_factory.mktemp("t2v"), takes_image=False)


@pytest.fixture(scope="session")
def i2v(t2v, tmp_path_factory):
    """The same for Wan2.1-I2V-14B."""
    from tiny_wan import save_i2v_pipeline

    return save_i2v_pipeline(tmp_path_factory.mktemp("i2v"), t2v, has_experts=False)


@pytest.fixture(scope="session")
def a14b(t2v, tmp_path_factory):
    """The same for Wan2.2-I2V-A14B."""
    from tiny_wan import save_i2v_pipeline

    return save_i2v_pipeline(tmp_path_factory.mktemp("a14b"), t2v, has_experts=True)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """The small world, with 6 training and 3 benchmark segments. Tests must not change it."""
    from framewalk.data.writers.target_bench import write_world

    root = tmp_path_factory.mktemp("world")
    write_world(root, "train", 0, 6, (64, 36), 1)
    write_world(root, "eval", 0, 3, (288, 162), 1)
    return root


@pytest.fixture
def small_videos(monkeypatch):
    """A run's videos are written at their own size. Enlarged for watching, they take a fifth of a smoke run's time."""
    monkeypatch.setattr("framewalk.evaluation.policy.SMALLEST_SIDE", 1)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setenv("HF_HOME", constants.HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
