"""The verifier as a reward in Flow-Factory. Put this file on its PYTHONPATH, and write a dataset:

    python flow_factory_reward.py dataset/mazes

Then, in the YAML of an image-to-video run on that dataset:

    rewards:
      - {name: framewalk, reward_model: flow_factory_reward.PuzzleReward, batch_size: 16}
"""

import json
import sys
from pathlib import Path

import torch
from flow_factory.rewards import PointwiseRewardModel, RewardModelOutput
from PIL import Image

import framewalk


class PuzzleReward(PointwiseRewardModel):
    required_fields = ("video", "condition_images", "metadata")
    use_tensor_inputs = True

    def __call__(self, video, condition_images, metadata):
        """Each has an item per sample: frames (T, C, H, W) and pictures (N, C, H, W) in 0..1, and a row as JSON."""
        states = [json.loads(json.loads(row)["state"]) for row in metadata]
        first_pictures = [pictures[0] for pictures in condition_images]
        verdicts = framewalk.verify_videos(video, states, first_pictures, layout="BTCHW")
        return RewardModelOutput(
            rewards=torch.tensor([verdict.reward for verdict in verdicts]),
            extra_info={"solved": [verdict.solved for verdict in verdicts]},
        )


def write_dataset(folder, train=1000, test=64, game="maze", side=512, frames=193):
    """Give it the size of the run's videos. Levels whose route is too long for the frames are left out."""
    (folder / "images").mkdir(parents=True)
    for name, split, count in (("train", "train", train), ("test", "eval", test)):
        rows = []
        for number, task in enumerate(framewalk.generate_levels(game, count, split=split, width=side, frames=frames)):
            Image.fromarray(task.image).save(folder / "images" / f"{name}_{number}.png")
            state = json.dumps(task.level.to_state())  # as text, since its tables cannot hold nested values
            rows.append(json.dumps({"prompt": task.prompt, "image": f"{name}_{number}.png", "state": state}))
        (folder / f"{name}.jsonl").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    write_dataset(Path(sys.argv[1]))
