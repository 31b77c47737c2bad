"""The tables of the page's store, as a list of migrations."""

from schemas.database import Layout

STORE_FILE = "events.sqlite"
LOCK_TIMEOUT_S = 30

_FIRST_TABLES = (
    "CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, zone TEXT NOT NULL, action TEXT NOT NULL,
        start_us INTEGER NOT NULL, end_us INTEGER, detected_us INTEGER NOT NULL, confidence REAL NOT NULL,
        cameras TEXT NOT NULL, model TEXT NOT NULL, replayed INTEGER NOT NULL, stored_us INTEGER NOT NULL
    )""",
    "CREATE INDEX by_time ON events (start_us)",
    "CREATE INDEX by_zone ON events (zone, start_us)",
    "CREATE INDEX by_action ON events (action, start_us)",
    """CREATE TABLE silhouettes (
        event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE, start_us INTEGER NOT NULL, camera TEXT NOT NULL,
        record BLOB NOT NULL, UNIQUE (event, start_us, camera)
    )""",
)
# From here on, stored records may have tracks, which 0.1 cannot read. Its own records stay as they are.
_ADD_UNREAD = ("INSERT INTO notes VALUES ('unread', '[]')",)
_ADD_SUBJECTS = (
    "ALTER TABLE events ADD subject INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE events ADD areas TEXT NOT NULL DEFAULT '[]'",
)
_ADD_HISTORY = (
    "ALTER TABLE events ADD known_us INTEGER",  # until when an event with no end is known to have lasted
    "ALTER TABLE events ADD tracks TEXT NOT NULL DEFAULT '{}'",  # of its subject, by camera
    "CREATE TABLE zones (name TEXT PRIMARY KEY, known_us INTEGER NOT NULL)",
    """CREATE TABLE presence (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, zone TEXT NOT NULL, time_us INTEGER NOT NULL,
        record BLOB NOT NULL
    )""",
    "CREATE INDEX presence_by_zone ON presence (zone, time_us)",
    """CREATE TABLE alerts (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, zone TEXT NOT NULL, sequence INTEGER NOT NULL,
        open INTEGER NOT NULL, time_us INTEGER NOT NULL, changed_us INTEGER NOT NULL, json TEXT NOT NULL
    )""",
    "CREATE INDEX alerts_by_zone ON alerts (zone, time_us)",
    "CREATE INDEX alerts_by_change ON alerts (open, changed_us)",
    """CREATE TABLE alert_silhouettes (
        alert INTEGER NOT NULL REFERENCES alerts ON DELETE CASCADE, start_us INTEGER NOT NULL, camera TEXT NOT NULL,
        record BLOB NOT NULL, UNIQUE (alert, start_us, camera)
    )""",
    """CREATE TABLE erasures (
        zone_hash TEXT NOT NULL, since_us INTEGER NOT NULL, until_us INTEGER NOT NULL, erased_us INTEGER NOT NULL
    )""",
)
_MIGRATIONS = [_FIRST_TABLES, (*_ADD_UNREAD, *_ADD_SUBJECTS), _ADD_HISTORY]
LAYOUT = Layout("the page's store of events", 0, _MIGRATIONS, auto_vacuum=True)
