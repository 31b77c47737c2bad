"""The data folder's copy of the topics, from which a broker that has lost them is filled again."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from actionstream.service.erasure import Erasure, scope_of
from models.assignments import Assignments
from schemas.codec import CONTROL
from schemas.database import LOG_LIMIT_BYTES, Layout, open_database, wipe_deleted
from schemas.errors import UserError
from schemas.records import ALL_ZONES, OTHER_ZONES
from schemas.topics import FIRST_MODEL_KEY, RESTORE_KEY
from streams.worker.saved_zones import SavedPartition

APPLICATION_ID = 0x41535450  # "ASTP"
LOCK_TIMEOUT_S = 5
PARTITION_BYTES = 1 << 20  # of the newest records. All are read again at each start, and the page has the whole history
UNREAD_FEATURES_BYTES = 4 << 20  # the in-memory broker keeps 5 MiB
SPARE_MODELS_BYTES = 3 << 19  # in a partition, beside the models that zones run

_FIRST_TABLES = (
    """CREATE TABLE records (
        number INTEGER PRIMARY KEY, topic TEXT NOT NULL, part INTEGER NOT NULL, place INTEGER NOT NULL,
        key BLOB, value BLOB NOT NULL, time_ms INTEGER NOT NULL
    )""",
    "CREATE INDEX by_partition ON records (topic, part)",
    "CREATE TABLE checkpoints (part INTEGER PRIMARY KEY, state BLOB NOT NULL)",
    "CREATE TABLE positions (topic TEXT, part INTEGER, topic_id TEXT, next INTEGER, PRIMARY KEY (topic, part))",
    "CREATE TABLE erasures (zone_digest BLOB, since_us INTEGER, until_us INTEGER, whole INTEGER)",
)
LAYOUT = Layout("the copy of the topics that `actionstream run` keeps", APPLICATION_ID, [_FIRST_TABLES], False, True)

Positions = Mapping[tuple[str, int], tuple[str, int]]
"""By topic and partition: the topic's id, and the next offset to be copied."""


class Record(NamedTuple):
    topic: str  # a field of `Topics`, so that the prefix may change
    partition: int
    offset: int
    key: bytes | None
    value: bytes
    time_ms: int


