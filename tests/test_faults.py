"""Killed processes, full disks and other faults of the system."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import redness
from safetensors.numpy import save_file

import framewalk
from framewalk import FramewalkError
from framewalk.runtime import stopping
from framewalk.runtime.errors import Stopped, describe_os_error
from framewalk.runtime.hub import loading
from framewalk.runtime.parallel import parallel_map
from framewalk.storage.files import atomic, atomic_folder, write_text
from framewalk.storage.runs import Run
from framewalk.video import write_video

SLEEPERS = """
import time
from framewalk.runtime.parallel import parallel_map

def sleep(_):
    print("working", flush=True)
    time.sleep(300)

if __name__ == "__main__":
    list(parallel_map(sleep, range(2), 2))
"""
DEAF_THREAD = """
import time
from concurrent.futures import ThreadPoolExecutor
from framewalk.runtime import stopping

def hang():
    with stopping.waiting_for("The reward slow"):
        print("hanging", flush=True)
        time.sleep(300)

stopping.PATIENCE = stopping.SECONDS_TO_UNWIND = 0.1
with stopping.deferred_signals("Resume."), ThreadPoolExecutor(1) as thread:
    thread.submit(hang).result()
"""


def start(script, folder):
    (folder / "script.py").write_text(script)
    command = [sys.executable, "script.py"]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@contextmanager
def files_of_at_most(size):
    """The nearest thing to a full disk that a test can have."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def save_weights(path):
    save_file({"weight": np.zeros(1000)}, path)


def write_file(path):
    with atomic(path) as partial:
        save_weights(partial)


def write_folder(path):
    with atomic_folder(path) as partial:
        save_weights(partial / "weights")


def test_workers_end_with_a_parent_that_is_killed(tmp_path):
    parent = start(SLEEPERS, tmp_path)
    assert "working" in parent.stdout.readline()
    parent.kill()
    parent.communicate(timeout=60)  # the pipe closes only when the last worker has ended


def test_a_worker_that_dies_is_reported_in_words():
    with pytest.raises(FramewalkError, match=r"A worker process died.*--workers"):
        list(parallel_map(signal.raise_signal, [signal.SIGKILL] * 2, 2))


def test_sigterm_gives_up_a_reward_that_hangs_and_saves_the_step_before(tmp_path, monkeypatch):
    def hangs_in_the_second_step(videos, task):
        if Run(tmp_path).metrics():
            signal.raise_signal(signal.SIGTERM)
            time.sleep(300)
        return redness(videos)

    monkeypatch.setattr(stopping, "PATIENCE", 0.2)
    with pytest.raises(Stopped, match="The reward hangs_in_the_second_step has not answered") as stop:
        framewalk.train("smoke-rl", tmp_path, {"steps": 3}, reward=hangs_in_the_second_step)
    assert stop.value.exit_status == 128 + signal.SIGTERM
    assert [path.name for path in Run(tmp_path).checkpoints.iterdir()] == ["step-00000001"]


def test_sigterm_ends_a_process_whose_reward_hangs_in_another_thread(tmp_path):
    process = start(DEAF_THREAD, tmp_path)
    assert process.stdout.readline() == "hanging\n"
    process.terminate()
    assert "The reward slow has not answered" in process.communicate(timeout=60)[0]
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "write",
    [
        write_file,
        write_folder,
        lambda path: write_text(path, "x" * 1000),
        lambda path: write_video(path, np.random.default_rng(0).integers(0, 255, (9, 64, 64, 3), np.uint8)),
    ],
)
def test_a_failed_write_names_its_file_and_its_cause_and_leaves_nothing(tmp_path, write):
    with files_of_at_most(100), pytest.raises(OSError) as failure:
        write(tmp_path / "out.mp4")
    assert describe_os_error(failure.value).startswith(f"{tmp_path / 'out.mp4'}: File too large. Raise the limit")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("umask", [0o022, 0o007])
def test_weights_follow_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        write_file(tmp_path / "file")
        write_folder(tmp_path / "folder")
    finally:
        os.umask(before)
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("file", "folder/weights")} == {0o666 & ~umask}


def test_advice_fits_the_cause(cli):
    Path("file").write_text("in the way")
    refusal = cli("generate", "--count", 1, "--out", "file/levels").refusal()
    assert "is a file, not a folder" in refusal and "space" not in refusal
    assert describe_os_error(OSError(errno.ECONNRESET, "Connection reset")) == "Connection reset."
    for error, advice in (
        (OSError(errno.ENOSPC, "Full"), "Free some space"),
        (ImportError("No Torchvision"), "needs torchvision"),
    ):
        with pytest.raises(FramewalkError, match=advice), loading("model"):
            raise error
