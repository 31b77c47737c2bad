"""What the supervisor asks of its processes. This module imports little, since all of them load it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from schemas.site import Camera
from streams.edited_file import EditedFile

Watched = dict[str, set[str]] | None
"""By zone, the cameras that should be reporting. None if that is not known."""


class CameraState(NamedTuple):
    camera: Camera
    problem: str | None = None
    finished: bool = False  # its file has been played to the end


@dataclass(frozen=True)
class CamerasJob:
    cameras: list[CameraState] = field(default_factory=list)
    site: EditedFile | None = None  # is watched for changes
    text: str = ""  # from which the cameras came


@dataclass(frozen=True)
class DemoJob(CamerasJob):
    visits: int | None = None  # None for no end
    people: int | None = None


@dataclass(frozen=True)
class AlertsJob:
    rules: EditedFile
    state: Path
    watched: Watched


@dataclass(frozen=True)
class KafkaJob:
    folder: Path
    port: int
