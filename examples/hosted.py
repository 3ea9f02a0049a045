"""A hosted video model as a function: submit a job, poll it, and download its video.

    export VIDEO_API=https://your-service/v1 VIDEO_API_KEY=...
    framewalk eval hosted:generate --dataset data/levels --out scores/mine

The three requests stand for your service's own. Change their addresses and fields to match it.
"""

import base64
import io
import json
import os
import time
from urllib.request import Request, urlopen

from PIL import Image

SECONDS_BETWEEN_POLLS = float(os.environ.get("VIDEO_API_POLL", "5"))
PATIENCE = 1800
"""In seconds."""


def ask(path, body=None):
    request = Request(
        os.environ["VIDEO_API"] + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    # A redirect, as to a store of files, must not get the key.
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['VIDEO_API_KEY']}")
    with urlopen(request, timeout=120) as response:
        return response.read()


def generate(task, seed):
    """The video file's bytes. framewalk records an exception as this call's failure, and goes on."""
    Image.fromarray(task.image).save(picture := io.BytesIO(), "PNG")
    body = {"prompt": task.prompt, "image": base64.b64encode(picture.getvalue()).decode(), "seed": seed}
    job, deadline = json.loads(ask("/jobs", body))["id"], time.monotonic() + PATIENCE
    while (state := json.loads(ask(f"/jobs/{job}")))["status"] != "done":
        if state["status"] == "failed":
            raise RuntimeError(f"job {job}: {state.get('error')}")
        if time.monotonic() > deadline:
            raise TimeoutError(f"job {job} is not done after {PATIENCE} s")
        time.sleep(SECONDS_BETWEEN_POLLS)
    return ask(f"/jobs/{job}/video")
