"""VR-Bench's own protocol, quirks included, for comparison with published tables. It checks no rules."""

from framewalk.verifier.vrbench.metrics import Evaluator, TrackComparison, VrBenchSettings, walking_level

__all__ = ["Evaluator", "TrackComparison", "VrBenchSettings", "walking_level"]
