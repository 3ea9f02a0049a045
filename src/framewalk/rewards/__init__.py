"""From a group of videos to its scores."""

from framewalk.rewards.puzzle import PuzzleReward
from framewalk.rewards.registry import RewardConfig
from framewalk.rewards.reward import Reward, Score, score_group
from framewalk.verifier.settings import VERSION as VERIFIER_VERSION

__all__ = ["VERIFIER_VERSION", "PuzzleReward", "Reward", "RewardConfig", "Score", "score_group"]
