"""Records in, events out. It has no clock and no I/O, and the size of batches never changes the result."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from models.assignments import Assignments
from models.method import Recognizer, Window
from models.registry import load_recognizer
from models.status import status_of
from models.zone import Actor, Scene, Step, Zone
from schemas.codec import MAX_GRACE_MS
from schemas.model_file import Model
from schemas.records import ALL_ZONES, SECOND_US, Control, Entry, Event, Features, Presence, Status

SUBJECT_GONE_US = SECOND_US  # out of view for this long, their action ends
BATCH_RECORDS = 512  # enough to spread NumPy's overhead, few enough to stay in the cache

_load = lru_cache(maxsize=8)(load_recognizer)  # a worker runs many engines on the same few models


class _Queued(NamedTuple):
    position: int  # of the entry that completed the window
    window: Window
    areas: list[str]


class Engine:
    """Runs `model` in every zone. Given `models`, which finds a model by id, it also follows model switches."""

    def __init__(self, model: Model, models: Callable[[str], Model] | None = None) -> None:
        self.zones: dict[str, Zone] = {}
        self.assigned = Assignments({ALL_ZONES: model.id})  # a zone's entry stays after the zone has ended
        self.final_statuses: list[Status] = []  # of replays that have ended; the caller empties it
        self.presence: list[Presence] = []  # the changes that came with the events which were returned last
        self.last_subjects: dict[str, int] = {}  # of live zones that have ended, so that no number is used again
        self._initial_model, self._models = model, models
        self._recognizers = {model.id: _load(model)}
        self._position = 0
        self._queued: dict[Actor, tuple[Zone, list[_Queued]]] = {}
        self._events: list[tuple[tuple[int, str, int], Event]] = []
        self._changes: list[Presence] = []

    def process(self, entries: Iterable[Entry]) -> list[Event]:
        self.feed(entries)
        return self.collect()

    def feed(self, entries: Iterable[Entry]) -> None:
        """The first half of `process`. Until `collect`, the zones must be neither saved nor read."""
        for entry in entries:
            self._position += 1
            if isinstance(entry, Features):
                self._add_record(entry)
            else:
                self._apply_control(entry)
            if self._position % BATCH_RECORDS == 0:
                recognize_together([self])

    def collect(self) -> list[Event]:
        recognize_together([self])
        events, self._events = self._events, []
        self.presence, self._changes = self._changes, []
        return [event for _, event in sorted(events, key=itemgetter(0))]

    def finish(self) -> list[Event]:
        """The input is over: use what is pending and end every open action."""
        for name in sorted(self.zones):
            self._position += 1
            zone = self.zones[name]
            self._queue(zone, zone.follow(zone.join.flush()))
            self._end_all(zone)
        return self.collect()

    def process_joined(self, name: str, windows: list[Window]) -> list[Event]:
        """Like `process`, for the next windows of one zone, which have been through the join already."""
        zone = self.zones.setdefault(name, Zone(name, self.assigned[ALL_ZONES]))
        self._queue(zone, zone.follow(windows))
        return self.collect()

    def status(self, name: str) -> Status:
        zone = self.zones[name]
        return status_of(zone, self._recognizer(zone.model) if zone.actors else None)

    def save_zone(self, name: str) -> bytes:
        return self.zones[name].save()

    def restore_zone(self, data: bytes) -> None:
        zone = Zone.restore(data, self._recognizer)
        self.zones[zone.name] = zone

    def _add_record(self, record: Features) -> None:
        zone = self.zones.get(record.zone)
        if zone is None:
            zone = self.zones[record.zone] = Zone(record.zone, self.assigned.model_of(record.zone), record.replayed)
            if record.zone in self.last_subjects:  # its last word was that it cannot see, so it must say when it can
                zone.people.last_number, zone.can_see = self.last_subjects.pop(record.zone), False
        join = zone.join
        clock_us = join.clock_us
        if record.interrupted and record.end_us <= (clock_us or 0) + MAX_GRACE_MS * 1000:  # else its clock is wrong
            zone.interrupted_until_us = max(zone.interrupted_until_us, record.end_us)
        self._queue(zone, zone.add(record))
        if not zone.actors:
            return
        if join.clock_us != clock_us:
            self._end_those_gone(zone, zone.time_us)
            if join.ended:
                self._end_all(zone)
        elif join.unusable_since_us and join.unusable:
            self._end_all(zone)

    def _apply_control(self, control: Control) -> None:
        zone = self.zones.get(control.zone)
        if control.kind == "model":
            self._switch(control)
        elif zone:
            if not zone.join.is_stopped_by(control):
                return
            self._queue(zone, zone.stop(for_good=control.kind == "end"))
            self._end_all(zone)
        if control.kind == "end" and control.zone != ALL_ZONES:
            if zone and zone.replayed:
                self.final_statuses.append(self.status(zone.name))
            elif zone:
                self.last_subjects[zone.name] = zone.people.last_number
            self.zones.pop(control.zone, None)
            if control.replayed:  # a live zone keeps its model for when it comes back
                self.assigned.pop(control.zone, None)
            if control.replayed and control.model:  # a replay begins by ending whatever had its name
                self.zones[control.zone] = Zone(control.zone, self.assigned[ALL_ZONES], True, replay_id=control.model)

    def _switch(self, control: Control) -> None:
        if self._models is None:
            return
        self.assigned.apply(control)
        for name in sorted(self.zones):
            zone = self.zones[name]
            if zone.model != (model := self.assigned.model_of(name)):
                self._end_all(zone)
                zone.model = model

    def _queue(self, zone: Zone, steps: Iterable[Step]) -> None:
        for window, own_windows in steps:
            if not any(view.interrupted for view in window.views):
                self._end_those_gone(zone, window.start_us)
            for number, own in own_windows.items():
                if not (actor := zone.actors.get(number)):
                    actor = zone.actors[number] = Actor(number, self._recognizer(zone.model).new_state())
                queued = self._queued.setdefault(actor, (zone, []))[1]
                queued.append(_Queued(self._position, own, zone.people.subjects[number].areas))
                actor.recent.append(own)
                actor.until_us = own.end_us
                if len(queued) * len(own.views) >= BATCH_RECORDS:  # a backlog can release many at once
                    _recognize([(self, actor)])
        if zone.changes:
            self._changes += zone.changes
            zone.changes.clear()

    def _end_those_gone(self, zone: Zone, now_us: int) -> None:
        for actor in list(zone.actors.values()):
            gone_us = max(actor.until_us, zone.interrupted_until_us) + SUBJECT_GONE_US
            if now_us >= gone_us:
                self._end(zone, actor, gone_us)

    def _end_all(self, zone: Zone) -> None:
        for actor in list(zone.actors.values()):
            self._end(zone, actor, actor.until_us)

    def _end(self, zone: Zone, actor: Actor, now_us: int) -> None:
        if actor in self._queued:
            _recognize([(self, actor)])
        for decision in self._recognizer(zone.model).finish(actor.state):
            event = zone.event(actor, decision._replace(decided_us=now_us), actor.scene)
            self._events.append(((self._position, zone.name, actor.subject), event))
        del zone.actors[actor.subject]

    def _recognizer(self, model: str) -> Recognizer:
        if model not in self._recognizers and self._models:
            in_use = {zone.model for zone in self.zones.values()}
            self._recognizers = {key: each for key, each in self._recognizers.items() if key in in_use}
            self._recognizers[model] = _load(
                self._initial_model if model == self._initial_model.id else self._models(model)
            )
        return self._recognizers[model]


def recognize_together(engines: Iterable[Engine]) -> None:
    """Between `feed` and `collect`. No result changes, but one large batch costs far less than several small ones."""
    _recognize((engine, actor) for engine in engines for actor in list(engine._queued))


def _recognize(actors: Iterable[tuple[Engine, Actor]]) -> None:
    by_model = defaultdict(list)
    for engine, actor in actors:
        zone, queued = engine._queued.pop(actor)
        by_model[zone.model].append((engine, zone, actor, queued))
    for model, group in by_model.items():
        jobs = [(actor.state, [each.window for each in queued]) for *_, actor, queued in group]
        results = group[0][0]._recognizer(model).advance(jobs)
        for (engine, zone, actor, queued), decisions in zip(group, results, strict=True):
            for decision in decisions:
                position, window, areas = next(each for each in queued if each.window.end_us >= decision.decided_us)
                event = zone.event(actor, decision, Scene.of(window, areas))
                engine._events.append(((position, zone.name, actor.subject), event))
            actor.scene = Scene.of(queued[-1].window, queued[-1].areas)
