"""The page's own bounded store of events and their silhouettes, which outlives the topics' retention."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actionstream.web.erasures import Erasures
from actionstream.web.layout import LAYOUT, LOCK_TIMEOUT_S
from schemas.codec import FEATURES, MAX_SPAN_US
from schemas.database import open_database, transaction
from schemas.errors import UserError
from schemas.records import SECOND_US, Event, Features

MARGIN_US = SECOND_US  # of silhouettes before and after an event
CLIP_US = MAX_SPAN_US  # of a longer event, only the beginning is kept
ALERT_BEFORE_US, ALERT_AFTER_US = 5 * SECOND_US, 10 * SECOND_US  # of silhouettes around an alert's cause
DAY_US = 86_400 * SECOND_US

_COLUMNS = """number, id, zone, action, start_us, end_us, detected_us, confidence, cameras, model, replayed, subject,
    areas, tracks, coalesce(end_us, known_us, detected_us) AS known_us"""
_TRIM_ORDER = (("silhouettes", "event"), ("alert_silhouettes", "alert"), ("presence", "number"), ("events", "number"))
_TRIM_ROWS = 1000  # of presence records at a time


@dataclass(frozen=True)
class Bounds:
    events: float
    days: float
    megabytes: float


UNBOUNDED = Bounds(math.inf, math.inf, math.inf)


@dataclass(frozen=True)
class Selection:
    """Which events are wanted. None matches all."""

    zone: str | None = None
    action: str | None = None
    from_us: int | None = None
    to_us: int | None = None
    confidence: float | None = None
    replayed: bool | None = None
    id_start: str | None = None
    last_number: int | None = None  # leaves out those that were stored after this one

    def where(self) -> str:
        tests = {
            "zone": "zone = :zone",
            "action": "action = :action",
            "from_us": "start_us >= :from_us",
            "to_us": "start_us < :to_us",
            "confidence": "round(confidence * 100) >= round(:confidence * 100, 6)",  # as the page shows it
            "replayed": "replayed = :replayed",
            "id_start": "id >= :id_start AND id < :id_start || char(127)",
            "last_number": "+number <= :last_number",  # the plus keeps SQLite to the index that gives the order
        }
        return " AND ".join(test for name, test in tests.items() if getattr(self, name) is not None) or "TRUE"


def clip_span(start_us: int, end_us: int | None) -> tuple[int, int]:
    """The times whose silhouettes are kept for an event."""
    last_us = start_us + CLIP_US
    return start_us - MARGIN_US, (last_us if end_us is None else min(end_us, last_us)) + MARGIN_US


def alert_span(time_us: int) -> tuple[int, int]:
    return time_us - ALERT_BEFORE_US, time_us + ALERT_AFTER_US


class EventStore:
    """Safe in any thread: each call has its own connection, and readers never wait for a writer."""

    def __init__(self, path: Path, bounds: Bounds = UNBOUNDED) -> None:
        self.path, self.bounds = path, bounds
        try:
            # While one connection stays open, SQLite does not merge and delete its write-ahead log after every call.
            self._open_connection = open_database(path, LAYOUT, LOCK_TIMEOUT_S)
            self._open_connection.execute("SELECT count(*) FROM notes").fetchone()
        except sqlite3.Error as error:
            raise UserError(f"cannot use {path} as the store of events: {error}") from error

    def close(self) -> None:
        self._open_connection.close()

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path, LOCK_TIMEOUT_S)

    def note(self, name: str) -> Any:
        """What `set_note` left, or None."""
        with self.transaction() as database:
            row = database.execute("SELECT json FROM notes WHERE name = ?", (name,)).fetchone()
            return row and json.loads(row[0])

    def set_note(self, name: str, value: Any) -> None:
        with self.transaction() as database:
            database.execute("REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))

    def add_events(self, events: Iterable[Event], now_us: int, sent_us: Mapping[str, int] = {}) -> list[Event]:
        """Returns those that changed the store. A repeat, or a `started` after its `ended`, changes nothing.

        `sent_us` says by id when the broker received each, which tells a new replay from an erased one.
        """
        changed = []
        with self.transaction() as database:
            erasures = Erasures(database)
            for event in events:
                made_us = sent_us.get(event.id, now_us) if event.replayed else event.start_us
                if erasures.cover(event.zone, event.start_us, event.end_us or event.detected_us, made_us):
                    continue
                row = database.execute(
                    """INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, '{}')
                    ON CONFLICT (id) DO UPDATE
                    SET start_us = excluded.start_us, end_us = excluded.end_us, confidence = excluded.confidence,
                        cameras = excluded.cameras
                    WHERE end_us IS NULL AND excluded.end_us IS NOT NULL RETURNING number""",
                    (
                        *(event.id, event.zone, event.action, event.start_us, event.end_us, event.detected_us),
                        *(event.confidence, json.dumps(event.cameras), event.model, event.replayed, now_us),
                        *(event.subject, json.dumps(event.areas)),
                    ),
                ).fetchone()
                if row:
                    changed.append(event)
                    _, last_us = clip_span(event.start_us, event.end_us)
                    database.execute("DELETE FROM silhouettes WHERE event = ? AND start_us >= ?", (row[0], last_us))
        return changed

    def note_progress(self, events: Mapping[str, tuple[int, dict[str, int]]]) -> None:
        """By id: until when an event is known to have lasted, and its subject's tracks."""
        if events:
            with self.transaction() as database:
                database.executemany(
                    "UPDATE events SET known_us = max(?, detected_us), tracks = ? WHERE id = ?",
                    [(known_us, json.dumps(tracks), id) for id, (known_us, tracks) in events.items()],
                )

    def add_silhouettes(self, records: Iterable[Features]) -> None:
        """Keeps those that show a stored event or alert."""
        by_zone = defaultdict(list)
        for record in records:
            by_zone[record.zone].append(record)
        if not by_zone:
            return
        with self.transaction() as database:
            erasures = Erasures(database)
            for zone, candidates in by_zone.items():
                first_us, last_us = min(each.start_us for each in candidates), max(each.start_us for each in candidates)
                kept = [each for each in candidates if not erasures.cover_record(each)] if erasures else candidates
                for number, *times in database.execute(
                    "SELECT number, start_us, end_us FROM events WHERE zone = ? AND start_us BETWEEN ? AND ?",
                    (zone, first_us - CLIP_US - MARGIN_US, last_us + MARGIN_US),
                ).fetchall():
                    _attach(database, "silhouettes", number, clip_span(*times), kept)
                for number, time_us in database.execute(
                    "SELECT number, time_us FROM alerts WHERE zone = ? AND time_us BETWEEN ? AND ?",
                    (zone, first_us - ALERT_AFTER_US, last_us + ALERT_BEFORE_US),
                ).fetchall():
                    _attach(database, "alert_silhouettes", number, alert_span(time_us), kept)

    def add_zones(self, known_us: Mapping[str, int]) -> None:
        """Until when each live zone's state is known."""
        with self.transaction() as database:
            database.executemany(
                "INSERT INTO zones VALUES (?, ?) ON CONFLICT DO UPDATE SET known_us = max(known_us, excluded.known_us)",
                known_us.items(),
            )

    def zones(self) -> dict[str, int]:
        with self.transaction() as database:
            return dict(database.execute("SELECT name, known_us FROM zones ORDER BY name").fetchall())

    def trim(self, now_us: int) -> None:
        """Delete the oldest until the bounds hold. To free space, silhouettes are deleted before events."""
        oldest_us = now_us - self.bounds.days * DAY_US
        with self.transaction() as database:
            database.execute(
                "DELETE FROM events WHERE number <= (SELECT max(number) FROM events) - ?", (self.bounds.events,)
            )
            database.execute(
                """DELETE FROM events WHERE number < coalesce(
                    (SELECT number FROM events WHERE stored_us >= ? ORDER BY number LIMIT 1),
                    (SELECT max(number) + 1 FROM events))""",
                (oldest_us,),
            )
            database.execute("DELETE FROM alerts WHERE open = 0 AND changed_us < ?", (oldest_us,))
            database.execute("DELETE FROM zones WHERE known_us < ?", (oldest_us,))
            database.execute(
                """DELETE FROM presence WHERE time_us < ?
                AND number IN (SELECT number FROM presence ORDER BY number LIMIT ?)""",
                (oldest_us, _TRIM_ROWS),
            )
            for table, order in _TRIM_ORDER:
                oldest = f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} ORDER BY {order} LIMIT 100)"
                while _used_bytes(database) > self.bounds.megabytes * 1e6 and database.execute(oldest).rowcount:
                    pass

    def events(self, wanted: Selection, limit: int, before: tuple[int, int] | None = None) -> list[dict[str, Any]]:
        """Newest first. `before` is the (start_us, number) of the last event of the page before."""
        older = "AND (start_us, number) < (:start_us, :number)" if before else ""
        values = vars(wanted) | dict(zip(("start_us", "number"), before or (), strict=False), limit=limit)
        with self.transaction() as database:
            rows = database.execute(
                f"""SELECT {_COLUMNS} FROM events WHERE {wanted.where()} {older}
                ORDER BY start_us DESC, number DESC LIMIT :limit""",
                values,
            )
            return [_event(row) for row in rows]

    def count(self, wanted: Selection, after_number: int | None = None) -> int:
        # The few events after a number are found fastest by that number, whatever the filters.
        source = "events WHERE" if after_number is None else "events NOT INDEXED WHERE number > :after AND"
        with self.transaction() as database:
            query = f"SELECT count(*) FROM {source} {wanted.where()}"
            return int(database.execute(query, vars(wanted) | {"after": after_number}).fetchone()[0])

    def last_number(self) -> int:
        with self.transaction() as database:
            return int(database.execute("SELECT coalesce(max(number), 0) FROM events").fetchone()[0])

    def names(self) -> dict[str, list[str]]:
        """The zones and actions that occur. Each is found by one look-up in an index, however many events there are."""
        with self.transaction() as database:
            return {
                f"{column}s": [
                    row[0]
                    for row in database.execute(
                        f"""WITH RECURSIVE found(name) AS (
                            SELECT min({column}) FROM events UNION ALL
                            SELECT (SELECT min({column}) FROM events WHERE {column} > name)
                            FROM found WHERE name NOT NULL
                        ) SELECT name FROM found WHERE name NOT NULL"""
                    )
                ]
                for column in ("zone", "action")
            }

    def live_zones(self, since_us: int) -> list[str]:
        with self.transaction() as database:
            rows = database.execute(
                """SELECT zone FROM events WHERE start_us > :since AND NOT replayed
                UNION SELECT name FROM zones WHERE known_us > :since""",
                {"since": since_us},
            )
            return [row[0] for row in rows]

    def clip(self, event_id: str) -> tuple[dict[str, Any], list[Features]]:
        with self.transaction() as database:
            event = database.execute(f"SELECT {_COLUMNS} FROM events WHERE id = ?", (event_id,)).fetchone()
            if not event:
                raise UserError("the store no longer has this event")
            rows = database.execute("SELECT record FROM silhouettes WHERE event = ? ORDER BY start_us", (event[0],))
            return _event(event), [FEATURES.decode(row[0]) for row in rows]

    def silhouettes(self, zone: str, from_us: int, to_us: int) -> list[Features]:
        """Those of a live zone that were stored with any event or alert."""
        with self.transaction() as database:
            rows = database.execute(
                f"""SELECT DISTINCT start_us, camera, record FROM (
                    SELECT start_us, camera, record FROM silhouettes WHERE event IN (SELECT number FROM events
                        WHERE zone = :zone AND start_us BETWEEN :from - {CLIP_US + MARGIN_US} AND :to + {MARGIN_US})
                    UNION ALL
                    SELECT start_us, camera, record FROM alert_silhouettes WHERE alert IN (SELECT number FROM alerts
                        WHERE zone = :zone AND time_us BETWEEN :from - {ALERT_AFTER_US} AND :to + {ALERT_BEFORE_US})
                ) WHERE start_us BETWEEN :from AND :to ORDER BY start_us, camera""",
                {"zone": zone, "from": from_us, "to": to_us},
            )
            return [record for row in rows if not (record := FEATURES.decode(row["record"])).replayed]


