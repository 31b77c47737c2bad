"""Packs one camera's sightings into feature records."""

import secrets
from dataclasses import dataclass, field

import numpy as np

from models.features import FEATURE_VERSION, new_memory, record_features
from producers.sighting import Sighting
from schemas.codec import MAX_FRAMES, checksum
from schemas.frames import Frames, as_stored
from schemas.records import DEFAULT_GRACE_MS, SECOND_US, WINDOW_US, CameraState, Features

HEARTBEAT_US = SECOND_US


@dataclass
class Packer:
    """Feed it sightings in time order. Records come out as if sent and appended the moment that they end."""

    zone: str
    camera: str
    azimuth_deg: float | None = None
    grace_ms: int = DEFAULT_GRACE_MS
    aspect: float = 4 / 3
    dropped: int = 0
    run_id: int = field(default_factory=lambda: secrets.randbits(48))

    def __post_init__(self) -> None:
        self._sequence = 0
        self._window_us: int | None = None
        self._sent_until_us = 0
        self._sent_state: CameraState | None = None
        self._state: CameraState = "empty"
        self._crowded = False
        self._seen: list[tuple[int, tuple[float, ...], np.ndarray, np.ndarray]] = []
        self._person_since_us = 0
        self._memory = new_memory()

    def add(self, time_us: int, sighting: Sighting) -> list[Features]:
        window_us = time_us - time_us % WINDOW_US
        records = []
        if self._window_us is None:
            self._window_us = self._sent_until_us = window_us
        elif window_us > self._window_us:
            records = self._close_window(self._window_us, window_us)
            self._window_us = window_us
        self._state = sighting.state
        self._crowded |= sighting.crowded
        if (seen := sighting.silhouette) and time_us >= self._window_us and len(self._seen) < MAX_FRAMES:
            self._seen.append((time_us, seen.box, seen.mask, seen.motion))
        return records

    def close(self) -> list[Features]:
        """The rest, and a last record that says the run has ended."""
        if self._window_us is None:
            return []
        records = self._close_window(self._window_us, None)
        self._window_us = None
        return [*records, self._record(self._sent_until_us, self._sent_until_us + WINDOW_US, "ended")]

    def _close_window(self, start_us: int, next_us: int | None) -> list[Features]:
        end_us = start_us + WINDOW_US
        state: CameraState = "person" if self._seen else self._state
        gap_us = None if next_us is None else next_us - end_us
        records = []
        if self._seen:
            if self._sent_until_us < start_us and self._sent_state:
                records.append(self._record(self._sent_until_us, start_us, self._sent_state))
            records.append(self._person_record(start_us))
            if gap_us == WINDOW_US:  # a slow camera missed one window; the person is still there
                records.append(self._person_record(end_us))
        elif gap_us != 0 or state != self._sent_state or end_us % HEARTBEAT_US == 0:
            records.append(self._record(self._sent_until_us, end_us, state))
        if next_us is not None and gap_us and self._sent_until_us < next_us:
            self._sent_until_us, self._sent_state = next_us, None
        self._crowded = False
        return records

    def _person_record(self, start_us: int) -> Features:
        if self._sent_state != "person":
            self._person_since_us, self._memory = start_us, new_memory()
        record = self._record(start_us, start_us + WINDOW_US, "person")
        record.person_since_us, record.frame_count = self._person_since_us, len(self._seen)
        frames = None
        if self._seen:
            times_us, boxes, masks, motion = map(np.array, zip(*self._seen, strict=True))
            frames = Frames(times_us, as_stored(boxes), masks, motion)
            record.frames, self._seen = frames.pack(start_us), []
        record.feature_version, record.features = FEATURE_VERSION, record_features(record, self._memory, frames)
        record.checksum = checksum(record.frames, record.features)
        return record

    def _record(self, start_us: int, end_us: int, state: CameraState) -> Features:
        self._sequence += 1
        self._sent_until_us, self._sent_state = end_us, state
        return Features(
            zone=self.zone,
            camera=self.camera,
            run_id=self.run_id,
            sequence=self._sequence - 1,
            start_us=start_us,
            end_us=end_us,
            sent_us=end_us,
            state=state,
            crowded=self._crowded,
            azimuth_deg=self.azimuth_deg,
            aspect=float(np.float32(self.aspect)),  # as it will read back
            grace_ms=self.grace_ms,
            dropped=self.dropped,
            appended_us=end_us,
        )
