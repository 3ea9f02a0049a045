"""VBVR-Pro's rule-based evaluators as a reward, for data in any of its layouts.

They need numpy<2, so they run in an interpreter of their own, in which its repository and norfair can be imported:

    framewalk rl wan22-5b-rl data.path=data/vbvr reward.name=examples.vbvr_reward:VbvrReward \
        reward.options.python=vbvr-env/bin/python reward.options.repository=VBVR-Pro-Bench

This has been tested only against a stand-in with the same interface, and not against the evaluators themselves.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import weakref
from pathlib import Path

from framewalk import FramewalkError
from framewalk.video import write_video

FRAME_RATE = 16
TRUTHS = {"gt_video_path": "ground_truth.mp4", "gt_first_frame": "first_frame.png", "gt_final_frame": "final_frame.png"}

# It answers each line of JSON with one. What the evaluators print goes to standard error.
WORKER = """
import importlib, json, os, pathlib, sys
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

def answer(work):
    try:
        reply = work()
    except Exception as error:
        reply = {"error": repr(error)}
    print(json.dumps(reply), file=answers, flush=True)

def start():
    global evaluators
    evaluators = importlib.import_module(sys.argv[1] + ".evaluators")
    if any(b"norfair" in file.read_bytes() for file in pathlib.Path(evaluators.__file__).parent.rglob("*.py")):
        import norfair  # without it, the evaluators that track give 0 and no error
    return {"tasks": list(evaluators.TASK_EVALUATOR_MAP)}

def evaluate(info):
    result = evaluators.get_evaluator(info["task_name"], device=sys.argv[2]).evaluate(info, task_specific_only=True)
    # The details' "error" mostly says what is wrong with the video, which earns its 0.
    remark = str(((result.get("details") or {}).get("task_specific_details") or {}).get("error"))
    error = remark if "metadata" in remark else result.get("error")
    return {"score": float(result["score"])} if error is None else {"error": str(error)}

answer(start)
for line in sys.stdin:
    answer(lambda: evaluate(json.loads(line)))
"""


class VbvrReward:
    needs = ("picture",)

    def __init__(self, python=sys.executable, repository=".", package="vbvr_pro_bench", device="cpu"):
        """Some versions call the package `vbvr_bench`."""
        command = [python, "-c", WORKER, package, device]
        paths = [os.fspath(Path(repository).absolute()), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        try:
            self.worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        except OSError as error:
            raise FramewalkError(f"{python} cannot be run ({error.strerror}). Set reward.options.python.") from None
        weakref.finalize(self, self.worker.communicate)  # it ends when its input does
        self.lock = threading.Lock()
        started = self.reply()
        if "error" in started:
            raise FramewalkError(
                f"VBVR's evaluators cannot start in {python}: {started['error']}. Install VBVR-Pro-Bench's "
                "requirements and norfair in an environment of their own, and set reward.options.python and "
                "reward.options.repository."
            )
        self.tasks = started["tasks"]

    def __call__(self, videos, task):
        name = self.evaluator_of(task)
        with tempfile.TemporaryDirectory() as scratch, self.lock:
            return [self.score(video, task, name, Path(scratch, f"{n}.mp4")) for n, video in enumerate(videos)]

    def evaluator_of(self, task):
        """A generator's folder sliding_puzzle_task is scored by O-47_sliding_puzzle_data-generator."""
        name = task.extra.get("task", "")
        alike = [known for known in self.tasks if domain(known) == domain(name)]
        if name not in self.tasks and len(alike) != 1:
            raise FramewalkError(
                f"{task.key}: VBVR has no evaluator for the task '{name}'. Put its folder inside one that is named "
                "after its generator, as O-47_sliding_puzzle_data-generator, or leave it out of the data."
            )
        return name if name in self.tasks else alike[0]

    def score(self, video, task, name, file):
        write_video(file, video, FRAME_RATE)
        os.write(self.worker.stdin.fileno(), json.dumps(describe(task, name, file)).encode() + b"\n")
        reply = self.reply()
        if "error" in reply:  # the evaluators give it a score of 0, which would be learned from
            raise FramewalkError(f"{task.key}: VBVR's evaluator failed: {reply['error']}. Mend or remove the instance.")
        return reply["score"]

    def reply(self):
        line = self.worker.stdout.readline()
        return json.loads(line) if line else {"error": f"its process ended with status {self.worker.wait()}"}


def domain(name):
    return re.sub(r"^[A-Z]-\d+_|(_task)?(_data-generator)?$", "", name)


def describe(task, name, video):
    """What the benchmark's own script tells an evaluator. Training data keeps some of the files in video/."""
    folder = task.extra["folder"]
    metadata = sorted(folder.glob("*metadata.json"))
    if not metadata:
        raise FramewalkError(f"{folder}: it has no metadata.json, which VBVR's evaluators need. Add it.")
    places = {key: [*folder.glob(file), *folder.glob(f"video/{file}")] for key, file in TRUTHS.items()}
    return {key: str(found[0]) if found else None for key, found in places.items()} | {
        "video_path": str(video),
        "task_name": name,
        "prompt": task.prompt,
        "gt_path": str(folder),
        "metafile_path": list(map(str, metadata)),
        "no_ssim_fallback": True,
    }
