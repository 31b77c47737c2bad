"""One zone's state, and the records that its decisions and changes become."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from models.camera_clock import SEEING
from models.join import Join
from models.method import Decision, Recognizer, Window, restore_state
from models.state import SavedFormat, Tree, fields_of, from_fields
from models.subjects.people import People
from models.subjects.subject import Subject
from schemas.records import SECOND_US, Change, Event, Features, Presence

OUTAGE_US = 30 * SECOND_US  # a running worker has reported a silent zone by then
RECENT_WINDOWS = 4  # enough for two frames of the slowest camera

_CAMERA_OF_FORMAT_1 = (
    *("state", "azimuth_deg", "dropped", "grace_ms", "last_run_id", "last_sequence", "heard_us", "clock_offset_us"),
    *("backlog_us", "doubted_since_us", "wrong_clock", "late", "head_us", "run_id", "run_since_us", "covered_us"),
    *("person_since_us", "running"),
)


def _name_fields(tree: Tree, join: Tree, open_event: Tree | None) -> Tree:
    """Format 1 had one subject, who becomes number 1."""
    cameras = {name: dict(zip(_CAMERA_OF_FORMAT_1, values, strict=True)) for name, values in join["cameras"].items()}
    state, until_us, seen_by = (tree.pop(name) for name in ("subject", "seen_until_us", "seen_by"))
    if state is not None:
        subject = {"number": 1, "since_us": until_us, "missed_since_us": until_us, "unnumbered": True}
        tree["people"] = {"subjects": {1: subject | {"until_us": until_us}}, "last_number": 1}
        actor = {"subject": 1, "state": state, "until_us": until_us, "scene": [seen_by, [], ""]}
        tree["actors"] = {1: actor | {"open_event": open_event and open_event | {"subject": 1}}}
    return tree | {"join": join | {"cameras": cameras}}


_FORMAT = SavedFormat("a saved zone", [_name_fields])

Step = tuple[Window, dict[int, Window]]
"""A joined window, and each subject's own."""


class Scene(NamedTuple):
    """What an event says of the window that decided it."""

    cameras: list[str]
    areas: list[str]
    track: str  # tells apart two people who act at once. Unlike their numbers, it is the same in any replay

    @classmethod
    def of(cls, window: Window, areas: list[str]) -> Self:
        first = window.views[0]
        track = f"\0{first.camera}\0{number}" if (number := first.track().id) else ""  # 0.1's ids stay as they were
        return cls([view.camera for view in window.views], areas, track)


@dataclass(slots=True, eq=False)
class Actor:
    """A subject whose actions are being recognised, which is for as long as they are in view."""

    subject: int
    state: Any  # the recogniser's
    until_us: int = 0
    scene: Scene = field(default_factory=lambda: Scene([], [], ""))  # of the last window
    open_event: Event | None = None
    recent: deque[Window] = field(default_factory=lambda: deque(maxlen=RECENT_WINDOWS))  # for the status; not saved


