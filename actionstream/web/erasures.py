"""What `erase` has removed, so that it is not stored again when the topics are read again."""

import sqlite3

from schemas.database import zone_hash
from schemas.records import Features


class Erasures:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._rows = database.execute("SELECT zone_hash, since_us, until_us, erased_us FROM erasures").fetchall()

    def __bool__(self) -> bool:
        return bool(self._rows)

    def cover(self, zone: str, start_us: int, end_us: int, made_us: int) -> bool:
        """Whether something of this time was erased. What is made after the erasure, such as a new replay, is not."""
        return any(
            made_us <= erased_us and start_us < until_us and since_us <= end_us and name == zone_hash(zone)
            for name, since_us, until_us, erased_us in self._rows
        )

    def cover_record(self, record: Features) -> bool:
        """A replay's records do not say when they were sent, so they follow their event."""
        return not record.replayed and self.cover(record.zone, record.start_us, record.end_us - 1, record.start_us)
