"""The state file. One transaction saves the offsets, the rules' memory and the alerts that they led to."""

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from schemas.codec import LAST_TIME_US
from schemas.database import Layout, open_database, wipe_deleted, zone_hash
from schemas.errors import UserError
from schemas.records import SECOND_US, Event, Presence
from streams.alerts.alert import Alert, AlertChange
from streams.alerts.life import Life
from streams.alerts.memory import ZoneMemory
from streams.topics.marks import Mark
from streams.topics.newer import Unread

log = logging.getLogger(__name__)

APPLICATION_ID = 0x4153414C  # "ASAL"
LOCK_TIMEOUT_S = 3
MAX_PARKED = 100_000  # for each channel
MAX_SEEN = 200_000
REFUSALS_PER_ROUND = 3
KEEP_CLOSED_S = 86_400  # so that it can still be called a false alarm
FORGET_ZONES_S = 30 * 86_400

_FIRST_TABLES = (
    "CREATE TABLE offsets (cluster TEXT, topic TEXT, part INTEGER, next INTEGER, PRIMARY KEY (topic, part))",
    "CREATE TABLE zones (zone TEXT, replayed INTEGER, saved_s REAL, memory TEXT, PRIMARY KEY (zone, replayed))",
    "CREATE TABLE seen (event TEXT, phase TEXT, UNIQUE (event, phase))",
    """CREATE TABLE parked (
        number INTEGER PRIMARY KEY AUTOINCREMENT, channel TEXT, alert TEXT, refusals INTEGER DEFAULT 0
    )""",
    "CREATE INDEX parked_by_age ON parked (channel, number)",
    f"CREATE INDEX parked_by_turn ON parked (channel, refusals / {REFUSALS_PER_ROUND}, number)",
)
_ADD_UNREAD = (
    "CREATE TABLE unread (cluster TEXT, topic TEXT, part INTEGER, header TEXT, first INTEGER, appended_us INTEGER)",
)
_ADD_MARKS = (
    "ALTER TABLE offsets ADD COLUMN topic_id TEXT DEFAULT ''",
    "ALTER TABLE offsets ADD COLUMN last_ms INTEGER",
    "ALTER TABLE offsets ADD COLUMN since_ms INTEGER DEFAULT 0",
)
_ADD_LIVES = (
    "CREATE TABLE lives (alert TEXT PRIMARY KEY, closed_s REAL, life TEXT)",
    "CREATE INDEX lives_by_closing ON lives (closed_s)",
    "CREATE TABLE erased (zone_hash TEXT, since_us INTEGER, until_us INTEGER)",
    "ALTER TABLE parked ADD COLUMN rule TEXT",
    "ALTER TABLE parked ADD COLUMN repeat_of TEXT",  # the alert's id, if it is only a reminder
    "ALTER TABLE parked ADD COLUMN reached TEXT DEFAULT ''",  # the channel's recipients that have it
    "UPDATE parked SET rule = json_extract(alert, '$.rule')",
    "CREATE INDEX parked_repeats ON parked (repeat_of) WHERE repeat_of NOT NULL",
)
_ADD_HELD = ("ALTER TABLE parked ADD COLUMN held INTEGER DEFAULT 0",)
_MIGRATIONS = [_FIRST_TABLES, _ADD_UNREAD, _ADD_MARKS, _ADD_LIVES, _ADD_HELD]
LAYOUT = Layout("a state file of `actionstream alerts`", APPLICATION_ID, _MIGRATIONS)
# The lock is a file of its own, so that others can copy the state while it is in use.
_LOCK_LAYOUT = Layout("the lock of a state file", APPLICATION_ID + 1, [()], exclusive=True)

_ALL_REACHED = "NOT EXISTS (SELECT 1 FROM json_each(:all) WHERE NOT instr(reached, '<' || value || '>'))"

Marks = Mapping[str, Mapping[int, Mark]]
"""How far each topic has been read, by partition."""


