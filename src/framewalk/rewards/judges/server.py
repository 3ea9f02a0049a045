"""Asking an OpenAI-compatible server, such as vLLM, for its first token's probabilities."""

import base64
import math
import os
import random
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import cv2
import httpx

from framewalk.rewards.judges.settings import VlmSettings
from framewalk.rewards.judges.vlm import Answer, Question
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels

TOP_TOKENS = 20
MAX_BACKOFF = 60
MAX_RETRY_AFTER = 3600
JPEG_QUALITY = 92


class Server:
    def __init__(self, settings: VlmSettings) -> None:
        self._settings, self._url = settings, f"{str(settings.url).rstrip('/')}/chat/completions"
        self._key = os.environ.get(settings.key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise FramewalkError(f"${settings.key_variable} holds characters that no API key has. Set it again.")

    def answer(self, questions: Sequence[Question]) -> Iterator[Answer]:
        settings, is_over = self._settings, threading.Event()
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        limits = httpx.Limits(max_connections=settings.concurrency)
        with (
            httpx.Client(headers=headers, timeout=settings.timeout, limits=limits) as client,
            ThreadPoolExecutor(settings.concurrency) as pool,
        ):
            try:
                yield from pool.map(partial(self._ask, client, is_over), questions)
            finally:
                is_over.set()  # after one failure, the others need not sit out their retries

    def _ask(self, client: httpx.Client, is_over: threading.Event, question: Question) -> Answer:
        settings = self._settings
        body = {
            "model": settings.model,
            "messages": [{"role": "user", "content": [_content(part) for part in question]}],
            "max_tokens": 1,
            "logprobs": True,
            "top_logprobs": TOP_TOKENS,
        }
        for attempt in range(settings.retries + 1):
            wait = min(settings.backoff * 2**attempt, MAX_BACKOFF) * random.uniform(1, 1.25)
            try:
                response = client.post(self._url, json=body)
            except httpx.TimeoutException:
                problem = f"no answer in {settings.timeout:g} s"
            except httpx.RequestError as error:
                problem = self._hide_key(str(error))
            else:
                if response.is_success:
                    return self._read(response)
                problem = f"status {response.status_code}: {self._hide_key(response.text)!r:.300}"
                if response.status_code not in (408, 429) and not response.is_server_error:
                    fix = f"Check ${settings.key_variable}." if response.status_code in (401, 403) else _ADVICE
                    raise FramewalkError(f"{self._url} refused the request with {problem}. {fix}")
                wait = max(wait, _retry_after(response))
            if attempt == settings.retries or wait > MAX_RETRY_AFTER or is_over.wait(wait):
                break
        raise FramewalkError(f"{self._url} failed {attempt + 1} times, last with {problem}. Check the server.")

    def _read(self, response: httpx.Response) -> Answer:
        with suppress(ValueError, LookupError, TypeError, OverflowError):
            tokens = response.json()["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            if answer := [(self._hide_key(str(token["token"])), math.exp(token["logprob"])) for token in tokens]:
                return answer
        raise FramewalkError(
            f"{self._url} answered without log-probabilities: {self._hide_key(response.text)!r:.200}. "
            "Use a server and a model that return top_logprobs."
        )

    def _hide_key(self, text: str) -> str:
        """Some servers repeat a key in their errors."""
        return text.replace(self._key, "[key]") if len(self._key) > 1 else text


_ADVICE = "Check the url and the model's name, and that the server allows twice `frames` images in a prompt."


def _content(part: str | Pixels) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(part, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return {"type": "image_url", "image_url": {"url": "data:image/jpeg;base64," + base64.b64encode(jpeg.data).decode()}}


def _retry_after(response: httpx.Response) -> float:
    """Seconds. The header holds either those or a date."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0.0
