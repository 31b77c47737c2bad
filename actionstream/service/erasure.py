"""What has been erased, and whether a record of a topic belongs to it."""

import hashlib
import json
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, Self

from schemas.codec import CONTROL, DEAD_LETTER, EVENT, PRESENCE, decode_entry
from schemas.errors import UserError
from schemas.records import SECOND_US, Features

STATE_SPAN_US = 60 * SECOND_US  # a zone's saved state holds silhouettes of at most this long ago


class Scope(NamedTuple):
    """The zone and the time that a record is about."""

    zone: bytes
    first_us: int
    last_us: int
    id: str | None = None  # of its event or alert, which has several records


@lru_cache(maxsize=4096)
def _digest(zone: bytes) -> bytes:
    return hashlib.sha256(zone).digest()


class Erasure(NamedTuple):
    """It holds only a digest of the zone's name, so it can stay in the data folder."""

    zone_digest: bytes
    since_us: int
    until_us: int
    whole: bool  # no times were given, so the zone's name goes too

    @classmethod
    def of(cls, zone: str, since_us: int | None, until_us: int | None, now_us: int) -> Self:
        whole = since_us is None and until_us is None
        return cls(_digest(zone.encode()), since_us or 0, min(until_us or now_us, now_us), whole)

    def is_of(self, zone: bytes) -> bool:
        return _digest(zone) == self.zone_digest

    def covers(self, scope: Scope) -> bool:
        return self.is_of(scope.zone) and scope.first_us < self.until_us and self.since_us <= scope.last_us

    def covers_state(self, zone: str, last_record_us: int) -> bool:
        return self.covers(Scope(zone.encode(), last_record_us - STATE_SPAN_US, last_record_us))


def scope_of(topic: str, key: bytes | None, value: bytes, time_ms: int) -> Scope:
    """`topic` is a field of `Topics`. A record that cannot be read goes by its key, and by when it was sent."""
    zone, sent_us = key or b"", time_ms * 1000
    with suppress(UserError, ValueError, LookupError, TypeError):
        match topic:
            case "features" if isinstance(record := decode_entry(value, sent_us), Features):
                return Scope(zone, min(record.start_us, sent_us), record.end_us - 1)
            case "events":
                event = EVENT.decode(value)
                return Scope(zone, event.start_us, event.end_us or event.decided_us, event.id)
            case "presence":
                return Scope(zone, time_us := PRESENCE.decode(value).time_us, time_us)
            case "events_json":
                return _of_json(zone, value, "id", "start", "end", "detected")
            case "presence_json":
                return _of_json(zone, value, "id", "time")
            case "alerts":
                return _of_json(zone, value, "alert_id", "time", "raised")
            case "dead_letters":
                zone = DEAD_LETTER.decode(value).key
            case "switches":
                zone = CONTROL.decode(value).zone.encode()
    return Scope(zone, sent_us, sent_us)


def _of_json(zone: bytes, value: bytes, id_name: str, *time_names: str) -> Scope:
    fields = json.loads(value)
    times_us = [round(datetime.fromisoformat(text).timestamp() * SECOND_US) for n in time_names if (text := fields[n])]
    return Scope(zone, min(times_us), max(times_us), fields[id_name])
