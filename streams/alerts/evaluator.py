"""Applies rules to events, changes of presence and status. It has no clock and no I/O, and expects no repeats."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from schemas.codec import LAST_TIME_US
from schemas.records import SECOND_US, Event, Presence, Status
from streams.alerts.alert import AlertChange
from streams.alerts.memory import ZoneMemory
from streams.alerts.names import is_like
from streams.alerts.room import Room
from streams.alerts.rules import Rules, micros
from streams.alerts.triggers.base import Ending, Outcomes
from streams.alerts.zone_evaluator import ZoneEvaluator

BACKLOG_US = 3 * SECOND_US  # a live zone's status is never so far behind its events

ZoneKey = tuple[str, bool]
Site = Mapping[str, Collection[str]]
"""The cameras that should be running, by zone."""


def time_of(record: Event | Presence | Status) -> int:
    return record.decided_us if isinstance(record, Event) else record.time_us


def in_order(changes: Iterable[Presence], events: Iterable[Event]) -> Iterator[Presence | Event]:
    """Each zone's records by time, and each topic's in its own order."""
    zones = defaultdict[ZoneKey, tuple[list[Presence | Event], list[Presence | Event]]](lambda: ([], []))
    both: tuple[Iterable[Presence | Event], ...] = changes, events
    for topic, records in enumerate(both):
        for record in records:
            zones[record.zone, record.replayed][topic].append(record)
    for topics in zones.values():
        yield from heapq.merge(*topics, key=time_of)


class RuleEvaluator:
    def __init__(self, rules: Rules, include_replays: bool = False) -> None:
        self.rules, self.include_replays = rules, include_replays
        self.with_presence = True
        """False while changes of presence cannot be read, so that status need not wait for them."""
        self.changed: dict[ZoneKey, ZoneMemory] = {}
        """For the caller to save and clear."""
        self._site: Site | None = None
        self._zones: dict[ZoneKey, ZoneEvaluator] = {}
        self._outcomes = Outcomes()
        self._last_events: dict[ZoneKey, tuple[int, float]] = {}  # when each happened, and when it came

    def restore(self, memories: Iterable[ZoneMemory]) -> None:
        for memory in memories:
            self._add(memory)
        self._expect_zones()

    def configure(self, rules: Rules, site: Site | None) -> None:
        """With a `site`, no other zone or camera is missed, and each of its own is."""
        self.rules, self._site = rules, site
        for key, zone in self._zones.items():
            zone.configure(rules, self._cameras_of(zone.memory))
            self.changed[key] = zone.memory
        self._expect_zones()

    def take_alerts(self) -> list[AlertChange]:
        alerts, self._outcomes.raised = self._outcomes.raised, []
        return alerts

    def take_endings(self) -> list[Ending]:
        endings, self._outcomes.ended = self._outcomes.ended, []
        return endings

    def followed_alerts(self) -> set[str]:
        """The ids of those whose causes go on."""
        rules = (rule for zone in self._zones.values() for rule in zone.memory.rules.values())
        return {each.alert for rule in rules for each in rule.spells.values() if each.alert}

    def rooms(self) -> dict[str, Room]:
        """Of the live zones that are watched, and of which something is known."""
        memories = (zone.memory for zone in self._zones.values() if zone.memory.room.clock_us)
        return {each.zone: each.room for each in memories if not each.replayed and self._cameras_of(each) != ()}

    @property
    def room_changes(self) -> int:
        """It rises whenever `rooms` may give something else."""
        return sum(zone.changes for zone in self._zones.values())

    def accepts(self, record: Event | Presence | Status) -> bool:
        """Not replays, unless asked for, and not impossible times, which would crash the process at every start."""
        times = (
            (record.start_us, record.end_us or 0, record.decided_us) if type(record) is Event else (time_of(record),)
        )
        return (self.include_replays or not record.replayed) and min(times) >= 0 and max(times) < LAST_TIME_US

    def is_backlog(self, events: Iterable[Event], steady_s: float) -> bool:
        """Whether any of these comes much sooner after its zone's last news than it happened."""
        is_backlog = False
        for event in events:
            key, now_us = (event.zone, event.replayed), event.decided_us
            known_us = self._zones[key].memory.room.clock_us if key in self._zones else 0
            last_us, last_s = self._last_events.get(key, (0, steady_s))
            known_us = max(known_us, last_us + micros(steady_s - last_s))
            is_backlog |= 0 < known_us < now_us - BACKLOG_US
            self._last_events[key] = now_us, steady_s
        return is_backlog

    def on_record(self, record: Event | Presence | Status, sent_us: int = 0) -> None:
        """`sent_us` is this machine's time when the worker sent it, if that is known."""
        if isinstance(record, Event):
            self.on_event(record)
        elif isinstance(record, Status):
            self.on_status(record, sent_us)
        elif zone := self._zone(record):
            zone.on_presence(record, sent_us)

    def on_event(self, event: Event) -> None:
        if zone := self._zone(event):
            zone.on_event(event)

    def on_status(self, status: Status, sent_us: int = 0) -> None:
        if zone := self._zone(status):
            zone.on_status(status, sent_us, self.with_presence)

    def tick(self, now_us: int, steady_s: float) -> None:
        """Notice silence, which no record announces if the worker or the broker is gone. Call it when caught up.

        Silence is measured on `steady_s`, a monotonic clock, so this machine's clock need not agree with the cameras'.
        """
        outcomes = self._outcomes
        for key, zone in self._zones.items():
            before = len(outcomes.raised), len(outcomes.ended), zone.changes
            zone.tick(now_us, steady_s)
            if (len(outcomes.raised), len(outcomes.ended), zone.changes) != before:
                self.changed[key] = zone.memory

    def forget_clocks(self) -> None:
        """Call it if some status was never read, so that the gap is not taken for an outage."""
        for zone in self._zones.values():
            zone.forget_clocks()

    def _expect_zones(self) -> None:
        """Those that the site or a rule on outages names, so that one which never reports raises an alert."""
        rules = [rule for rule in self.rules.rules.values() if rule.kind in ("offline", "blind")]
        named = [name for rule in rules for name in rule.zones or () if "*" not in name]
        heard = [
            zone.memory.zone for zone in self._zones.values() if not (zone.memory.expected or zone.memory.replayed)
        ]
        site = [name for name in self._site or () if name not in heard]
        wanted = site + [name for name in named if not any(is_like(name, each) for each in (*heard, *site))]
        for key, zone in list(self._zones.items()):
            if zone.memory.expected and zone.memory.zone not in wanted:
                zone.end_all("it reports" if any(is_like(key[0], each) for each in heard) else "it is no longer named")
                self.changed[key] = self._zones.pop(key).memory
        for name in wanted:
            if (name, False) not in self._zones:
                self._add(ZoneMemory(zone=name, replayed=False, expected=True))

    def _zone(self, record: Event | Presence | Status) -> ZoneEvaluator | None:
        if not self.accepts(record):
            return None
        key = record.zone, record.replayed
        zone = self._zones.get(key)
        if zone is None or zone.memory.expected:
            zone = zone or self._add(ZoneMemory(zone=record.zone, replayed=record.replayed))
            zone.memory.expected = False
            zone.configure(self.rules, self._cameras_of(zone.memory))
            if any(each.memory.expected for each in self._zones.values()):  # perhaps under another spelling
                self._expect_zones()
        self.changed[key] = zone.memory
        return zone

    def _cameras_of(self, memory: ZoneMemory) -> Collection[str] | None:
        if self._site is None or memory.replayed:
            return None
        return self._site.get(memory.zone) or (None if memory.expected else ())

    def _add(self, memory: ZoneMemory) -> ZoneEvaluator:
        zone = ZoneEvaluator(self.rules, memory, self._outcomes, self._cameras_of(memory))
        self._zones[memory.zone, memory.replayed] = zone
        return zone
