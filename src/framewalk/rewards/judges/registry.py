"""Choosing a judge by name."""

from typing import TYPE_CHECKING

from framewalk.rewards.judges.judge import Judge
from framewalk.rewards.judges.settings import VlmSettings
from framewalk.rewards.judges.simulated import SimulatedJudge, Simulation
from framewalk.rewards.judges.vlm import VlmJudge
from framewalk.rewards.needs import needs_of
from framewalk.settings.config import by_name
from framewalk.settings.plugins import Plugin, load

if TYPE_CHECKING:
    JudgeConfig = VlmSettings | Simulation | Plugin
else:
    JudgeConfig = by_name("vlm", vlm=VlmSettings, simulated=Simulation, plugin=Plugin)


def judge_needs(config: JudgeConfig) -> frozenset[str]:
    """Known without building the judge."""
    if isinstance(config, Plugin):
        return needs_of(load(config.name))
    return needs_of(VlmJudge if isinstance(config, VlmSettings) else SimulatedJudge)


def build_judge(config: JudgeConfig) -> Judge:
    """A model is asked one question at once, so that a mistake shows before the first rollout."""
    if isinstance(config, Simulation):
        return SimulatedJudge(config)
    if isinstance(config, VlmSettings):
        config.require_secrets()
        model = VlmJudge(config)
        model.check()
        return model
    judge = config.check("compare", 2)()
    if not hasattr(judge, "look"):
        judge.look = lambda videos, task: videos
    return judge