def as_event(row: dict[str, Any], end_us: int | None = None) -> Event:
    """`end_us` stands in for an end that is missing."""
    same = ("id", "zone", "action", "start_us", "detected_us", "confidence", "cameras", "model", "replayed", "subject")
    end_us = row["end_us"] or end_us
    return Event(
        phase="ended" if end_us else "started",
        end_us=end_us,
        decided_us=row["known_us"],
        areas=row["areas"],
        **{name: row[name] for name in same},
    )


def _event(row: sqlite3.Row) -> dict[str, Any]:
    decoded = {name: json.loads(row[name]) for name in ("cameras", "areas", "tracks")}
    return dict(row) | decoded | {"replayed": bool(row["replayed"])}


def _attach(
    database: sqlite3.Connection, table: str, number: int, span: tuple[int, int], records: list[Features]
) -> None:
    """Stores the records within `span` with an event or an alert, unless that has just been deleted."""
    owner = "events" if table == "silhouettes" else "alerts"
    rows = [
        (each.start_us, each.camera, FEATURES.encode(each), number)
        for each in records
        if span[0] <= each.start_us < span[1]
    ]
    database.executemany(f"INSERT OR IGNORE INTO {table} SELECT number, ?, ?, ? FROM {owner} WHERE number = ?", rows)


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)
