"""Judges: from two videos to the probability that the first is better."""

from framewalk.rewards.judges.judge import Judge, UnusableAnswerError
from framewalk.rewards.judges.registry import JudgeConfig, build_judge, judge_needs

__all__ = ["Judge", "JudgeConfig", "UnusableAnswerError", "build_judge", "judge_needs"]
