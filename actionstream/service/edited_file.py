"""The site file or the rules file, which users edit while the site runs."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from schemas.errors import UserError
from schemas.text import MAX_TEXT_BYTES, read_text
from schemas.writing import write_whole


class Version(NamedTuple):
    sha256: str  # empty if the file cannot be read
    saved_ns: int


class EditedFile(NamedTuple):
    """While an edit is refused, the text before it is kept, so that a restart does not make the mistake count."""

    path: Path
    kind: str  # for messages
    kept: Path  # where that text is kept

    def version(self) -> Version:
        try:
            with self.path.open("rb") as file:
                return Version(hashlib.sha256(file.read(MAX_TEXT_BYTES)).hexdigest(), self.path.stat().st_mtime_ns)
        except OSError:
            return Version("", 0)

    def text_in_force(self) -> str:
        with suppress(OSError, ValueError):
            if (kept := json.loads(self.kept.read_bytes()))["refused"] == self.version().sha256:
                return kept["text"]
        return read_text(self.path, self.kind)

    def judge(self, text_in_force: str, apply: Callable[[str], object]) -> tuple[str, str | None]:
        """Gives the text that is in force afterwards, and why the file is refused if `apply` raised an error."""
        sha256 = self.version().sha256
        try:
            apply(text := read_text(self.path, self.kind))
        except Exception as error:  # a plug-in can raise anything
            with suppress(OSError):  # a full disk must not stop the site
                write_whole(self.kept, json.dumps({"refused": sha256, "text": text_in_force}).encode())
            return text_in_force, str(error) if isinstance(error, UserError | OSError) else repr(error)
        self.kept.unlink(missing_ok=True)
        return text, None
