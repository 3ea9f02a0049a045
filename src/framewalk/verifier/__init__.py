"""Replaying a video against a game's rules."""

from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import Verdict, Violation, ViolationKind
from framewalk.verifier.verify import Verifier, verify_video

__all__ = ["RewardWeights", "Tolerances", "Verdict", "Verifier", "Violation", "ViolationKind", "verify_video"]