class TopicStore:
    """For one thread at a time. What a method has written survives a power cut."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._clear_errors():
            self._database = open_database(path, LAYOUT, LOCK_TIMEOUT_S)
            self._database.executescript(
                f"PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = {LOG_LIMIT_BYTES}"
            )

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise UserError(f"cannot use {self.path}: {error}") from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._clear_errors(), self._database:
            yield self._database

    def records(self, topic: str) -> list[Record]:
        """Oldest first."""
        query = "SELECT topic, part, place, key, value, time_ms FROM records WHERE topic = ? ORDER BY number"
        with self._transaction() as database:
            return list(map(Record._make, database.execute(query, (topic,))))

    def checkpoints(self) -> dict[int, SavedPartition]:
        with self._transaction() as database:
            rows = database.execute("SELECT part, state FROM checkpoints")
            return {partition: saved for partition, state in rows if (saved := SavedPartition.read(state))}

    def positions(self) -> Positions:
        with self._transaction() as database:
            return {(row[0], row[1]): (row[2], row[3]) for row in database.execute("SELECT * FROM positions")}

    def erasures(self) -> list[Erasure]:
        with self._transaction() as database:
            return list(map(Erasure._make, database.execute("SELECT * FROM erasures")))

    def assignments(self) -> Assignments:
        """Which model each zone should run, as `Switches.wanted` finds it on the broker."""
        assigned, records = Assignments(), self.records("switches")
        order = {FIRST_MODEL_KEY.encode(): 0, RESTORE_KEY.encode(): 1}
        for record in sorted(records, key=lambda each: order.get(each.key or b"", 2)):
            control = CONTROL.decode(record.value)
            if record.key == RESTORE_KEY.encode():
                control.zone = control.zone or OTHER_ZONES
            if record.key != FIRST_MODEL_KEY.encode() or ALL_ZONES not in assigned:
                assigned.apply(control)
        return assigned

    def add(self, records: Iterable[Record], checkpoints: Mapping[int, SavedPartition], positions: Positions) -> None:
        """Feature records are kept only until a checkpoint has passed them."""
        with self._transaction() as database:
            for record in records:
                if record.topic == "models":
                    database.execute("DELETE FROM records WHERE topic = 'models' AND key = ?", (record.key,))
                saved = checkpoints.get(record.partition)
                if not (record.topic == "features" and saved and record.offset < saved.next_offset):
                    database.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", record)
            for partition, saved in checkpoints.items():
                database.execute("REPLACE INTO checkpoints VALUES (?, ?)", (partition, saved.pack()))
                passed = "DELETE FROM records WHERE topic = 'features' AND part = ? AND place < ?"
                database.execute(passed, (partition, saved.next_offset))
            rows = [(*where, *place) for where, place in positions.items()]
            database.executemany("REPLACE INTO positions VALUES (?, ?, ?, ?)", rows)

    def replace_state(self, checkpoints: Mapping[int, SavedPartition], features: Iterable[Record]) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM checkpoints")
            database.execute("DELETE FROM records WHERE topic = 'features'")
            database.executemany(
                "INSERT INTO checkpoints VALUES (?, ?)", [(n, s.pack()) for n, s in checkpoints.items()]
            )
            database.executemany("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", features)

    def trim(self, features_before_ms: int, events_before_ms: int) -> None:
        """Deletes what has expired, and the oldest records of a partition that is too large."""
        in_use = [model.encode() for model in self.assignments().values()]
        spare = f"topic != 'switches' AND NOT (topic = 'models' AND key IN ({', '.join('?' * len(in_use))}))"
        with self._transaction() as database:
            database.execute(
                """DELETE FROM records WHERE topic NOT IN ('switches', 'models')
                AND time_ms < iif(topic = 'features', ?, ?)""",
                (features_before_ms, events_before_ms),
            )
            database.execute(
                f"""DELETE FROM records WHERE number IN (
                    SELECT number FROM (
                        SELECT number, topic, sum(length(value)) OVER newer AS bytes FROM records WHERE {spare}
                        WINDOW newer AS (PARTITION BY topic, part ORDER BY number DESC)
                    ) WHERE bytes > CASE topic WHEN 'features' THEN ? WHEN 'models' THEN ? ELSE ? END)""",
                (*in_use, UNREAD_FEATURES_BYTES, SPARE_MODELS_BYTES, PARTITION_BYTES),
            )

    def erase(self, erasure: Erasure) -> Counter[str]:
        """Gives how many records each topic loses. An event or an alert goes whole, even if only a part is covered."""
        checkpoints = self.checkpoints()
        with self._transaction() as database:
            rows = database.execute("SELECT number, topic, key, value, time_ms FROM records WHERE topic != 'models'")
            of_zone = [
                (number, topic, scope)
                for number, topic, *record in rows
                if (erasure.whole or topic != "switches") and erasure.is_of((scope := scope_of(topic, *record)).zone)
            ]
            ids = {scope.id for *_, scope in of_zone if erasure.covers(scope)} - {None}
            gone = [each for each in of_zone if erasure.whole or erasure.covers(each[2]) or each[2].id in ids]
            database.executemany("DELETE FROM records WHERE number = ?", [each[:1] for each in gone])
            for partition, saved in checkpoints.items():
                drop_erased(saved, [erasure])
                database.execute("REPLACE INTO checkpoints VALUES (?, ?)", (partition, saved.pack()))
            database.execute("INSERT INTO erasures VALUES (?, ?, ?, ?)", erasure)
        with self._clear_errors():
            wipe_deleted(self._database, self.path)
        return Counter(topic for _, topic, _ in gone)


def drop_erased(saved: SavedPartition, erasures: list[Erasure]) -> None:
    saved.drop_zones(
        lambda zone, time_us: any(each.covers_state(zone, time_us) for each in erasures),
        lambda zone: any(each.whole and each.is_of(zone.encode()) for each in erasures),
    )