class StateFile:
    """Threads may share it. No other StateFile can open it meanwhile."""

    def __init__(self, path: Path, max_parked: int = MAX_PARKED) -> None:
        self.path, self._max_parked = path, max_parked
        self._lock = threading.Lock()
        self._unsaved: dict[tuple[str, str], None] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        with self._clear_errors(), ExitStack() as stack:
            lock = path.resolve().with_name(f"{path.resolve().name}.lock")
            stack.enter_context(closing(open_database(lock, _LOCK_LAYOUT, LOCK_TIMEOUT_S)))
            self._db = stack.enter_context(closing(open_database(path, LAYOUT, LOCK_TIMEOUT_S)))
            self._close = stack.pop_all().close
        with self._transaction() as db:
            db.execute("PRAGMA synchronous = FULL")
            db.execute("DELETE FROM zones WHERE saved_s < ?", (time.time() - FORGET_ZONES_S,))
            self.parked = dict(db.execute("SELECT channel, count(*) FROM parked GROUP BY channel"))
            """How many alerts wait for each channel."""
            self._erased = db.execute("SELECT zone_hash, since_us, until_us FROM erased").fetchall()
        self.dropped = 0

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._clear_errors(), self._lock, self._db:
            yield self._db

    @contextmanager
    def _clear_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise UserError(f"these rules are running already: another process holds {self.path}") from error
            raise UserError(f"cannot use the state file {self.path}: {error}") from error

    def close(self) -> None:
        with self._lock:
            self._close()

    def marks(self, cluster: str, topic: str) -> dict[int, Mark]:
        """A bare offset of 0.1 holds only on its own cluster."""
        query = "SELECT part, next, topic_id, last_ms, since_ms FROM offsets WHERE topic = ?"
        with self._transaction() as db:
            rows = db.execute(f"{query} AND (cluster = ? OR topic_id != '')", (topic, cluster))
            return {partition: Mark(*mark) for partition, *mark in rows}

    def unread(self, cluster: str) -> list[Unread]:
        with self._transaction() as db:
            rows = db.execute(
                "SELECT topic, part, header, first, appended_us FROM unread WHERE cluster = ?", (cluster,)
            )
            return list(map(Unread._make, rows))

    def memories(self) -> list[ZoneMemory]:
        with self._transaction() as db:
            return [ZoneMemory.model_validate_json(memory) for (memory,) in db.execute("SELECT memory FROM zones")]

    def open_lives(self) -> list[Life]:
        with self._transaction() as db:
            rows = db.execute("SELECT life FROM lives WHERE closed_s IS NULL")
            return sorted((Life.model_validate_json(life) for (life,) in rows), key=lambda each: each.latest.raised)

    def closed_lives(self, since_s: float) -> list[Life]:
        with self._transaction() as db:
            rows = db.execute("SELECT life FROM lives WHERE closed_s >= ? ORDER BY closed_s", (since_s,))
            return [Life.model_validate_json(life) for (life,) in rows]

    def find_life(self, alert_id: str) -> Life | None:
        with self._transaction() as db:
            row = db.execute("SELECT life FROM lives WHERE alert = ?", (alert_id,)).fetchone()
        return row and Life.model_validate_json(row[0])

    def is_erased(self, zone: str, time_us: int) -> bool:
        return any(
            since_us <= time_us < until_us and key == zone_hash(zone) for key, since_us, until_us in self._erased
        )

    def is_new(self, record: Event | Presence) -> bool:
        """Whether this is no repeat. It is remembered, for good once `save` is called."""
        key = record.id, record.phase if isinstance(record, Event) else ""
        with self._transaction() as db:
            if key in self._unsaved or db.execute("SELECT 1 FROM seen WHERE event = ? AND phase = ?", key).fetchone():
                return False
        self._unsaved[key] = None
        return True

    def save(
        self,
        cluster: str,
        marks: Marks,
        memories: Iterable[ZoneMemory],
        alerts: Mapping[str, list[Alert]],
        unread: Iterable[Unread] | None = None,
        lives: Collection[Life] = (),
    ) -> None:
        """`alerts` are by channel. Topics that `marks` lacks keep their places."""
        places = [(cluster, topic, part, *mark) for topic in marks for part, mark in marks[topic].items()]
        zones = [(memory.zone, memory.replayed, time.time(), memory.model_dump_json()) for memory in memories]
        with self._transaction() as db:
            db.executemany("DELETE FROM offsets WHERE topic = ?", [(topic,) for topic in marks])
            db.executemany("INSERT INTO offsets VALUES (?, ?, ?, ?, ?, ?, ?)", places)
            if unread is not None:
                db.execute("DELETE FROM unread")
                db.executemany("INSERT INTO unread VALUES (?, ?, ?, ?, ?, ?)", [(cluster, *each) for each in unread])
            db.executemany("REPLACE INTO zones VALUES (?, ?, ?, ?)", zones)
            db.executemany("INSERT INTO seen VALUES (?, ?)", self._unsaved)
            db.execute("DELETE FROM seen WHERE rowid <= (SELECT max(rowid) FROM seen) - ?", (MAX_SEEN,))
            for channel, new in alerts.items():
                self._park(channel, new)
            self._save_lives(lives)
        self._unsaved.clear()

    def _save_lives(self, lives: Collection[Life]) -> None:
        now_s = time.time()
        rows = [
            (each.latest.alert_id, None if each.latest.is_open else now_s, each.model_dump_json()) for each in lives
        ]
        self._db.executemany("REPLACE INTO lives VALUES (?, ?, ?)", rows)
        self._db.execute("DELETE FROM lives WHERE closed_s < ?", (now_s - KEEP_CLOSED_S,))
        # A channel that comes back needs only the latest reminder, and none of an alert that has been answered.
        for life in lives:
            latest = "SELECT max(number) FROM parked WHERE repeat_of = :id AND :waits GROUP BY channel"
            self._unpark(
                f"repeat_of = :id AND number NOT IN ({latest})",
                {"id": life.latest.alert_id, "waits": life.latest.state == "raised"},
            )

    def _unpark(self, condition: str, values: Mapping[str, object]) -> None:
        for (channel,) in self._db.execute(
            f"DELETE FROM parked WHERE {condition} RETURNING channel", values
        ).fetchall():
            self.parked[channel] -= 1

    def _park(self, channel: str, alerts: list[Alert]) -> None:
        rows = [(channel, alert.model_dump_json(), alert.rule, _repeat_of(alert)) for alert in alerts]
        self._db.executemany("INSERT INTO parked (channel, alert, rule, repeat_of) VALUES (?, ?, ?, ?)", rows)
        self.parked[channel] = self.parked.get(channel, 0) + len(rows)
        if (excess := self.parked[channel] - self._max_parked) > 0:
            oldest = "SELECT number FROM parked WHERE channel = :channel ORDER BY number LIMIT :excess"
            self._unpark(f"number IN ({oldest})", {"channel": channel, "excess": excess})
            self.dropped += excess
            log.error("channel %s has %d alerts waiting: dropped the oldest %d", channel, self._max_parked, excess)

    def next_parked(
        self, channel: str, recipient: str = "", by_turn: bool = False, except_rules: Collection[str] = ()
    ) -> tuple[int, Alert] | None:
        """The oldest. `by_turn` lets the others pass one that is refused again and again."""
        query = f"""SELECT number, alert FROM parked
            WHERE channel = ? AND NOT held AND NOT instr(reached, ?) AND rule NOT IN (SELECT value FROM json_each(?))
            ORDER BY {f"refusals / {REFUSALS_PER_ROUND}, " * by_turn}number LIMIT 1"""
        with self._transaction() as db:
            row = db.execute(query, (channel, f"<{recipient}>", json.dumps(list(except_rules)))).fetchone()
        return row and (row[0], _alert_in(row[1]))

    def delivered(self, number: int, recipient: str = "", recipients: Collection[str] = ("",)) -> None:
        """It stays parked until all of the channel's `recipients` have it."""
        with self._transaction() as db:
            db.execute("UPDATE parked SET reached = reached || ? WHERE number = ?", (f"<{recipient}>", number))
            self._unpark(
                f"number = :number AND {_ALL_REACHED}", {"number": number, "all": json.dumps(list(recipients))}
            )

    def hold(self, number: int) -> None:
        """It stays parked, but is not sent again until `release`."""
        with self._transaction() as db:
            db.execute("UPDATE parked SET held = 1 WHERE number = ?", (number,))

    def release(self, channel: str) -> bool:
        """Whether any were held."""
        with self._transaction() as db:
            return db.execute("UPDATE parked SET held = 0 WHERE channel = ? AND held", (channel,)).rowcount > 0

    def drop_delivered(self, channel: str, recipients: Collection[str]) -> None:
        """Those that waited only for recipients which the channel no longer has."""
        with self._transaction():
            self._unpark(
                f"channel = :channel AND {_ALL_REACHED}", {"channel": channel, "all": json.dumps(list(recipients))}
            )

    def refused(self, number: int) -> int:
        """How often it has been refused now."""
        with self._transaction() as db:
            query = "UPDATE parked SET refusals = refusals + 1 WHERE number = ? RETURNING refusals"
            return sum(refusals for (refusals,) in db.execute(query, (number,)))

    def erase(self, zone: str, since_us: int | None, until_us: int | None) -> int:
        """How many alerts were removed. Nothing of them is left in the file or its write-ahead log."""
        span = range(since_us or 0, LAST_TIME_US if until_us is None else until_us)
        erased = set()
        with self._transaction() as db:
            for table, column, path in (("parked", "alert", "$"), ("lives", "life", "$.latest")):
                query = f"SELECT rowid, json_extract({column}, :path) FROM {table}"
                query += f" WHERE json_extract({column}, :path || '.zone') = :zone"
                for row, text in db.execute(query, {"path": path, "zone": zone}).fetchall():
                    if (alert := _alert_in(text)).time_us in span:
                        erased.add(alert.id.partition("-")[0])
                        db.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))
            for row, text in db.execute("SELECT rowid, memory FROM zones WHERE zone = ?", (zone,)).fetchall():
                (memory := ZoneMemory.model_validate_json(text)).erase(span.start, span.stop)
                db.execute("UPDATE zones SET memory = ? WHERE rowid = ?", (memory.model_dump_json(), row))
            if since_us is None and until_us is None:
                db.execute("DELETE FROM zones WHERE zone = ?", (zone,))
            # The zone may go on, so only its past must stay away.
            self._erased.append((zone_hash(zone), span.start, min(span.stop, round(time.time() * SECOND_US))))
            db.execute("INSERT INTO erased VALUES (?, ?, ?)", self._erased[-1])
            self.parked = dict(db.execute("SELECT channel, count(*) FROM parked GROUP BY channel"))
        with self._transaction() as db:
            wipe_deleted(db, self.path)
        return len(erased)


def erase_zone(path: Path, zone: str, since_us: int | None = None, until_us: int | None = None) -> int:
    """Removes a zone's alerts and memory from a state file that is not in use. Returns the number of alerts."""
    if not path.exists():
        return 0
    with closing(StateFile(path)) as store:
        return store.erase(zone, since_us, until_us)


def _repeat_of(alert: Alert) -> str | None:
    return alert.alert_id if isinstance(alert, AlertChange) and alert.change == "repeated" else None


def _alert_in(text: str) -> Alert:
    fields = json.loads(text)
    return (AlertChange if "change" in fields else Alert).model_validate(fields)
