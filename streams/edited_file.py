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
    saved_ns: int  # so that saving the same text again tries it again: a file that it names may exist by now


class EditedFile(NamedTuple):
    path: Path
    kind: str  # for messages
    kept: Path | None = None  # holds the text in force while an edit is refused, so that a restart goes on with it

    def version(self) -> Version:
        try:
            with self.path.open("rb") as file:
                return Version(hashlib.sha256(file.read(MAX_TEXT_BYTES)).hexdigest(), self.path.stat().st_mtime_ns)
        except OSError:
            return Version("", 0)

    def text_in_force(self) -> str:
        with suppress(OSError, ValueError):
            if self.kept and (kept := json.loads(self.kept.read_bytes()))["refused"] == self.version().sha256:
                return kept["text"]
        return read_text(self.path, self.kind)


class FileWatcher:
    def __init__(self, file: EditedFile, text: str = "") -> None:
        self.file = file
        self.text = text
        """The text in force."""
        self.refusal: str | None = None
        """Why the file's present text is not in force."""
        self.tried: Version | None = None
        self._seen: Version | None = None

    def apply_edit(self, apply: Callable[[str], object]) -> bool:
        """Whether it has tried a new text. `apply` refuses one by raising an error.

        Two calls must find the same version, so that a file is not read while an editor writes it.
        """
        path, kind, kept = self.file
        if path.is_fifo():  # it can be read only once
            return False
        before, self._seen = self._seen, self.file.version()
        if self._seen != before or self._seen == self.tried:
            return False
        try:
            apply(text := read_text(path, kind))
            self.text, self.refusal = text, None
        except Exception as error:  # a plug-in can raise anything, and its text may hold a secret
            self.refusal = str(error) if isinstance(error, UserError | OSError) else type(error).__name__
        with suppress(OSError):  # a full disk must not stop the site
            if kept and self.refusal:
                write_whole(kept, json.dumps({"refused": self._seen.sha256, "text": self.text}).encode())
            elif kept:
                kept.unlink(missing_ok=True)
        self.tried = self._seen
        return True
