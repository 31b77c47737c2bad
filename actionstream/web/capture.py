"""Teach's Record button: one recording at a time, made as `actionstream record` makes it."""

import threading
import time
import unicodedata
from pathlib import Path
from typing import Any

from schemas.errors import UserError
from schemas.recording import SUFFIX
from schemas.settings import Settings
from streams.recordings.recorder import record

LIMIT_S = 1800  # so that a forgotten recording cannot fill the disk
WORD_BYTES = 90  # of the person and of the zone. With the longest suffix, a file's name stays within 255
_JOINERS = "\u200c\u200d"  # part of the spelling in Persian and in Indic scripts


def _file_word(text: str) -> str:
    """No underscore, since the first one ends the person's name. Many scripts write their vowels as marks."""
    letters = unicodedata.normalize("NFC", text.lower())
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" or each in _JOINERS else " " for each in letters)
    return "-".join(kept.split()).encode()[:WORD_BYTES].decode(errors="ignore").strip("-")


class Capture:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()
        self._zone, self._path, self._began_s = "", Path(), 0.0
        self.problem: str | None = None

    def status(self) -> dict[str, Any] | None:
        if not (self._thread and self._thread.is_alive()):
            return None
        return {"name": self._path.stem, "zone": self._zone, "seconds": time.monotonic() - self._began_s}

    def start(self, zone: str, person: str) -> None:
        if self.status():
            raise UserError(f"{self._zone} is being recorded already")
        if not _file_word(person):
            raise UserError("name the person, with at least one letter or digit")
        name = f"{_file_word(person)}_{_file_word(zone) or 'zone'}_{time.strftime('%Y%m%d-%H%M%S')}"
        self._zone, self._path, self._began_s = zone, self._folder / (name + SUFFIX), time.monotonic()
        self._stopping, self.problem = threading.Event(), None
        self._thread = threading.Thread(target=self._record, args=(time.time_ns() // 1000,), daemon=True)
        self._thread.start()

    def stop(self) -> str:
        """Waits until the file is whole, and returns its name."""
        self._stopping.set()
        if self._thread:
            self._thread.join()
        return self._path.stem

    def _record(self, since_us: int) -> None:
        limit = threading.Timer(LIMIT_S, self._stopping.set)
        limit.daemon = True
        limit.start()
        try:
            if not record(self._settings, self._path, self._zone, since_us=since_us, stop=self._stopping):
                self._path.unlink()
                self.problem = f"no camera of {self._zone} reported, so nothing was recorded"
        except (UserError, OSError) as error:
            self.problem = f"recording stopped: {error}"
        finally:
            limit.cancel()
