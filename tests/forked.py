"""Real processes that start at once: each is forked from a server that has imported torch and diffusers."""

import multiprocessing
import os
import socket
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from framewalk.cli import main

ON_ONE_CPU = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["framewalk.api", "diffusers.pipelines.wan.pipeline_wan", "hypothesis", "pytest"])


def context():
    with patch.dict(os.environ, ON_ONE_CPU):  # CUDA would not survive the fork
        forkserver.ensure_running()
    return _CONTEXT


def start(log, function, *arguments, **variables):
    """It runs in the folder of `log`, which gets its output."""
    job = Path(log).absolute(), function, arguments, os.environ | ON_ONE_CPU | variables
    process = context().Process(target=_run, args=job, daemon=True)
    process.start()
    return process


def _run(log, function, arguments, variables):
    os.environ.update(variables)
    os.chdir(log.parent)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    with patch("framewalk.evaluation.policy.SMALLEST_SIDE", 1):  # as the fixture small_videos does
        function(*arguments)


def command(*words):
    sys.argv = ["framewalk", *map(str, words)]
    main()


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return str(free.getsockname()[1])


def on_two_ranks(folder, function, *arguments):
    """With the variables that a launcher sets. Returns each rank's exit status and output."""
    job = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    logs = {rank: Path(folder, f"rank-{rank}.log") for rank in "01"}
    ranks = [start(log, function, *arguments, **job, RANK=rank, LOCAL_RANK=rank) for rank, log in logs.items()]
    for process in ranks:
        process.join(600)
        process.kill()
    return [(process.exitcode, log.read_text()) for process, log in zip(ranks, logs.values(), strict=True)]
