"""VR-Bench's own protocol, quirks included, for comparison with published tables. It checks no rules."""

from framewalk.verifier.vrbench.metrics import Comparison, Evaluator, VrBenchSettings

__all__ = ["Comparison", "Evaluator", "VrBenchSettings"]
