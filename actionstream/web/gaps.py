"""Marks the times for which the changes of presence are lost, so that Day does not carry a state across them.

A worker reports an outage itself, unless the broker lost its checkpoints while it was stopped.
"""

from collections.abc import Iterable
from typing import NamedTuple

from actionstream.web.history import add_presence, sight_change, stored_presence
from actionstream.web.store import EventStore
from schemas.records import SECOND_US, Status

GAP_US = 30 * SECOND_US  # a zone that a worker watches reports every second
AWAIT_CHANGES_S = 5  # the changes of presence that go with a status have been read by then, and are dated within it
LOG_NOTE = "log"


class _Gap(NamedTuple):
    since_us: int
    status: Status  # the first after it
    noticed_s: float


class PresenceGaps:
    """`now_s` is monotonic time."""

    def __init__(self, store: EventStore) -> None:
        self._store, self._known_us = store, store.zones()
        saved: tuple[str, int] = store.note(LOG_NOTE) or ("", 0)
        self._log_id, self._log_since_us = saved
        self._gaps: dict[str, _Gap] = {}

    def note_log(self, log_id: str, now_us: int) -> None:
        """`log_id` changes when the broker has lost its topics."""
        if log_id != self._log_id:
            self._log_id, self._log_since_us = log_id, now_us if self._log_id else 0
            self._store.set_note(LOG_NOTE, (self._log_id, self._log_since_us))

    def add_statuses(self, statuses: Iterable[Status], now_s: float) -> None:
        for status in (each for each in statuses if not each.replayed):
            known_us = self._known_us.get(status.zone, status.time_us)
            if status.time_us - known_us > GAP_US:
                self._gaps.setdefault(status.zone, _Gap(known_us, status, now_s))
            self._known_us[status.zone] = max(known_us, status.time_us)

    def store_gaps(self, now_s: float) -> None:
        """Call it when all changes of presence have been read."""
        for zone, gap in list(self._gaps.items()):
            if now_s - gap.noticed_s >= AWAIT_CHANGES_S:
                self._store_gap(zone, gap.since_us, gap.status)
                del self._gaps[zone]

    def _store_gap(self, zone: str, since_us: int, status: Status) -> None:
        def add_sight(time_us: int, people: int, can_see: bool) -> None:
            add_presence(self._store, [sight_change(zone, time_us, people, can_see)])

        if since_us < self._log_since_us:  # otherwise the page alone was stopped, and has caught up
            for last in stored_presence(self._store, zone, since_us, since_us, earlier=1):
                add_sight(since_us, last.people, can_see=False)
        margin_us = AWAIT_CHANGES_S * SECOND_US
        people, can_see = len(status.subjects), status.can_see and not status.silent
        for last in stored_presence(self._store, zone, status.time_us + margin_us, 0, earlier=1):
            if last.time_us < status.time_us - margin_us and (last.people, last.can_see) != (people, can_see):
                add_sight(status.time_us, people, can_see)
