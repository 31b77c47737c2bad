"""What happened in each zone on each day, from its changes of presence and its events. It has no clock and no I/O."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from schemas.errors import UserError
from schemas.records import SECOND_US, Event, Posture, Presence
from streams.alerts.hours import Hours, is_within

NIGHT = "22:00-06:00"
MAX_DAYS = 400
WALKING = ("walk", "jog", "run")
LAIN_US = 60 * SECOND_US  # somebody who has lain for less was not in bed
SAME_FALL_US = 5 * SECOND_US  # a model switch or a camera's restart can cut one fall into two events
_GONE = ("left", "lost", "merged")

State = Literal["unknown", "blind", "empty", "on_floor", "walking", "standing", "sitting", "lying", "present"]
_Pose = tuple[Posture | None, bool, tuple[str, ...]]  # with whether it is on the floor, and the areas
_BY_URGENCY: tuple[State, ...] = ("on_floor", "walking", "standing", "sitting", "lying")


class Span(NamedTuple):
    start_us: int
    end_us: int
    state: State  # with several people, the first that applies to any of them
    people: int
    areas: tuple[str, ...]


class Moment(NamedTuple):
    time_us: int
    kind: Literal["fall", "up_at_night"]
    subject: int
    event: str | None = None


@dataclass(slots=True)
class DaySummary:
    """Each time is that for which it held of at least one person, and the cameras could see."""

    zone: str
    day: date
    start_us: int  # the part of the day that was asked for
    end_us: int
    present_s: float = 0
    walking_s: float = 0
    sitting_s: float = 0
    lying_s: float = 0
    on_floor_s: float = 0
    areas_s: dict[str, float] = field(default_factory=dict)
    up_at_night: int = 0
    falls: int = 0
    most_people: int = 0
    blind_s: float = 0
    unknown_s: float = 0  # before the zone's first record, and after its last
    timeline: list[Span] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        """Its totals, as `summary --json` prints them."""
        names = [each.name for each in fields(self) if each.name.endswith("_s") and each.name != "areas_s"]
        counts = {"up_at_night": self.up_at_night, "falls": self.falls, "most_people": self.most_people}
        return (
            {"zone": self.zone, "day": self.day.isoformat()}
            | {name: round(getattr(self, name), 2) for name in names}
            | counts
            | {"areas_s": {area: round(seconds, 2) for area, seconds in sorted(self.areas_s.items())}}
        )


class _Scene(NamedTuple):
    """What holds in a zone until its next change."""

    state: State
    people: int = 0
    doing: frozenset[str] = frozenset()
    areas: tuple[str, ...] = ()


def summarize(
    changes: Iterable[Presence],
    events: Iterable[Event],
    since_us: int,
    until_us: int,
    timezone: tzinfo | None,
    night: str = NIGHT,
    known_until_us: Mapping[str, int] | None = None,
    replayed: bool = False,
) -> list[DaySummary]:
    """By zone, and then by day. Records may be repeated, and those from before `since_us` give the state at the start.

    A zone is known until its last record, or until its time in `known_until_us`. No `timezone` means this machine's.
    """
    try:
        night_hours = Hours.parse(night)
    except ValueError as error:
        raise UserError(f"the night: {error}") from None
    days, known_until_us = list(_days(since_us, until_us, timezone)), known_until_us or {}
    changes_by_zone, events_by_zone = (
        defaultdict[str, dict[str, Presence]](dict),
        defaultdict[str, dict[str, Event]](dict),
    )
    for change in changes:
        if change.replayed == replayed:
            changes_by_zone[change.zone].setdefault(change.id, change)
    for event in events:
        if event.replayed == replayed and (event.end_us is not None or event.id not in events_by_zone[event.zone]):
            events_by_zone[event.zone][event.id] = event
    summaries = []
    for zone in sorted({*changes_by_zone, *events_by_zone, *known_until_us}):
        own_changes = sorted(changes_by_zone[zone].values(), key=lambda each: each.time_us)
        own_events = sorted(events_by_zone[zone].values(), key=lambda each: each.start_us)
        last_us = [known_until_us.get(zone, 0), *(each.time_us for each in own_changes[-1:])]
        last_us += [each.end_us or each.decided_us for each in own_events]
        rising = (each for each in _times_up(own_changes) if is_within([night_hours], timezone, each.time_us))
        zone_days = [DaySummary(zone, *day) for day in days]
        _add_scenes(zone_days, _scenes(own_changes, own_events, max(last_us)))
        _add_moments(zone_days, [*_falls(own_events), *rising])
        summaries += zone_days
    return summaries


def _days(since_us: int, until_us: int, timezone: tzinfo | None) -> Iterator[tuple[date, int, int]]:
    if until_us - since_us > MAX_DAYS * 86_400 * SECOND_US:
        raise UserError(f"a summary can cover at most {MAX_DAYS} days")
    while since_us < until_us:
        day = datetime.fromtimestamp(since_us // SECOND_US, timezone).date()
        end_us = min(until_us, midnight_us(day + timedelta(days=1), timezone))
        yield day, since_us, end_us
        since_us = end_us


def midnight_us(day: date, timezone: tzinfo | None) -> int:
    return round(datetime.combine(day, time(), timezone).timestamp()) * SECOND_US


def _scenes(changes: list[Presence], events: list[Event], known_until_us: int) -> Iterator[tuple[int, _Scene]]:
    """Each scene with the time at which it begins."""
    walks = [each for each in events if each.action.casefold() in WALKING]
    steps: list[tuple[int, Presence | Event, bool]] = [(each.time_us, each, True) for each in changes]
    steps += [(each.start_us, each, True) for each in walks]
    steps += [(each.end_us, each, False) for each in walks if each.end_us is not None]
    subjects: dict[int, _Pose] = {}
    walking: dict[int, str] = {}  # the event, by subject
    latest: Presence | None = None
    yield 0, _Scene("unknown")
    for time_us, record, begins in sorted(steps, key=lambda step: step[0]):
        if isinstance(record, Presence):
            latest = record
            if record.people <= (record.change == "arrived"):  # the records of the others' going may be lost
                subjects.clear()
            if record.subject is not None:
                subjects[record.subject] = record.posture, record.on_floor, tuple(record.areas)
                if record.change in _GONE:
                    del subjects[record.subject]
                if record.change in _GONE or (record.posture in ("sitting", "lying") and record.change == "posture"):
                    walking.pop(record.subject, None)  # its end may be lost
            if not record.people:
                walking.clear()
        elif begins:
            walking[record.subject] = record.id
        elif walking.get(record.subject) == record.id:
            del walking[record.subject]
        if latest:
            yield time_us, _scene_of(latest.can_see, latest.people, tuple(subjects.values()), bool(walking))
    yield known_until_us, _Scene("unknown")


@lru_cache(maxsize=4096)
def _scene_of(can_see: bool, people: int, poses: tuple[_Pose, ...], walking: bool) -> _Scene:
    if not can_see or not people:
        return _Scene("empty" if can_see else "blind")
    doing, areas = {"walking" * walking}, set[str]()
    for posture, on_floor, own_areas in poses:
        doing |= {posture or "", "on_floor" * on_floor}
        areas.update(own_areas)
    state: State = next((each for each in _BY_URGENCY if each in doing), "present")
    return _Scene(state, people, frozenset(doing), tuple(sorted(areas)))


def _add_scenes(days: list[DaySummary], scenes: Iterator[tuple[int, _Scene]]) -> None:
    start_us, scene = next(scenes)
    following = next(scenes, None)
    for day in days:
        lengths_us, timeline = defaultdict[_Scene, int](int), day.timeline
        while True:
            end_us = following[0] if following else day.end_us
            first_us, last_us = max(start_us, day.start_us), min(end_us, day.end_us)
            if last_us > first_us:
                lengths_us[scene] += last_us - first_us
                state, people, _, areas = scene
                if timeline and timeline[-1][2:] == (state, people, areas):
                    first_us = timeline.pop().start_us
                timeline.append(Span(first_us, last_us, state, people, areas))
            if not following or end_us >= day.end_us:
                break
            (start_us, scene), following = following, next(scenes, None)
        _add_totals(day, lengths_us)


def _add_totals(day: DaySummary, lengths_us: Mapping[_Scene, int]) -> None:
    def total_s(applies: Callable[[_Scene], object]) -> float:
        return sum(length_us for scene, length_us in lengths_us.items() if applies(scene)) / SECOND_US

    day.present_s = total_s(lambda scene: scene.people)
    day.walking_s = total_s(lambda scene: "walking" in scene.doing)
    day.sitting_s = total_s(lambda scene: "sitting" in scene.doing)
    day.lying_s = total_s(lambda scene: "lying" in scene.doing)
    day.on_floor_s = total_s(lambda scene: "on_floor" in scene.doing)
    day.blind_s = total_s(lambda scene: scene.state == "blind")
    day.unknown_s = total_s(lambda scene: scene.state == "unknown")
    day.most_people = max((scene.people for scene in lengths_us), default=0)
    areas_us = Counter[str]()
    for scene, length_us in lengths_us.items():
        areas_us.update(dict.fromkeys(scene.areas, length_us))
    day.areas_s = {area: length_us / SECOND_US for area, length_us in areas_us.items()}


def _add_moments(days: list[DaySummary], moments: list[Moment]) -> None:
    for moment in sorted(moments, key=lambda each: each.time_us):
        if days and days[0].start_us <= moment.time_us < days[-1].end_us:
            day = days[bisect_right(days, moment.time_us, key=lambda each: each.start_us) - 1]
            day.moments.append(moment)
            day.falls += moment.kind == "fall"
            day.up_at_night += moment.kind == "up_at_night"


def _falls(events: list[Event]) -> Iterator[Moment]:
    ended_us: dict[int, int] = {}
    for event in events:
        if event.action.casefold() == "fall":
            if event.subject not in ended_us or event.start_us - ended_us[event.subject] > SAME_FALL_US:
                yield Moment(event.start_us, "fall", event.subject, event.id)
            ended_us[event.subject] = event.end_us or event.start_us


def _times_up(changes: list[Presence]) -> Iterator[Moment]:
    """Each time that somebody stands up after lying. They may sit on the edge of the bed in between."""
    lying_since_us: dict[int, int] = {}
    rested: set[int] = set()
    lost_asleep = False  # under a quilt, for instance. They get a new number when they stir
    for change in changes:
        if (subject := change.subject) is None:
            continue
        if change.change == "arrived" and change.posture != "standing" and lost_asleep:
            lost_asleep = False
            rested.add(subject)
        if change.time_us - lying_since_us.get(subject, change.time_us) >= LAIN_US:
            rested.add(subject)
        if change.posture == "lying" and change.change not in _GONE:
            lying_since_us.setdefault(subject, change.time_us)
        else:
            lying_since_us.pop(subject, None)
        if subject in rested and (change.posture == "standing" or change.change in _GONE):
            rested.remove(subject)
            if change.change in _GONE:
                lost_asleep |= change.change == "lost"
            else:
                yield Moment(change.time_us, "up_at_night", subject)
