"""The folder of recordings and label files that Teach works on. The commands read the same files."""

import hashlib
import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from actionstream.inputs.labelling import labels_of
from actionstream.web.silhouettes import strip, views_of
from schemas.errors import UserError
from schemas.frames import Frames
from schemas.labels import COLUMNS, OTHER, Label, write_labels
from schemas.recording import SUFFIX, Recording, labels_path
from schemas.records import SECOND_US, WINDOW_US, Features
from schemas.writing import write_whole

MAX_BYTES = 300_000_000
MAX_HOURS = 2
CLOCK_ERROR_US = 10 * SECOND_US
_OUR_HEADERS = [[",".join(columns).encode()] for columns in (COLUMNS, (*COLUMNS, "subject"))]


class Conflict(UserError):
    """The label file is no longer the one that the browser read."""


@dataclass(frozen=True)
class _Contents:
    origin_us: int
    duration_s: float
    cameras: list[str]
    records: list[Features]  # those with silhouettes, by time
    motion: list[float]


class Recordings:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._saving = threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)

    def _paths(self) -> dict[str, Path]:
        return {path.stem: path for path in self.folder.glob(f"*{SUFFIX}") if path.is_file()}

    def path(self, name: str) -> Path:
        """Looked up among the files, so that no name can lead outside the folder."""
        if path := self._paths().get(name):
            return path
        raise UserError(f"there is no recording named {name!r} in {self.folder}")

    def listing(self) -> list[dict[str, Any]]:
        """Newest first."""
        rows = []
        for name, path in self._paths().items():
            stat, problem, examples = path.stat(), None, Counter[str]()
            try:
                examples.update(label.action for label in _labels(path))
            except UserError as error:
                problem = str(error)
            facts = {"name": name, "bytes": stat.st_size, "modified_us": stat.st_mtime_ns // 1000}
            rows.append(facts | {"examples": examples, "problem": problem})
        return sorted(rows, key=lambda row: row["modified_us"], reverse=True)

    def describe(self, name: str) -> dict[str, Any]:
        path = self.path(name)
        contents = _contents(path)
        with self._saving:
            version, labels = _version(path), _labels(path)
        return {
            **{key: getattr(contents, key) for key in ("origin_us", "duration_s", "cameras", "motion")},
            "labels": [asdict(label) for label in labels],
            "version": version,
            "actions": sorted({action for row in self.listing() for action in row["examples"]} - {OTHER}),
        }

    def views(self, name: str, from_us: int, to_us: int) -> list[dict[str, Any]]:
        records = _contents(self.path(name)).records
        first, last = (
            bisect_left(records, time_us, key=lambda record: record.start_us) for time_us in (from_us, to_us)
        )
        return views_of(records[first:last])

    def save_labels(self, name: str, labels: Sequence[Label], version: str) -> str:
        """Returns the new version. Sending the same labels again is no conflict, since an answer can get lost."""
        path = self.path(name)
        with self._saving:
            if version == _version(path):
                _keep_original(labels_path(path), version)
                write_labels(labels_path(path), labels)
            elif set(labels) != set(_labels(path)):
                raise Conflict("the label file was changed elsewhere while you worked on it")
            return _version(path)

    def files_of(self, name: str) -> list[Path]:
        """The recording, its labels, and the label files that were kept when the page rewrote them."""
        path = self.path(name)
        return [path, *(each for each in self.folder.iterdir() if each.name.startswith(labels_path(path).name))]


def _labels(recording: Path) -> list[Label]:
    return labels_of(recording) or []


def _keep_original(path: Path, version: str) -> None:
    """Saving would drop a user's own columns, title and comments."""
    if version and ((data := path.read_bytes()).splitlines()[:1] not in _OUR_HEADERS or b"#" in data):
        write_whole(path.with_name(f"{path.name}.{version}.orig"), data)


def _version(recording: Path) -> str:
    path = labels_path(recording)
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.exists() else ""


def _contents(path: Path) -> _Contents:
    stat = path.stat()
    return _read(path, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=2)
def _read(path: Path, size: int, _modified_ns: int) -> _Contents:
    too_long = UserError(f"the page labels recordings of up to {MAX_HOURS} hours and {MAX_BYTES // 10**6} MB")
    if size > MAX_BYTES:
        raise too_long
    recording = Recording(path)
    origin_us = recording.origin_us
    records = [
        strip(entry)
        for entry in recording
        if isinstance(entry, Features) and abs(entry.appended_us - entry.sent_us) < CLOCK_ERROR_US
    ]
    if len(zones := sorted({record.zone for record in records})) > 1:
        raise UserError(
            f"{path.name} holds several zones ({', '.join(zones[:5])}), but labels are for one: record with --zone"
        )
    duration_us = max((record.end_us for record in records), default=origin_us) - origin_us
    if duration_us <= 0:
        raise UserError(f"{path.name} is empty: no camera with a right clock reported while it was made")
    if duration_us > MAX_HOURS * 3600 * SECOND_US:
        raise too_long
    shown = [record for record in records if record.frame_count and record.end_us > origin_us]
    shown.sort(key=lambda record: (record.start_us, record.camera))
    cameras = sorted({record.camera for record in records})
    return _Contents(origin_us, duration_us / SECOND_US, cameras, shown, _motion(shown, origin_us, duration_us))


def _motion(records: list[Features], origin_us: int, duration_us: int) -> list[float]:
    """How much the silhouette changes in each window, from 0 to 1: a guide to where the actions are."""
    motion = np.zeros(-(-duration_us // WINDOW_US))
    for start_us, views in groupby(records, key=lambda record: record.start_us):
        changes = [
            (frames.masks[0] != frames.masks[-1]).mean() + np.ptp(frames.boxes, axis=0).sum() / frames.boxes[0, 3] / 2
            for view in list(views)[:3]
            if len(frames := Frames.of([view]))
        ]
        motion[max(start_us - origin_us, 0) // WINDOW_US] = sum(changes) / max(len(changes), 1)
    high = np.percentile(motion[motion > 0], 95) if motion.any() else 1
    return [float(value) for value in (motion / high).clip(0, 1).round(2)]
