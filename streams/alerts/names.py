"""Names as people type them in rules."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import lru_cache


def listed(value: object) -> object:
    """One name needs no brackets, and several may share a string."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def fold(name: str) -> str:
    """The same for every spelling of a name: Sit down, sit-down, SIT_DOWN."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


@lru_cache(maxsize=65_536)
def is_like(pattern: str, name: str) -> bool:
    """Only * is special."""
    return fnmatchcase(fold(name), re.sub(r"([?[])", r"[\1]", fold(pattern)))


def matches(patterns: list[str] | None, name: str) -> bool:
    """No patterns means every name."""
    return patterns is None or any(is_like(pattern, name) for pattern in patterns)
