"""What the supervisor asks of its processes. This module imports little, since all of them load it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from schemas.site import Camera


class CameraState(NamedTuple):
    camera: Camera
    problem: str | None = None
    finished: bool = False  # its file has been played to the end


@dataclass(frozen=True)
class CamerasJob:
    site: Path | None = None  # is watched for changes
    cameras: list[CameraState] = field(default_factory=list)  # those that were last accepted


@dataclass(frozen=True)
class DemoJob(CamerasJob):
    visits: int | None = None  # None for no end
    people: int | None = None


@dataclass(frozen=True)
class AlertsJob:
    rules: Path
    state: Path


@dataclass(frozen=True)
class KafkaJob:
    folder: Path
    port: int
