"""Reads the text files that users write."""

import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schemas.errors import UserError

if TYPE_CHECKING:  # label files are read without pydantic, which is slow to import
    from pydantic import BaseModel, ValidationError

MAX_TEXT_BYTES = 20_000_000


def read_text(path: Path, kind: str) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(f"{path} is too large for a {kind}: the limit is {MAX_TEXT_BYTES // 1_000_000} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read the {kind} {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"the {kind} {path} is not UTF-8 text: save it with the encoding UTF-8") from None


def read_toml(path: Path, kind: str) -> dict[str, Any]:
    return parse_toml(read_text(path, kind), path)


def parse_toml(text: str, path: Path | str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        backslash = "'\\'" in str(error) or "hex value" in str(error)
        hint = "; put text with backslashes in 'single quotes'" if backslash else ""
        if not backslash and any(sign in text for sign in "\xa0“”‘’"):
            hint = "; it holds curly quotes or non-breaking spaces, so retype those"
        raise UserError(f"{path} is not valid TOML: {error}{hint}") from None


def explain(error: ValidationError, tables: Iterable[type[BaseModel]]) -> str:
    """The first few faults by the settings' names. It repeats no value, since one may be a password."""
    known = [name for table in tables for name in table.model_fields]
    faults = []
    for fault in error.errors()[:5]:
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            faults.append(f"{place} is missing")
        elif fault["type"] == "extra_forbidden":
            name = str(fault["loc"][-1])
            close = get_close_matches(name.lower(), known, 1)
            hint = (
                " (it belongs in another table)" if name in known else f" (did you mean {close[0]}?)" if close else ""
            )
            faults.append(f"unknown setting {place}{hint}")
        else:
            faults.append(f"{place}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(faults)
