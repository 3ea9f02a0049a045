"""The settings of a vision-language model as a judge or a reward."""

import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, model_validator

from framewalk.settings.config import Location
from framewalk.settings.plugins import PluginConfig

PAIR_PROMPT = (
    "Both videos were made for this request: {prompt}\n"
    "Which one follows the request better, with natural motion and no visual flaws? Answer with one letter, A or B."
)
RATING_PROMPT = (
    "This video was made for this request: {prompt}\n"
    "How well does it follow the request, with natural motion and no visual flaws? "
    "A: perfectly. B: mostly. C: partly. D: barely. E: not at all. Reply with a single letter and nothing else."
)
OWN_FIELDS = {"model", "messages", "logprobs", "stream"}


class VlmSettings(PluginConfig):
    """A vision-language model: local, through transformers, or behind an OpenAI-compatible server."""

    name: Literal["vlm"] = "vlm"
    """A vision-language model."""
    model: str
    """A hub id or a folder; with `url`, the name that the server knows it by."""
    url: str | None = None
    """Such as http://localhost:8000/v1. Unset, the model is loaded here."""
    frames: int = Field(10, ge=1, le=256)
    """Evenly spaced frames of each video."""
    longest_edge: int = Field(448, ge=16, le=4096)
    """Frames are scaled to this many pixels."""
    pair_prompt: str = PAIR_PROMPT
    """It follows the frames. {prompt} stands for the task's. The answer is A or B."""
    rating_prompt: str = RATING_PROMPT
    """For the pointwise score. The answer is A (1) to E (0)."""
    min_mass: float = Field(0.05, gt=0, le=1)
    """An answer that gives the letters less probability than this, together, is unusable."""
    request: dict[str, JsonValue] = Field({})
    """More fields of each request, as {chat_template_kwargs: {enable_thinking: false}}, which works locally too."""
    cache: Location | None = None
    """The folder of stored answers. Unset, framewalk/judge in the user's cache folder."""
    key_variable: str = "JUDGE_API_KEY"
    """Server: the environment variable that holds the API key, if it needs one."""
    thinking_tokens: int = Field(0, ge=0, le=1_000_000)
    """Server: let the model think for up to this many tokens, and read the first letter after `</think>`."""
    concurrency: int = Field(8, ge=1, le=512)
    """Server: requests at once, per rank."""
    timeout: float = Field(120, gt=0)
    """Server: seconds for one request."""
    retries: int = Field(5, ge=0, le=100)
    """Server: after a time-out, a 429 or a 5xx."""
    backoff: float = Field(1.0, ge=0)
    """Server: seconds before the first retry. They double, unless Retry-After asks for more."""
    device: str = "auto"
    """Local."""
    processor: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """Local: keyword arguments for the model's processor."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.url is not None:
            parts = urlsplit(self.url)
            if "@" in parts.netloc or parts.query or parts.fragment:
                raise ValueError("url is stored with the run, so it may hold no login or query. Use key_variable.")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("url must look like http://localhost:8000/v1.")
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError(
                "key_variable is the name of an environment variable, in capitals, and not the key itself."
            )
        if own := self.request.keys() & OWN_FIELDS:
            raise ValueError(f"request.{min(own)} is set by the judge itself. Remove it.")
        if self.url is None and (unused := self.request.keys() - {"chat_template_kwargs"}):
            raise ValueError(f"request.{min(unused)} is for a server. Remove it, or set url.")
        if self.url is None and self.thinking_tokens:
            raise ValueError("thinking_tokens is for a server. Serve the model, and set url.")
        if not isinstance(self.request.get("chat_template_kwargs", {}), dict):
            raise ValueError("request.chat_template_kwargs must hold keys and values.")
        if "trust_remote_code" in self.processor:
            raise ValueError("a recipe cannot allow a model's own code. Serve such a model, and set url.")
        return self