@dataclass(slots=True, eq=False)
class Zone:
    name: str
    model: str
    replayed: bool = False
    replay_id: str = ""  # part of every id, so that readers do not take a second replay for repeats of the first
    silent: bool = False
    can_see: bool = True
    join: Join = field(default_factory=Join)
    people: People = field(default_factory=People)
    actors: dict[int, Actor] = field(default_factory=dict)
    interrupted_until_us: int = 0  # lost data has hidden people until then
    changes: list[Presence] = field(default_factory=list)  # the caller empties it
    changed_us: int = 0  # the time of the latest change
    changes_then: int = 0  # how many have had that time

    @property
    def time_us(self) -> int:
        return self.join.clock_us or self.join.appended_us

    def add(self, record: Features) -> Iterator[Step]:
        """The windows that a record completes. Read them all: the zone changes as they come."""
        join, people = self.join, self.people
        if self.can_see and 0 < join.frontier_us < min(record.start_us, record.appended_us) - OUTAGE_US:
            yield from self.stop(for_good=False)  # as after a power cut, when no worker ran to report the silence
        clock_us = join.clock_us
        if was_blind := not self.can_see or join.is_blind(record.camera, record.appended_us):
            # The time until it sees again is no sign that anybody has gone.
            until_us = min(record.start_us, record.appended_us)
            people.wait_for(lambda name: name == record.camera or not self.can_see or join.is_blind(name), until_us)
        self.silent, windows = False, join.add(record)
        if was_blind or record.state not in SEEING:
            self._check_sight(windows[0].start_us if windows else self.time_us)
        if windows:
            known = len(people.views)
            yield from self.follow(windows)
            if len(people.views) > known:  # and not before: what it has learnt of the room outlasts a long outage
                people.keep_cameras(join.cameras)
        if join.clock_us == clock_us:
            if join.unusable_since_us and join.unusable:
                yield from self.follow(join.flush())
        elif people.subjects:
            people.wait_for(join.is_blind, self.time_us)
            people.pass_time(self.time_us, self._report)

    def stop(self, for_good: bool) -> Iterator[Step]:
        """No camera is reporting."""
        yield from self.follow(self.join.flush())
        self.silent = True
        self._check_sight(self.time_us)
        if for_good:
            self.people.end(self.time_us, self._report)

    def follow(self, windows: Iterable[Window]) -> Iterator[Step]:
        for window in windows:
            yield window, self.people.add(window, self._report)

    def _check_sight(self, now_us: int) -> None:
        can_see = not self.silent and not all(map(self.join.is_blind, self.join.cameras))
        if can_see != self.can_see:
            self.can_see = can_see
            self._report(now_us, "sight", None)

    def event(self, actor: Actor, decision: Decision, scene: Scene) -> Event:
        action, start_us, end_us, decided_us, confidence = decision
        confidence = round(float(confidence), 3)
        if end_us is not None and actor.open_event:
            started, actor.open_event = actor.open_event, None
            return replace(started, phase="ended", end_us=int(end_us), decided_us=decided_us, confidence=confidence)
        actor.open_event = Event(
            id=self._id(f"{self.name}\0{action}\0{start_us}\0{decided_us}\0{self.model}\0{self.replayed}{scene.track}"),
            phase="started",
            zone=self.name,
            action=action,
            start_us=int(start_us),
            end_us=None,
            detected_us=decided_us,
            decided_us=decided_us,
            confidence=confidence,
            cameras=scene.cameras,
            model=self.model,
            replayed=self.replayed,
            subject=actor.subject,
            areas=scene.areas,
        )
        return actor.open_event

    def _report(self, time_us: int, change: Change, subject: Subject | None) -> None:
        self.changes_then = 0 if time_us > self.changed_us else self.changes_then + 1
        self.changed_us = time_us = max(time_us, self.changed_us)
        number = subject.number if subject else None
        presence = Presence(
            id=self._id(f"{self.name}\0{time_us}\0{self.changes_then}\0{change}\0{number}\0{self.replayed}"),
            zone=self.name,
            time_us=time_us,
            change=change,
            subject=number,
            in_view=bool(subject and not subject.hidden),
            posture=subject.posture if subject else None,
            on_floor=bool(subject and subject.on_floor),
            areas=subject.areas if subject else [],
            people=sum(bool(each.until_us) for each in self.people.subjects.values()),
            can_see=self.can_see,
            crowded=self.people.crowded,
            replayed=self.replayed,
        )
        self.changes.append(presence)

    def _id(self, content: str) -> str:
        return hashlib.sha256((content + self.replay_id).encode()).hexdigest()[:24]

    def save(self) -> bytes:
        actors = {number: fields_of(actor) for number, actor in self.actors.items()}
        for actor in actors.values():
            del actor["recent"]
        return _FORMAT.pack(fields_of(self) | {"join": self.join.save(), "actors": actors})

    @classmethod
    def restore(cls, data: bytes, recognizer_of: Callable[[str], Recognizer]) -> Self:
        """`recognizer_of` takes a model's id."""
        tree = _FORMAT.unpack(data)
        join = Join.restore(tree.pop("join"))
        zone = from_fields(cls, tree)
        zone.join = join
        for actor in zone.actors.values():
            actor.state = restore_state(recognizer_of(zone.model), actor.state)
        return zone


def model_of_saved_zone(data: bytes) -> str:
    """The id of the model that restoring this zone needs."""
    return _FORMAT.unpack(data)["model"]
