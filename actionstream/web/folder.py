"""Erases a zone from the page's store."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from actionstream.web.history import sight_change
from actionstream.web.layout import LAYOUT, LOCK_TIMEOUT_S, STORE_FILE
from schemas.codec import LAST_TIME_US, PRESENCE
from schemas.database import open_database, wipe_deleted, zone_hash
from schemas.errors import UserError
from schemas.records import WINDOW_US

COMPARISONS = "comparisons"  # the note that holds what retraining found, by model

_OVERLAPS = f"start_us < :until AND start_us + {WINDOW_US} > :since"
_WITHIN = "zone = :zone AND time_us < :until"
_DELETIONS = {
    "silhouettes": f"event IN (SELECT number FROM events WHERE zone = :zone) AND {_OVERLAPS}",
    "alert_silhouettes": f"alert IN (SELECT number FROM alerts WHERE zone = :zone) AND {_OVERLAPS}",
    "events": "zone = :zone AND start_us < :until AND coalesce(end_us, known_us, detected_us) >= :since",
    "presence": f"{_WITHIN} AND time_us >= :since",
    "alerts": f"{_WITHIN} AND time_us >= :since",
}


def erase_zone(folder: Path, zone: str, since_us: int | None = None, until_us: int | None = None) -> dict[str, int]:
    """Returns how many rows of each kind it removed. No copy stays in the file's free pages or its write-ahead log."""
    if not (path := folder / STORE_FILE).exists():
        return {}
    span = {"zone": zone, "since": since_us or 0, "until": LAST_TIME_US if until_us is None else until_us}
    try:
        with closing(open_database(path, LAYOUT, LOCK_TIMEOUT_S)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            with database:
                counts = {
                    table: database.execute(f"DELETE FROM {table} WHERE {test}", span).rowcount
                    for table, test in _DELETIONS.items()
                }
                if since_us is None and until_us is None:
                    database.execute("DELETE FROM zones WHERE name = :zone", span)
                elif counts["presence"] and since_us:  # or Day would carry the state from before across that time
                    blind = sight_change(zone, since_us - 1, people=0, can_see=False)
                    row = blind.id, zone, blind.time_us, PRESENCE.encode(blind)
                    database.execute("INSERT OR IGNORE INTO presence VALUES (NULL, ?, ?, ?, ?)", row)
                _forget_comparisons(database, zone)
                erasure = zone_hash(zone), span["since"], span["until"], time.time_ns() // 1000
                database.execute("INSERT INTO erasures VALUES (?, ?, ?, ?)", erasure)
            wipe_deleted(database, path)
    except sqlite3.Error as error:
        raise UserError(f"cannot erase from {path}: {error}") from error
    counts["silhouettes"] += counts.pop("alert_silhouettes")
    return counts


def _forget_comparisons(database: sqlite3.Connection, zone: str) -> None:
    """Those that list mistakes in this zone, with their times."""
    for (text,) in database.execute("SELECT json FROM notes WHERE name = ?", (COMPARISONS,)).fetchall():
        kept = {model: each for model, each in json.loads(text).items() if zone not in each["zones"]}
        database.execute("UPDATE notes SET json = ? WHERE name = ?", (json.dumps(kept), COMPARISONS))
