"""Telling the secrets among settings, by their names and by their looks."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from framewalk.runtime.errors import HIDDEN

Place = tuple[str, ...]
"""The keys that lead to a value, as ("options", "headers", "Authorization")."""

SECRET_NAME = re.compile(
    r"(secret|passw(or)?d|passphrase|credential|cookie|webhook|(api|access|secret|private)_?(key|token))s?(_\d+)?$"
    r"|(^|_)(auth|authori[sz]ation|bearer|jwt|pass|pwd|pw|sig|signature|key|token)(_?\d+)?$"
    r"|auth_?(token|key|header)$"
)
HARMLESS_NAME = re.compile(
    r"(^|_)(sort|cache|group|dict|column|input|output|image|video|frame|text|prompt|label|metric|score|reward|answer"
    r"|bos|eos|pad|unk|sep|cls|mask|start|stop|end|first|last|yes|no|true|false|positive|negative|chroma|colou?r"
    r"|forward|backward|low|high|second|min|max|per)_(key|token|pass)$"
)
"""Keys of dicts, tokens of text and passes of a network."""
ISSUED_KEY = re.compile(
    r"(?<![\w/.-])(sk-|hf_|gh[pousr]_|github_pat_|xox[abp]-|AIza|AKIA|r8_|gsk_|xai-)(?=[\w-]*[A-Z\d])[\w-]{16,}"
    r"|(?<=\bBearer )[\w.~+/=-]{8,}"
)
URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
URL_PARAMETER = re.compile(r"(?<=[?&;#])([\w.-]+)=[^&;#\s]+")
VARIABLE = re.compile(r"\$\{?[A-Z_][A-Z_\d]*\}?")


def is_secret_name(name: str) -> bool:
    """api_key, apiKey, X-API-Key and hf_token are; max_tokens, key_frames, key_variable and eos_token are not."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower()
    return bool(SECRET_NAME.search(words)) and not HARMLESS_NAME.search(words)


def hide(value: Any, place: Place = ()) -> Any:
    """A copy of nested settings with HIDDEN for each secret. Of a URL, only the login and the keys go."""
    return map_values(_hide_one, value, place)


def _hide_one(value: Any, place: Place) -> Any:
    if (
        value is None
        or isinstance(value, bool)
        or (isinstance(value, str) and (not value or VARIABLE.fullmatch(value)))
    ):
        return value
    if any(map(is_secret_name, place)):
        return HIDDEN
    if not isinstance(value, str):
        return value
    text = URL_LOGIN.sub(HIDDEN, ISSUED_KEY.sub(HIDDEN, value))
    return URL_PARAMETER.sub(lambda found: f"{found[1]}={HIDDEN}" if is_secret_name(found[1]) else found[0], text)


def secret_parts(text: str, hidden: str) -> tuple[str, ...]:
    """What `hide` took out of `text` to leave `hidden`."""
    found = re.fullmatch("(.+?)".join(map(re.escape, hidden.split(HIDDEN))), text, re.DOTALL)
    return found.groups() if found else (text,)


def map_values(function: Callable[[Any, Place], Any], value: Any, place: Place = ()) -> Any:
    """A copy of nested dicts and lists, with `function(value, place)` for each value in them."""
    if isinstance(value, Mapping):
        return {key: map_values(function, inner, (*place, str(key))) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_values(function, inner, (*place, str(index))) for index, inner in enumerate(value))
    return function(value, place)
