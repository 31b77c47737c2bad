"""Arguments as Python callers give them, in the form that the rest of the program takes."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from schemas.errors import UserError, error_text

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Sources = PathLike | int | Iterable[PathLike]
"""A number is a webcam."""
Names = str | Iterable[str]
StageProgress = Callable[[str, float], None]
"""Told a stage's name, and the share of it that is done."""


@contextmanager
def user_errors() -> Iterator[None]:
    """So that callers need to catch only UserError."""
    try:
        yield
    except OSError as error:
        raise UserError(error_text(error)) from error


def text_of(path: object, what: str) -> str:
    """With `~` expanded, as a shell does for the commands."""
    if not isinstance(path, str | os.PathLike):
        hint = "; give pictures to actionstream.FrameRecognizer" if hasattr(path, "shape") else ""
        raise UserError(f"expected a str or a Path for {what}, but got {type(path).__name__}{hint}")
    if not (text := os.fsdecode(path)):
        raise UserError(f"the name of {what} is empty")
    return os.path.expanduser(text)  # noqa: PTH111 (a Path would change a URL)


def path_of(path: PathLike, what: str) -> Path:
    return Path(text_of(path, what))


def sources_of(given: Sources, what: str = "an input") -> list[str]:
    if type(given) is int:
        return [str(given)]
    several = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    if not (sources := [text_of(each, what) for each in several]):
        raise UserError(f"expected {what}, but the list is empty")
    return sources


def names_of(given: Names | None) -> list[str] | None:
    """From a list, or from text with commas."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return None if given is None else list(map(str, given))


def options_of(given: Mapping[str, object] | None) -> dict[str, str]:
    """As they would be typed after `--option`."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in (given or {}).items()
    }
