"""Typed forms of the schemas in avro/, where every field is documented."""

from dataclasses import dataclass, field
from typing import Literal

SECOND_US = 1_000_000
WINDOW_US = 250_000  # every camera cuts its records on this grid, so the join is a look-up
MISSED_US = 2 * SECOND_US  # a subject who is out of view for this long has left or is hidden
DEFAULT_GRACE_MS = 1000
ALL_ZONES = ""
OTHER_ZONES = "\0"  # in a model switch: every zone without a model of its own

CameraState = Literal["person", "empty", "abstaining", "offline", "ended"]
Phase = Literal["started", "ended"]
Posture = Literal["standing", "sitting", "lying"]
Change = Literal["arrived", "posture", "areas", "hidden", "found", "left", "lost", "merged", "sight", "crowding"]


@dataclass(slots=True)
class Track:
    id: int
    since_us: int
    frame_count: int = 0
    frames: bytes = b""
    features: bytes = b""
    joints: bytes = b""
    areas: list[str] = field(default_factory=list)
    resting: bool = False


@dataclass(slots=True)
class Features:
    zone: str
    camera: str
    run_id: int
    sequence: int
    start_us: int
    end_us: int
    sent_us: int
    state: CameraState
    person_since_us: int = 0
    crowded: bool = False
    azimuth_deg: float | None = None
    aspect: float = 1.0
    grace_ms: int = DEFAULT_GRACE_MS
    dropped: int = 0
    tracks: list[Track] = field(default_factory=list)
    feature_version: int = 0
    checksum: int = 0
    appended_us: int = 0
    replayed: bool = False
    interrupted: bool = False

    def track(self, track_id: int | None = None) -> Track:
        """The track with this id, or by default the first: the camera's subject. An empty one if there is none."""
        for track in self.tracks:
            if track_id is None or track.id == track_id:
                return track
        return Track(track_id or 0, 0)

    @property
    def frame_count(self) -> int:
        """Of the camera's subject."""
        return self.track().frame_count


@dataclass(slots=True)
class Control:
    zone: str
    kind: Literal["model", "silence", "end"]
    model: str = ""
    appended_us: int = 0
    replayed: bool = False


Entry = Features | Control
"""What the features topic holds, and the engine reads."""


@dataclass(slots=True)
class Event:
    id: str
    phase: Phase
    zone: str
    action: str
    start_us: int
    end_us: int | None
    detected_us: int
    decided_us: int
    confidence: float
    cameras: list[str]
    model: str
    replayed: bool = False
    subject: int = 0
    areas: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Presence:
    id: str
    zone: str
    time_us: int
    change: Change
    subject: int | None
    in_view: bool
    posture: Posture | None
    on_floor: bool
    areas: list[str]
    people: int
    can_see: bool
    crowded: bool
    replayed: bool = False


@dataclass(slots=True)
class SubjectStatus:
    subject: int
    in_view: bool
    posture: Posture | None
    on_floor: bool
    areas: list[str]
    cameras: list[str]
    motion: float
    action: str | None
    event_id: str | None
    lasted_s: float
    tracks: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class CameraStatus:
    name: str
    state: str
    azimuth_deg: float | None
    clock_offset_s: float
    backlog_s: float
    late: int
    dropped: int
    azimuth_estimated: bool = False


@dataclass(slots=True)
class Status:
    zone: str
    time_us: int
    silent: bool
    present: bool
    crowded: bool
    motion: float
    action: str | None
    scores: dict[str, float]
    facing_deg: float | None
    model: str
    cameras: list[CameraStatus]
    replayed: bool = False
    event_id: str | None = None
    lasted_s: float = 0.0
    can_see: bool = True
    subjects: list[SubjectStatus] = field(default_factory=list)


@dataclass(slots=True)
class DeadLetter:
    reason: str
    partition: int
    offset: int
    key: bytes
    value: bytes
    size: int


@dataclass(slots=True)
class CheckpointPart:
    slot: int
    index: int
    count: int
    checksum: int
    data: bytes
