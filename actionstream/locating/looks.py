"""Feature records as looks: what one camera sees at one moment."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actionstream.locating.outlines import outlines_of
from actionstream.locating.subjects import Who, with_subjects
from schemas.frames import Frames
from schemas.joints import JOINTS, Joints
from schemas.records import SECOND_US, CameraState, Entry, Features, Track

DIGITS = 4  # of a share: records hold 1/4096 of the picture's height


@dataclass(frozen=True, slots=True)
class Person:
    """Coordinates are shares of the upright picture's width and height, from its top left."""

    subject: int
    box: list[float]  # left, top, right, bottom
    outline: list[list[list[float]]]  # polygons of [x, y]; one inside another is a hole
    joints: dict[str, list[float]] | None = None  # x, y and visibility
    joints_time_s: float | None = None  # the finder does not give joints for every frame
    posture: str | None = None
    areas: tuple[str, ...] = ()
    on_floor: bool = False


@dataclass(frozen=True, slots=True)
class Look:
    zone: str
    camera: str
    time_s: float  # from the input's start
    state: CameraState  # `person`, `empty`, `abstaining` or `offline`; `ended` after a camera's last picture
    aspect: float  # the picture's width over its height
    people: tuple[Person, ...] = ()
    input: str = ""  # as it was given

    def as_dict(self) -> dict[str, Any]:
        people = [{name: getattr(person, name) for name in Person.__slots__} for person in self.people]
        return {name: getattr(self, name) for name in ("input", *Look.__slots__)} | {"people": people}


def looks_of(entries: Iterable[Entry], origin_us: int, input: str = "", outlines: bool = True) -> Iterator[Look]:
    """A look for each frame with somebody in it, for each change of state, and otherwise for each second.

    Each camera's looks are in time order. Without `outlines`, which take most of the time, each one is empty.
    """
    latest: dict[tuple[str, str], Look] = {}
    for record, subjects in with_subjects(entries):
        camera = record.zone, record.camera
        for look in _unpack(record, subjects, latest.get(camera), origin_us, input, outlines):
            latest[camera] = look
            yield look


def _unpack(
    record: Features, subjects: dict[int, Who], before: Look | None, origin_us: int, input: str, outlines: bool
) -> Iterator[Look]:
    def look(time_us: int, people: Iterable[Person] = ()) -> Look:
        time_s = (time_us - origin_us) / SECOND_US
        return Look(
            record.zone, record.camera, time_s, record.state, round(record.aspect, DIGITS), tuple(people), input
        )

    if record.state != "person":
        seconds_us = range(record.start_us + -record.start_us % SECOND_US, record.end_us, SECOND_US)
        changed = not before or before.state != record.state
        yield from map(look, sorted({*seconds_us, *[record.start_us] * changed}))
        return
    earlier = {person.subject: person for person in before.people} if before else {}
    tracks = [
        _TrackFrames(record, track, who, earlier.get(who.subject), origin_us, outlines)
        for track in record.tracks
        if (who := subjects.get(track.id))
    ]
    # A slow camera sends records with no frame, in which everybody stays as they were.
    for time_us in sorted({time_us for track in tracks for time_us in track.times_us}) or [record.start_us]:
        yield look(time_us, filter(None, (track.at(time_us) for track in tracks)))


class _TrackFrames:
    """One track of one record."""

    def __init__(
        self, record: Features, track: Track, who: Who, earlier: Person | None, origin_us: int, outlines: bool
    ) -> None:
        self._who, self._earlier, self._origin_us = who, earlier, origin_us
        frames, self._joints = Frames.of([record], track.id), Joints.of([record], track.id)
        self._picture = np.array([record.aspect, 1])  # its size, in the record's unit
        self.times_us: list[int] = frames.times_us.tolist()
        corners, sizes = (frames.boxes.reshape(-1, 2, 2) / self._picture).swapaxes(0, 1)
        self._boxes = _shares(np.hstack([corners, corners + sizes]))
        traced = outlines_of(frames.masks) if outlines else [[] for _ in corners]
        self._outlines = [
            [_shares(corner + polygon * size) for polygon in polygons]
            for corner, size, polygons in zip(corners, sizes, traced, strict=True)
        ]

    def at(self, time_us: int) -> Person | None:
        """With the nearest frame, and the nearest joints of this record or else the last ones before it."""
        if not self.times_us:
            return self._earlier and replace(self._earlier, **self._who._asdict())
        frame = min(range(len(self.times_us)), key=lambda each: abs(self.times_us[each] - time_us))
        joints, time_s = (self._earlier.joints, self._earlier.joints_time_s) if self._earlier else (None, None)
        if len(self._joints):
            n = np.abs(self._joints.times_us - time_us).argmin()
            points = (self._joints.values[n][:, [0, 1, 3]] / [*self._picture, 1]).round(DIGITS).tolist()
            time_s = (int(self._joints.times_us[n]) - self._origin_us) / SECOND_US
            joints = dict(zip(JOINTS, points, strict=True))
        subject, posture, on_floor, areas = self._who
        return Person(subject, self._boxes[frame], self._outlines[frame], joints, time_s, posture, areas, on_floor)


def _shares(values: np.ndarray) -> Any:
    return values.clip(0, 1).round(DIGITS).tolist()
