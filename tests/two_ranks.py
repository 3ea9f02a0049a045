"""What each of two ranks runs: several commands in one process, so that the tests pay for one start."""

from pathlib import Path

import torch.distributed as dist
from forked import command

from framewalk.models.transformer import shortcuts


def run_all(jobs):
    project = shortcuts._project

    def project_and_note_the_dtype(cross, *arguments):
        Path(f"gathered-{dist.get_rank()}.txt").write_text(str(cross.to_k.weight.dtype))
        return project(cross, *arguments)

    # NCCL would take GPU memory for each pair of ranks, after the card has been filled.
    dist.send = dist.isend = dist.send_object_list = None

    for arguments in jobs:
        shortcuts._project = project_and_note_the_dtype if "out=bf16" in arguments else project
        try:
            command(*arguments)
        except SystemExit as ending:
            if ending.code != (2 if "out=refused" in arguments else 0):
                raise
