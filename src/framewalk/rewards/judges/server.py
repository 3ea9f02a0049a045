"""Asking an OpenAI-compatible server, such as vLLM, for its first token's probabilities."""

import base64
import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import accumulate
from typing import Any

import cv2
import httpx
import tenacity

from framewalk.rewards.judges.backend import DECORATION, Answer, Question
from framewalk.rewards.judges.settings import VlmSettings
from framewalk.runtime.errors import FramewalkError, never_print, without_secrets
from framewalk.video import Pixels

TOP_TOKENS = 20
MAX_BACKOFF = 60
MAX_RETRY_AFTER = 3600
JPEG_QUALITY = 92
END_OF_THOUGHTS = "</think>"


class _PassingError(Exception):
    """A failure that another try may not meet."""

    def __init__(self, problem: str, retry_after: float = 0.0) -> None:
        super().__init__(problem)
        self.retry_after = retry_after


class Server:
    def __init__(self, settings: VlmSettings) -> None:
        self._settings, self._url = settings, f"{str(settings.url).rstrip('/')}/chat/completions"
        self._key = os.environ.get(settings.key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise FramewalkError(f"${settings.key_variable} holds characters that no API key has. Set it again.")
        never_print(self._key)  # some servers repeat it in their errors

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
            "max_tokens": settings.thinking_tokens + 1,
            "temperature": 0,  # servers then give raw probabilities, and draw no odd token that they might drop
            "logprobs": True,
            "top_logprobs": TOP_TOKENS,
            **settings.request,
        }
        body = {field: value for field, value in body.items() if value is not None}
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_worth_retrying),
            stop=tenacity.stop_after_attempt(settings.retries + 1) | tenacity.stop_when_event_set(is_over),
            wait=self._seconds_to_wait,
            sleep=tenacity.nap.sleep_using_event(is_over),
            reraise=True,
        )
        try:
            return retrying(self._post, client, is_over, body)
        except _PassingError as error:
            tries = retrying.statistics["attempt_number"]
            raise FramewalkError(f"{self._url} failed {tries} times, last with {error}. Check the server.") from None

    def _post(self, client: httpx.Client, is_over: threading.Event, body: dict[str, Any]) -> Answer:
        if is_over.is_set():
            raise _PassingError("another request's failure")
        try:
            response = client.post(self._url, json=body)
        except httpx.TimeoutException:
            raise _PassingError(f"no answer in {self._settings.timeout:g} s") from None
        except httpx.RequestError as error:
            raise _PassingError(str(error)) from None
        if response.is_success:
            return self._read(response)
        problem = f"status {response.status_code}: {without_secrets(response.text)!r:.300}"
        if response.status_code in (408, 429) or response.is_server_error:
            raise _PassingError(problem, _retry_after(response))
        fix = f"Check ${self._settings.key_variable}." if response.status_code in (401, 403) else _ADVICE
        raise FramewalkError(f"{self._url} refused the request with {problem}. {fix}")

    def _seconds_to_wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, _PassingError)
        backoff = tenacity.wait_exponential(self._settings.backoff, MAX_BACKOFF)(state)
        return max(tenacity.wait_random(backoff, 1.25 * backoff)(state), error.retry_after)

    def _read(self, response: httpx.Response) -> Answer:
        with suppress(ValueError, LookupError, TypeError, OverflowError):
            choice = response.json()["choices"][0]
            written = choice["logprobs"]["content"]
            place = _end_of_thinking(written, choice.get("finish_reason")) if self._settings.thinking_tokens else 0
            if place is None:
                return [("<still thinking>", 1.0)]
            tokens = written[place]["top_logprobs"]
            if answer := [(without_secrets(str(token["token"])), math.exp(token["logprob"])) for token in tokens]:
                return answer
        raise FramewalkError(
            f"{self._url} answered without log-probabilities: {without_secrets(response.text)!r:.200}. "
            "Use a server and a model that return top_logprobs."
        )


_ADVICE = "Check the url and the model's name, and that the server allows twice `frames` images in a prompt."


def _end_of_thinking(written: Sequence[dict[str, Any]], finish_reason: object) -> int | None:
    """The place of the answer's first token. Some servers list the thoughts' tokens too, and others leave them out."""
    tokens = [str(token["token"]) for token in written]
    thoughts, mark, answer = "".join(tokens).rpartition(END_OF_THOUGHTS)
    if not mark and finish_reason == "length":
        return None
    start = len(thoughts + mark + answer) - len(answer.lstrip(DECORATION))
    return next((place for place, end in enumerate(accumulate(map(len, tokens))) if end > start), None)


def _is_worth_retrying(error: BaseException) -> bool:
    return isinstance(error, _PassingError) and error.retry_after <= MAX_RETRY_AFTER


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
