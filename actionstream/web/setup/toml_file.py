"""Changes a TOML file that a person wrote, in one step and only if the result is right."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from actionstream.web.setup.toml_text import Change, changed_text
from schemas.errors import UserError
from schemas.text import read_text, read_toml
from schemas.writing import naming


def read_tables(path: Path, kind: str) -> dict[str, Any]:
    return read_toml(path, kind) if path.exists() else {}


def change_file(path: Path, kind: str, changes: Iterable[Change], check: Callable[[Path], object]) -> None:
    """`check` is given a draft beside the file, and raises UserError if that is wrong. Then the file is as it was."""
    target = path.resolve()
    text, old = (read_text(path, kind), target.read_bytes()) if target.exists() else ("", b"")
    read_tables(path, kind)  # for its message, if the file is not TOML
    data = changed_text(text, changes).replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
    draft = target.with_name(f".{target.name}.draft")
    mode = target.stat().st_mode & 0o777 if old else 0o600  # it may hold passwords
    try:
        draft.unlink(missing_ok=True)
        with naming(path), open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        try:
            check(draft)
        except UserError as error:
            raise UserError(str(error).replace(f"{draft}: ", "").replace(str(draft), str(path))) from None
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
