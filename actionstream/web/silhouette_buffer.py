"""The latest silhouettes, in memory. An event is announced after it began, so its first ones are taken from here."""

from collections import OrderedDict, deque
from collections.abc import Iterable

from actionstream.web.store import clip_span
from schemas.records import SECOND_US, Event, Features

LIMIT_BYTES = 64_000_000
KEPT_H = 1.0  # a quiet room would take weeks to fill it
TRACK_OVERHEAD_BYTES = 900  # with its share of the record
MAX_ZONES = 100_000


class SilhouetteBuffer:
    def __init__(self, limit_bytes: int = LIMIT_BYTES, kept_h: float = KEPT_H) -> None:
        self._seconds: OrderedDict[tuple[str, int], list[Features]] = OrderedDict()
        self._added_us: deque[int] = deque()  # for each of those seconds
        self._free_bytes, self._kept_us = limit_bytes, kept_h * 3600 * SECOND_US
        self._first_heard_us: dict[str, int] = {}
        self._dropped_until_us: dict[str, int] = {}

    def add(self, records: Iterable[Features], now_us: int) -> None:
        if len(self._first_heard_us) > MAX_ZONES:
            self._first_heard_us, self._dropped_until_us = {}, {}
        for record in records:
            self._seconds.setdefault((record.zone, record.start_us // SECOND_US), []).append(record)
            self._first_heard_us.setdefault(record.zone, now_us)
            self._free_bytes -= _size(record)
        self._added_us.extend([now_us] * (len(self._seconds) - len(self._added_us)))
        while self._seconds and (self._free_bytes < 0 or now_us - self._added_us[0] > self._kept_us):
            self._added_us.popleft()
            (zone, second), dropped = self._seconds.popitem(last=False)
            self._free_bytes += sum(map(_size, dropped))
            self._dropped_until_us[zone] = (second + 1) * SECOND_US

    def around(self, events: Iterable[Event]) -> list[Features]:
        seconds = set()
        for event in {event.id: event for event in events}.values() if self._seconds else ():
            first_us, last_us = clip_span(event.start_us, event.end_us)
            seconds |= {(event.zone, second) for second in range(first_us // SECOND_US, last_us // SECOND_US + 1)}
        return [record for key in seconds for record in self._seconds.get(key, ())]

    def between(self, zone: str, first_us: int, last_us: int) -> list[Features]:
        seconds = range(first_us // SECOND_US, last_us // SECOND_US + 1)
        return [record for second in seconds for record in self._seconds.get((zone, second), ())]

    def lost_since_us(self, event: Event, reading_since_us: int) -> int | None:
        """If the event came too late for its silhouettes, about when the broker received them."""
        first_us, _ = clip_span(event.start_us, event.end_us)
        dropped = first_us < self._dropped_until_us.get(event.zone, 0)
        if event.replayed:  # its own times say nothing about when it was sent
            return self._first_heard_us[event.zone] if dropped else None
        return first_us if dropped or first_us < reading_since_us else None


def _size(record: Features) -> int:
    return sum(len(each.frames) + len(each.joints) + TRACK_OVERHEAD_BYTES for each in record.tracks)
