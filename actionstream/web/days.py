"""The Day view: the stored presence records, and a week's summary of them."""

from collections.abc import Iterable
from dataclasses import fields
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from actionstream.web.erasures import Erasures
from actionstream.web.store import EventStore, Selection, as_event
from schemas.codec import PRESENCE
from schemas.records import SECOND_US, Presence
from streams.summary import summarize

EARLIER_RECORDS = 200  # enough to know the state at the week's start


def add_presence(store: EventStore, changes: Iterable[Presence]) -> None:
    with store.transaction() as database:
        erasures = Erasures(database)
        rows = [
            (each.id, each.zone, each.time_us, PRESENCE.encode(each))
            for each in changes
            if not each.replayed and not erasures.cover(each.zone, each.time_us, each.time_us, each.time_us)
        ]
        database.executemany("INSERT OR IGNORE INTO presence VALUES (NULL, ?, ?, ?, ?)", rows)


def week_of(store: EventStore, zone: str, last: date, timezone: ZoneInfo, known_us: int | None) -> list[dict[str, Any]]:
    """The seven days up to `last`. Nothing is known of the zone after `known_us`."""
    days = [last + timedelta(days=offset) for offset in (-6, 1)]
    since_us, until_us = (int(datetime.combine(day, time(), timezone).timestamp()) * SECOND_US for day in days)
    with store.transaction() as database:
        rows = database.execute(
            """SELECT * FROM (SELECT number, time_us, record FROM presence WHERE zone = :zone AND time_us < :since
                ORDER BY time_us DESC LIMIT :earlier)
            UNION ALL SELECT number, time_us, record FROM presence
                WHERE zone = :zone AND time_us >= :since AND time_us < :until
            ORDER BY time_us, number""",
            {"zone": zone, "since": since_us, "until": until_us, "earlier": EARLIER_RECORDS},
        ).fetchall()
    changes = [PRESENCE.decode(row["record"]) for row in rows]
    stored = store.events(Selection(zone, from_us=since_us, to_us=until_us, replayed=False), -1)
    events = [as_event(row, row["known_us"]) for row in stored]
    known = {zone: max(known_us or 0, changes[-1].time_us if changes else 0)}
    summaries = summarize(changes, events, since_us, until_us, timezone, known_until_us=known)
    return [
        {field.name: getattr(each, field.name) for field in fields(each)}
        | {name: [row._asdict() for row in getattr(each, name)] for name in ("timeline", "moments")}
        | {"day": each.day.isoformat()}
        for each in summaries
    ]
