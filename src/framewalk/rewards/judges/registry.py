"""Choosing a judge by name."""

from typing import TYPE_CHECKING

from framewalk.rewards.judges.judge import Judge
from framewalk.rewards.judges.settings import VlmSettings
from framewalk.rewards.judges.simulated import SimulatedJudge, Simulation
from framewalk.rewards.judges.vlm import VlmJudge
from framewalk.settings.config import by_name
from framewalk.settings.plugins import Plugin

if TYPE_CHECKING:
    JudgeConfig = VlmSettings | Simulation | Plugin
else:
    JudgeConfig = by_name("vlm", vlm=VlmSettings, simulated=Simulation, plugin=Plugin)


def build_judge(config: JudgeConfig) -> Judge:
    if isinstance(config, Plugin):
        judge = config.check("compare", 2)()
        if not hasattr(judge, "look"):
            judge.look = lambda videos, task: videos
        return judge
    return VlmJudge(config) if isinstance(config, VlmSettings) else SimulatedJudge(config)
