"""VBVR-Pro's rule-based evaluators as a reward, for data in its layout. With its repository on PYTHONPATH:

    framewalk rl wan22-5b-rl data.path=data/vbvr reward.name=examples.vbvr_reward:VbvrReward

This has been tested only against a stand-in with the same interface, and not against the evaluators themselves.
"""

import importlib
import tempfile
from pathlib import Path

from framewalk import FramewalkError, Score
from framewalk.video import write_video

FRAME_RATE = 16
TRUTHS = {"gt_video_path": "ground_truth.mp4", "gt_first_frame": "first_frame.png", "gt_final_frame": "final_frame.png"}


class VbvrReward:
    needs = ("picture",)

    def __init__(self, package="vbvr_pro_bench", device="cpu"):
        """Some versions call the package `vbvr_bench`."""
        try:
            self.evaluators = importlib.import_module(f"{package}.evaluators")
        except ModuleNotFoundError as error:
            raise FramewalkError(f"{error}. Install VBVR-Pro-Bench, or set reward.options.package.") from None
        self.device = device

    def __call__(self, videos, task):
        name = task.extra.get("task")
        if name not in self.evaluators.TASK_EVALUATOR_MAP:
            raise FramewalkError(f"{task.key}: VBVR has no evaluator for the task '{name}'. Leave it out of the data.")
        scores = []
        for video in videos:
            with tempfile.TemporaryDirectory() as scratch:
                write_video(file := Path(scratch, "video.mp4"), video, FRAME_RATE)
                evaluator = self.evaluators.get_evaluator(name, device=self.device)
                result = evaluator.evaluate(describe(task, file), task_specific_only=True)
            # An evaluator turns its own exceptions into a score of 0. Watch that share in the run's metrics.
            scores.append(Score(result["score"], {"evaluator_failed": float(bool(result.get("error")))}))
        return scores


def describe(task, video):
    """What the benchmark's own script tells an evaluator."""
    folder = task.extra["folder"]
    truths = {key: str(folder / name) if (folder / name).is_file() else None for key, name in TRUTHS.items()}
    return truths | {
        "video_path": str(video),
        "task_name": task.extra["task"],
        "prompt": task.prompt,
        "gt_path": str(folder),
        "metafile_path": [str(path) for path in sorted(folder.glob("*metadata.json"))],
        "no_ssim_fallback": True,
    }
