"""The data folder: where each store lies, who may write to it, and what a running service says of itself."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from schemas.errors import UserError
from schemas.running_site import REPORT_FILE, RUNNING_LOCK, is_locked, locked, read_report
from schemas.settings import load_settings
from schemas.writing import write_whole

LOCK_SUFFIX = ".lock"
DATABASE_SUFFIX = ".sqlite"
SOURCES_FILE = "sources.json"
PROBE_S = 1.0  # a lock that is held this long is not held just to look at it
PAUSE_TIMEOUT_S = 60.0


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path = path.absolute()
        self.site, self.rules = path / "site.toml", path / "rules.toml"
        self.history, self.alerts, self.topics = (path / f"{name}.sqlite" for name in ("events", "alerts", "topics"))
        self.site_in_force, self.rules_in_force = path / "site-in-force.json", path / "rules-in-force.json"
        self.marks, self.kafka = path / "marks", path / "kafka"
        self._sources = path / SOURCES_FILE
        self.report_file = path / REPORT_FILE
        self._running, self._writing, self._pausing = path / RUNNING_LOCK, path / "write.lock", path / "pause.lock"

    @classmethod
    def chosen(cls, option: Path | None) -> Self:
        """By `--data`, or else by ACTIONSTREAM_DATA, or else the user's default."""
        return cls(option or load_settings(find_site=False).data_folder)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Makes the folder, and keeps any other service out of it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._running, PROBE_S, f"a site is running in {self.path} already; choose another --data"):
            self._pausing.touch()
            self.report_file.unlink(missing_ok=True)
            try:
                yield
            finally:
                self.report_file.unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The service holds this while it uses the stores."""
        with locked(self._writing, PAUSE_TIMEOUT_S, f"another command is using {self.path}; try again later"):
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Makes a running service let go of the stores. It goes on afterwards, even if this process is killed."""
        with locked(self._pausing, PAUSE_TIMEOUT_S, f"another command is using {self.path}"), self.writing():
            yield

    @property
    def holds_site(self) -> bool:
        """The folder of a separate `web` counts too."""
        return self.topics.exists() or self.history.exists()

    def require_site(self) -> None:
        if not self.holds_site:
            raise UserError(f"{self.path} is not the data folder of a site; name one with --data")

    @property
    def is_running(self) -> bool:
        return is_locked(self._running)

    @property
    def pause_is_wanted(self) -> bool:
        return is_locked(self._pausing)

    def report(self) -> dict[str, Any] | None:
        """None unless a service runs here. `Supervisor` writes it."""
        return read_report(self.path)

    def files_elsewhere(self) -> dict[str, Path]:
        """The site and rules files of the last start, where they lie outside. By the name that they have inside."""
        with suppress(FileNotFoundError, ValueError):  # a power cut can leave it empty
            return {name: Path(path) for name, path in json.loads(self._sources.read_bytes()).items()}
        return {}

    def note_files(self, site: Path | None, rules: Path) -> None:
        files = {self.site.name: site, self.rules.name: rules}
        elsewhere = {name: str(path) for name, path in files.items() if path not in (None, self.path / name)}
        write_whole(self._sources, json.dumps(elsewhere).encode())

    def size_bytes(self) -> int:
        size = 0
        for path in self.path.rglob("*"):
            with suppress(FileNotFoundError):  # a running service replaces files
                size += path.stat().st_size if path.is_file() else 0
        return size

    def write_report(self, report: dict[str, Any]) -> None:
        write_whole(self.report_file, json.dumps(report).encode())
