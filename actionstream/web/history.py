"""The page's store as a history of events and presence. It reaches further back than a site's own broker."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from actionstream.web.erasures import Erasures
from actionstream.web.layout import STORE_FILE
from actionstream.web.store import EventStore, Selection, as_event
from schemas.codec import PRESENCE
from schemas.database import zone_hash
from schemas.records import Event, Presence
from schemas.running_site import read_report
from schemas.settings import Settings
from streams.history import EARLIER_RECORDS


@contextmanager
def store_of_running_site(settings: Settings) -> Iterator[EventStore | None]:
    """None unless the settings name the broker of a site that `actionstream run` is running."""
    report, path = read_report(settings.data_folder), settings.data_folder / STORE_FILE
    if report and report["broker"]["address"] == settings.broker and path.exists():
        with closing(EventStore(path)) as store:
            yield store
    else:
        yield None


def add_presence(store: EventStore, changes: Iterable[Presence]) -> None:
    with store.transaction() as database:
        erasures = Erasures(database)
        rows = [
            (each.id, each.zone, each.time_us, PRESENCE.encode(each))
            for each in changes
            if not each.replayed and not erasures.cover(each.zone, each.time_us, each.time_us, each.time_us)
        ]
        database.executemany("INSERT OR IGNORE INTO presence VALUES (NULL, ?, ?, ?, ?)", rows)


def sight_change(zone: str, time_us: int, people: int, can_see: bool) -> Presence:
    """One that the page adds itself, at the edge of a time whose changes it lacks."""
    id = f"sight {time_us} {zone_hash(zone)}"
    return Presence(id, zone, time_us, "sight", None, False, None, False, [], people, can_see, False)


def stored_presence(
    store: EventStore, zone: str, since_us: int, until_us: int, earlier: int = EARLIER_RECORDS
) -> list[Presence]:
    """In order, beginning with the `earlier` last ones from before that time."""
    with store.transaction() as database:
        rows = database.execute(
            """SELECT * FROM (SELECT number, time_us, record FROM presence WHERE zone = :zone AND time_us < :since
                ORDER BY time_us DESC, number DESC LIMIT :earlier)
            UNION ALL SELECT number, time_us, record FROM presence
                WHERE zone = :zone AND time_us >= :since AND time_us < :until
            ORDER BY time_us, number""",
            {"zone": zone, "since": since_us, "until": until_us, "earlier": earlier},
        ).fetchall()
    return [PRESENCE.decode(record) for _, _, record in rows]


def stored_events(store: EventStore, wanted: Selection) -> list[Event]:
    """One that has no end is given the time until which it is known to have lasted."""
    return [as_event(row, row["known_us"]) for row in store.events(wanted, -1)]
