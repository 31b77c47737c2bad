"""Applies the rules to one zone.

Changes of presence say exactly what happened and when, and status says that time has passed. A status also holds the
whole state, so it stands in for changes that were never read: those before the first start, or those that are lost.
"""

import math
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

from models.camera_clock import SEEING
from schemas.codec import MAX_TRACKS
from schemas.records import SECOND_US, Event, Presence, Status
from streams.alerts.memory import RuleMemory, ZoneMemory
from streams.alerts.names import matches
from streams.alerts.room import Move, Room, Snapshot
from streams.alerts.rules import Rules, micros
from streams.alerts.triggers import TRIGGERS
from streams.alerts.triggers.base import Ending, Outcomes, Trigger
from streams.alerts.triggers.outages import WORKING, OfflineTrigger
from streams.alerts.triggers.states import StateTrigger

MAX_REPEAT_US = 900 * SECOND_US  # a status older than this is no repeat: the zone's clock was put back
MAX_CAMERAS = 256
MAX_OPEN_EVENTS = 4 * MAX_TRACKS  # more than a zone has, unless the broker has lost their ends
MAX_WAITING = 10_000
AWAIT_CHANGES_S = 2.0  # the topics are read apart, so a status may come before the changes that led to it
STATUS_LAG_US = 3 * SECOND_US  # or after a later change: the zone's clock runs ahead of its windows
UNHEARD_S = 10.0  # after this long without news, nobody knows what the zone's cameras see
UNWATCHED_S = 60.0
_OUTAGES = ("offline", "blind")


@dataclass(slots=True)
class _Waiting:
    """Statuses that say the same, and differ from the room."""

    snapshot: Snapshot
    since_us: int
    until_us: int
    noticed_s: float = math.inf


