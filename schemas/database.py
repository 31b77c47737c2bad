"""The one way to open an SQLite file of ours: it is made if it is new, and migrated if an earlier release wrote it."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from schemas.errors import NewerFormat, UserError

LOG_LIMIT_BYTES = 4_000_000  # the write-ahead log shrinks back to this after a large transaction

Migration = Sequence[str]
"""The SQL statements that lead from one format to the next. One that has been released never changes."""


@dataclass(frozen=True)
class Layout:
    """One kind of database. Its format, kept in `user_version`, is the number of migrations that it has had."""

    what: str  # for messages, as in "a state file of `actionstream alerts`"
    application_id: int
    migrations: Sequence[Migration]
    exclusive: bool = False  # no other connection can use the file while this one is open
    auto_vacuum: bool = False  # the file shrinks when rows are deleted


def open_database(path: Path, layout: Layout, timeout_s: float) -> sqlite3.Connection:
    """A connection in WAL mode, for any thread. A file that is refused, or whose migration fails, stays as it was."""
    database = sqlite3.connect(path, timeout=timeout_s, check_same_thread=False)
    try:
        if layout.exclusive:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
        if layout.auto_vacuum and not database.execute("PRAGMA page_count").fetchone()[0]:
            database.execute("PRAGMA auto_vacuum = FULL")  # it must come before the first table
        with database:
            database.execute("BEGIN EXCLUSIVE")  # before the format is read, so that two processes cannot both migrate
            _migrate(database, path, layout)
        database.execute("PRAGMA journal_mode = WAL")
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def transaction(path: Path, timeout_s: float) -> Iterator[sqlite3.Connection]:
    """On a connection of its own, so that threads do not wait for each other. Call `open_database` first."""
    with closing(sqlite3.connect(path, timeout=timeout_s)) as database, database:
        database.row_factory = sqlite3.Row
        database.executescript(
            f"PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = {LOG_LIMIT_BYTES}"
        )
        yield database


def copy_database(path: Path, target: Path, timeout_s: float) -> None:
    """As it is at one moment, even while another process writes to it. The copy is one file, without a log."""
    with closing(sqlite3.connect(path, timeout=timeout_s)) as database:
        database.execute("VACUUM INTO ?", (str(target),))


def wipe_deleted(database: sqlite3.Connection, path: Path) -> None:
    """Leaves no copy of deleted rows in the file's free pages or its write-ahead log."""
    database.execute("VACUUM")
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise UserError(f"another program is reading {path}, so its log still holds erased data: try again")


def zone_hash(zone: str) -> str:
    """Stands for a zone in the record of its erasure, since the name itself is erased too."""
    return hashlib.sha256(zone.encode()).hexdigest()


def _migrate(database: sqlite3.Connection, path: Path, layout: Layout) -> None:
    version, owner = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("user_version", "application_id"))
    is_new = not (version or owner or database.execute("SELECT 1 FROM sqlite_master").fetchone())
    if not is_new and (version < 1 or owner != layout.application_id):
        raise UserError(f"{path} is not {layout.what}")
    if version > len(layout.migrations):
        raise NewerFormat(f"{path}, which has format {version},")
    for number, migration in enumerate(layout.migrations[version:], version + 1):
        for statement in migration:
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {number}")
    if is_new:
        database.execute(f"PRAGMA application_id = {layout.application_id}")
