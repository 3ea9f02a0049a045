"""The cards that `plan` knows, and the time that work would take on one."""

import re
from dataclasses import dataclass

from framewalk.models.cost import Work
from framewalk.runtime.errors import FramewalkError, suggest

BANDWIDTH_SHARE = 0.8


@dataclass(frozen=True)
class Gpu:
    """The maker's figures, without sparsity."""

    name: str
    gigabytes: int
    bf16_tflops: float
    tf32_tflops: float
    fp32_tflops: float
    terabytes_per_second: float
    peak_share: float
    """Of those FLOPs, what large products and attention are assumed to reach."""

    def seconds(self, work: Work) -> float:
        """Large products wait for arithmetic, and all else for memory."""
        rates = {"bf16_flops": self.bf16_tflops, "tf32_flops": self.tf32_tflops, "fp32_flops": self.fp32_tflops}
        at_the_peak = sum(getattr(work, kind) / (1e12 * rate) for kind, rate in rates.items())
        return at_the_peak / self.peak_share + work.moved_bytes / (BANDWIDTH_SHARE * 1e12 * self.terabytes_per_second)


GPUS = (
    Gpu("H100", 80, 989, 495, 67, 3.35, 0.55),
    Gpu("H200", 141, 989, 495, 67, 4.8, 0.55),
    Gpu("B200", 180, 2250, 1125, 75, 7.7, 0.5),
    Gpu("A100", 80, 312, 156, 19.5, 2.04, 0.7),
    Gpu("A100-40GB", 40, 312, 156, 19.5, 1.56, 0.7),
    Gpu("L40S", 48, 362, 183, 91.6, 0.864, 0.6),
    Gpu("RTX-5090", 32, 210, 105, 105, 1.79, 0.85),
    Gpu("RTX-4090", 24, 165, 82.6, 82.6, 1.01, 0.85),
    Gpu("RTX-3090", 24, 71, 35.6, 35.6, 0.936, 0.85),
)
DEFAULT = GPUS[0]


def find_gpu(name: str) -> Gpu:
    """By our name in any spelling, or by the one that the driver gives, such as "NVIDIA A100-SXM4-40GB"."""
    words = _words(name)
    if named := [gpu for gpu in GPUS if _words(gpu.name) <= words]:
        return max(named, key=lambda gpu: len(gpu.name))
    raise FramewalkError(f"Unknown card '{name:.60}'. {suggest(name, [gpu.name.lower() for gpu in GPUS])}")


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower().replace("rtx", " ")))