class ZoneEvaluator:
    """Times that end in `_s` are on the caller's monotonic clock. `cameras` are the site's, if it is known."""

    def __init__(
        self, rules: Rules, memory: ZoneMemory, outcomes: Outcomes, cameras: Collection[str] | None = None
    ) -> None:
        self.memory, self._outcomes = memory, outcomes
        self.changes = 0  # of the room
        self._waiting: deque[_Waiting] = deque(maxlen=MAX_WAITING)
        self._working_s: float | None = None  # the first tick since it last had a working camera
        self._heard_s: float | None = None  # and since its clock last moved
        self.configure(rules, cameras)

    def configure(self, rules: Rules, cameras: Collection[str] | None) -> None:
        """A rule keeps its memory for as long as it keeps its name and its kind."""
        memory, self._is_watched = self.memory, cameras is None or bool(cameras)
        has_outages = self._is_watched and not memory.replayed  # every replay ends
        applying = {
            f"{rule.kind} {name}": (name, rule)
            for name, rule in rules.rules.items()
            if matches(rule.zones, memory.zone) and (has_outages or rule.kind not in _OUTAGES)
        }
        reason = "its rule was removed" if self._is_watched else "the zone is no longer watched"
        for key in memory.rules.keys() - applying.keys():
            alerts = (each.alert for each in memory.rules[key].spells.values() if each.alert)
            self._outcomes.ended += [Ending(alert, memory.room.clock_us, reason) for alert in alerts]
        memory.rules = {key: memory.rules.get(key) or RuleMemory() for key in applying}
        self._triggers: list[Trigger] = [
            TRIGGERS[rule.kind](rules, name, rule, memory, memory.rules[key], self._outcomes)
            for key, (name, rule) in applying.items()
        ]
        self._states = [each for each in self._triggers if isinstance(each, StateTrigger)]
        self._offline = [each for each in self._triggers if isinstance(each, OfflineTrigger)]
        self._of_status = [each for each in self._triggers if type(each).on_status is not Trigger.on_status]
        for trigger in self._offline:
            trigger.site_cameras = cameras
        if memory.room.clock_us:
            self._tell(memory.room.clock_us, [])

    def on_event(self, event: Event) -> None:
        memory = self.memory
        others = [each for each in memory.open_events.values() if event.id != each.id]
        open_events = [*others, event] if event.end_us is None else others
        memory.open_events = {each.subject: each for each in open_events[-MAX_OPEN_EVENTS:]}
        for trigger in self._triggers:
            trigger.on_event(event)

    def on_presence(self, change: Presence, sent_us: int) -> None:
        room = self.memory.room
        if change.replayed and (change.time_us < room.changed_us or not room.replay):  # the next replay
            room = self._begin_again(Room(replay=change.id)) if room.replay else room
            room.replay = change.id
        if change.time_us < max(room.changed_us, room.adopted_us):
            return
        self._hear(change.time_us, sent_us)
        self._advance(change.time_us)
        self._tell(change.time_us, room.apply(change))
        self._advance(change.time_us)
        self._use_waiting()

    def on_status(self, status: Status, sent_us: int, with_presence: bool) -> None:
        memory, now_us = self.memory, status.time_us
        if now_us <= memory.status_us - MAX_REPEAT_US and not memory.replayed:
            self._begin_again(Room())
            memory.status_us = 0
        if now_us >= memory.status_us or memory.replayed:
            self._hear(now_us, sent_us)
            memory.status_us, snapshot = now_us, Snapshot.of(status)
            if self._waiting and self._waiting[-1].snapshot == snapshot:
                self._waiting[-1].until_us = now_us
            else:
                self._waiting.append(_Waiting(snapshot, now_us, now_us))
            self._use_waiting(lambda _: not with_presence)
        if not status.silent and any(camera.state in WORKING for camera in status.cameras):
            self._on_working(status)

    def _on_working(self, status: Status) -> None:
        memory, now_us, self._working_s = self.memory, status.time_us, None
        if memory.reported_us is not None and -MAX_REPEAT_US < now_us - memory.reported_us < 0:
            return
        if names := [camera.name for camera in status.cameras if camera.name not in memory.cameras]:
            memory.cameras = (memory.cameras + names)[-MAX_CAMERAS:]
        for trigger in self._of_status:
            trigger.on_status(status)
        memory.reported_us = now_us
        if any(camera.state in SEEING for camera in status.cameras):
            memory.seen_us = now_us

    def tick(self, now_us: int, steady_s: float) -> None:
        memory, room = self.memory, self.memory.room
        if self._waiting:
            for waiting in self._waiting:
                waiting.noticed_s = min(waiting.noticed_s, steady_s)
            self._use_waiting(lambda waiting: steady_s - waiting.noticed_s >= AWAIT_CHANGES_S)
        self._working_s = steady_s if self._working_s is None else self._working_s
        self._heard_s = steady_s if self._heard_s is None else self._heard_s
        silent_us = micros(steady_s - self._working_s)
        for trigger in self._offline:
            trigger.on_silence(memory.reported_us or now_us - silent_us, now_us, silent_us)
        if (unheard_s := steady_s - self._heard_s) < UNHEARD_S or memory.replayed:
            return
        # The zone's clock has stopped, so this machine's stands in for it, over a restart of this process too.
        since_heard_us = max(now_us - room.heard_us if room.heard_us else 0, micros(unheard_s))
        zone_us = room.clock_us + since_heard_us if room.clock_us else now_us
        if not room.unheard:
            room.unheard = True
            self._tell(zone_us - micros(unheard_s), [])
        for each in self._states:
            if self._is_watched:
                each.advance(zone_us)
            elif unheard_s > UNWATCHED_S:
                each.end_all(zone_us, None)

    def forget_clocks(self) -> None:
        self.memory.reported_us = None
        for trigger in self._offline:
            trigger.memory.spells = {key: each for key, each in trigger.memory.spells.items() if each.alerted}

    def end_all(self, reason: str | None) -> None:
        for trigger in self._triggers:
            trigger.end_all(self.memory.room.clock_us, reason)

    def _begin_again(self, room: Room) -> Room:
        """The zone's clock has gone back, so no time that is remembered can be compared with it."""
        for trigger in self._states:
            trigger.end_all(self.memory.room.clock_us, None)
            trigger.memory.alerted_us, trigger.memory.replaced, trigger.memory.occupied_us = {}, [], None
        self._waiting.clear()
        self.memory.room = room
        return room

    def _hear(self, time_us: int, sent_us: int) -> None:
        room = self.memory.room
        if time_us > max(room.clock_us, self.memory.status_us):
            room.heard_us, self._heard_s = sent_us, None
            if room.unheard:
                room.unheard, room.sight_us = False, time_us
                self._tell(time_us, [])

    def _use_waiting(self, believe: Callable[[_Waiting], bool] = lambda _: False) -> None:
        """Lets time pass for the statuses that agree with the room, up to one that differs and is not believed yet."""
        room, waiting = self.memory.room, self._waiting
        while waiting:
            first, is_believed = waiting[0], believe(waiting[0])
            is_stale = first.until_us < room.adopted_us or 0 < room.changed_us >= first.until_us - STATUS_LAG_US
            if room.clock_us and room.agrees_with(first.snapshot, exactly=is_believed and not is_stale):
                self._advance(first.until_us)
            elif not is_stale:
                if not is_believed:
                    return
                self._adopt(first)
            waiting.popleft()

    def _adopt(self, waiting: _Waiting) -> None:
        room = self.memory.room
        is_first, since_us = not room.clock_us, max(waiting.since_us, room.clock_us)
        self._advance(since_us)
        self._tell(since_us, room.adopt(waiting.snapshot, since_us, is_first))
        self._advance(waiting.until_us)

    def _tell(self, now_us: int, moves: list[Move]) -> None:
        self.changes += 1
        for trigger in self._triggers:
            trigger.on_change(now_us, moves)

    def _advance(self, now_us: int) -> None:
        room = self.memory.room
        room.clock_us = max(room.clock_us, now_us)
        for trigger in self._states:
            trigger.advance(now_us)
