"""The Day view: a week's summary of the stored events and presence."""

from dataclasses import fields
from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from actionstream.web.history import stored_events, stored_presence
from actionstream.web.store import EventStore, Selection
from streams.summary import midnight_us, summarize


def week_of(store: EventStore, zone: str, last: date, timezone: ZoneInfo, known_us: int | None) -> list[dict[str, Any]]:
    """The seven days up to `last`. Nothing is known of the zone after `known_us`.

    A week can have thousands of spans, so in JSON each is a list without the fields' names.
    """
    since_us, until_us = (midnight_us(last + timedelta(days=offset), timezone) for offset in (-6, 1))
    changes = stored_presence(store, zone, since_us, until_us)
    events = stored_events(store, Selection(zone, from_us=since_us, to_us=until_us, replayed=False))
    summaries = summarize(changes, events, since_us, until_us, timezone, known_until_us={zone: known_us or 0})
    return [
        {field.name: getattr(each, field.name) for field in fields(each)}
        | {"day": each.day.isoformat(), "moments": [moment._asdict() for moment in each.moments]}
        for each in summaries
    ]
