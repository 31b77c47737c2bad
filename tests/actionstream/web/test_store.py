import csv
import io
import sqlite3
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionstream.web.export import csv_chunks
from actionstream.web.folder import erase_zone
from actionstream.web.marks import Marks
from actionstream.web.silhouette_buffer import SilhouetteBuffer
from actionstream.web.store import DAY_US, Bounds, EventStore, Selection
from producers.simulator import ORIGIN_US
from schemas.errors import UserError
from schemas.recording import Recording
from schemas.records import SECOND_US
from schemas.settings import Settings
from tests.actionstream.web.stage import event, moved, now_us, scene

ROOMY = Bounds(events=10**6, days=90, megabytes=1000)
ALL = Selection()

# As the first release wrote it. Later releases must go on opening this.
FORMAT_1 = """
CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE events (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, zone, action, start_us, end_us, detected_us,
    confidence, cameras, model, replayed, stored_us);
CREATE TABLE silhouettes (event REFERENCES events ON DELETE CASCADE, start_us, camera, record,
    UNIQUE (event, start_us, camera));
INSERT INTO events VALUES (1, 'old', 'hall', 'clap', 5, 9, 7, 0.5, '["north"]', 'abc', 1, 10);
PRAGMA user_version = 1;
"""


@pytest.fixture
def store(tmp_path):
    with closing(EventStore(tmp_path / "events.sqlite", ROOMY)) as store:
        yield store


def ids(store, wanted=ALL):
    return [row["id"] for row in store.events(wanted, 10_000)]


def clip_seconds(store, event_id):
    return sorted({(record.start_us - ORIGIN_US) / SECOND_US for record in store.clip(event_id)[1]})


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=12))
def test_repeats_and_order_of_phases_change_nothing(tmp_path_factory, arrivals):
    with closing(EventStore(tmp_path_factory.mktemp("store") / "events.sqlite", ROOMY)) as store:
        for number, ended in arrivals:
            started = event(number, phase="started", end_us=None, confidence=0.5)
            store.add_events([event(number) if ended else started], 0)
        stored = [(row["id"], row["end_us"] is not None, row["confidence"]) for row in store.events(ALL, 100)]
    ended = {number: (number, True) in arrivals for number, _ in sorted(arrivals, reverse=True)}
    assert stored == [(f"id{number}", over, 0.9 if over else 0.5) for number, over in ended.items()]


def test_filters(store):
    store.add_events(
        [event(0), event(1, zone="yard"), event(2, action="kick", confidence=0.6), event(3, replayed=True)], 0
    )
    assert ids(store, Selection(zone="yard")) == ["id1"]
    assert ids(store, Selection(action="kick")) == ["id2"]
    assert ids(store, Selection(confidence=0.9, replayed=False)) == ["id1", "id0"]
    assert ids(store, Selection(from_us=event(1).start_us, to_us=event(3).start_us)) == ["id2", "id1"]
    assert ids(store, Selection(zone="' OR 1 --")) == []
    assert store.count(Selection(zone="hall")) == 3
    assert store.names() == {"zones": ["hall", "yard"], "actions": ["clap", "kick"]}


def test_keeps_the_silhouettes_around_an_event_once(store):
    start_us = ORIGIN_US + 4 * SECOND_US
    store.add_events([event(start_us=start_us, phase="started", end_us=None)], 0)
    store.add_silhouettes([*scene(), *scene(), *scene("yard")])
    assert clip_seconds(store, "id0")[-1] > 11
    store.add_events([event(start_us=start_us)], 0)
    assert clip_seconds(store, "id0") == [3 + step / 4 for step in range(16)]
    assert [record.zone for record in store.clip("id0")[1]] == ["hall"] * 32


def test_waiting_silhouettes_are_bounded_and_know_what_they_lost():
    waiting = SilhouetteBuffer(limit_bytes=40_000)
    waiting.add(scene(), now_us=77)
    assert not waiting.around([event(start_us=ORIGIN_US)])
    assert waiting.around([event(1)])
    assert waiting.lost_since_us(event(0), 0) == ORIGIN_US - SECOND_US
    assert waiting.lost_since_us(event(0, replayed=True), 0) == 77
    assert waiting.lost_since_us(event(2), 0) is None


def test_bounds_of_count_and_age(store):
    for number in range(6):
        store.add_events([event(number)], number * DAY_US)
    store.add_silhouettes(scene())
    store.bounds = replace(ROOMY, events=4)
    store.trim(6 * DAY_US)
    assert ids(store) == ["id5", "id4", "id3", "id2"]
    with closing(sqlite3.connect(store.path)) as database:
        assert database.execute("SELECT count(*) FROM silhouettes").fetchone() == (0,)
    store.bounds = replace(ROOMY, days=2)
    store.trim(6 * DAY_US)
    assert ids(store) == ["id5", "id4"]
    store.trim(9 * DAY_US)
    assert ids(store) == []


def test_for_room_old_silhouettes_go_first_and_the_file_shrinks(store):
    store.add_events(map(event, range(100)), 0)
    for number in range(100):
        store.add_silhouettes(moved(scene()[:24], number * 10 * SECOND_US))
    store.bounds = replace(ROOMY, megabytes=1)
    store.trim(0)
    assert store.count(ALL) == 100
    assert not clip_seconds(store, "id0")
    assert clip_seconds(store, "id99")

    store.add_events(map(event, range(100, 10_000)), 0)
    store.trim(0)
    assert ids(store)[0] == "id9999"
    assert 3000 < store.count(ALL) < 9000
    store.close()
    assert sum(path.stat().st_size for path in store.path.parent.iterdir()) < 1.05e6


def test_opens_format_1_and_refuses_what_it_cannot_read(tmp_path):
    path = tmp_path / "events.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(FORMAT_1)
        with closing(EventStore(path, ROOMY)) as store:
            store.add_events([event()], 0)
            assert ids(store) == ["id0", "old"]
        database.execute("PRAGMA user_version = 10")
    with pytest.raises(UserError, match="later release"):
        EventStore(path, ROOMY)
    path.write_text("my notes, which are no database " * 10)
    with pytest.raises(UserError, match="cannot use"):
        EventStore(path, ROOMY)
    assert path.read_text().startswith("my notes")


def exported(store):
    return list(csv.DictReader(io.StringIO(b"".join(csv_chunks(store, ALL)).decode("utf-8-sig"), newline="")))


def test_export_has_every_event_once_even_when_times_are_equal(store):
    store.add_events((event(number, start_us=ORIGIN_US) for number in range(4500)), 0)
    rows = exported(store)
    assert sorted(row["id"] for row in rows) == sorted(f"id{number}" for number in range(4500))
    assert (rows[0]["start"], rows[0]["duration_s"]) == ("2023-11-14T22:13:20.000+00:00", "2.0")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_export_keeps_formulas_as_text(store, name):
    store.add_events([event(zone=name, action=name, cameras=[name], model=name, id=name)], 0)
    [row] = exported(store)
    assert {row[column] for column in ("id", "zone", "action", "cameras", "model")} == {"'" + name}


def test_export_keeps_other_names_as_they_are(store):
    store.add_events([event(zone='Küche, "links"\n;=1', phase="started", end_us=None)], 0)
    [row] = exported(store)
    assert (row["zone"], row["end"], row["duration_s"]) == ('Küche, "links"\n;=1', "", "")


def test_an_erased_zone_is_in_no_file_and_does_not_come_back(store):
    events = [event(0, zone="bedroom-7"), event(0, id="kept", zone="yard")]
    for _ in range(2):  # the second time, as from the topics
        store.add_events(events, 0)
        store.add_silhouettes([*scene("bedroom-7"), *scene("yard")])
        if ids(store) != ["kept"]:
            store.add_zones({"bedroom-7": 1, "yard": 1})
            assert erase_zone(store.path.parent, "bedroom-7")["events"] == 1
    assert (ids(store), list(store.zones()), len(clip_seconds(store, "kept"))) == (["kept"], ["yard"], 12)
    assert not any(b"bedroom-7" in path.read_bytes() for path in store.path.parent.iterdir())

    later_us = now_us() + SECOND_US
    store.add_events(
        [event(1, zone="bedroom-7", start_us=later_us), event(2, zone="bedroom-7", replayed=True)], later_us
    )
    assert ids(store) == ["id1", "id2", "kept"]


def test_erasing_a_time_also_cuts_it_from_the_events_beside_it(store):
    events = [event(number, start_us=ORIGIN_US + at_s * SECOND_US) for number, at_s in enumerate((1, 4, 9))]
    for first in (True, False):
        store.add_events(events, 0)
        store.add_silhouettes(scene())
        if first:
            erase_zone(store.path.parent, "hall", ORIGIN_US + 3_500_000, ORIGIN_US + 7 * SECOND_US)
        assert (ids(store), clip_seconds(store, "id0")[-1]) == (["id2", "id0"], 3.25)


def test_an_event_can_be_marked_when_only_the_store_has_its_silhouettes(store, tmp_path):
    store.add_events([event(start_us=ORIGIN_US + 4 * SECOND_US), event(9)], 0)
    store.add_silhouettes(scene())
    marks = Marks(Settings(), store, SilhouetteBuffer(), Mock(), tmp_path / "marks")

    mark = marks.add("id0", "wave", ask_broker=False)

    assert (mark.verdict, marks.of(store.clip("id0")[0])) == ("wrong", mark)
    assert list(Recording(marks.folder / f"{mark.id}.avro")) == store.clip("id0")[1]
    with pytest.raises(UserError, match="no silhouettes"):
        marks.add("id9", None, ask_broker=False)


def test_silhouettes_leave_the_memory_after_an_hour_even_if_there_is_room():
    buffer, hour_us = SilhouetteBuffer(), 3600 * SECOND_US
    buffer.add(scene(), 0)
    buffer.add(scene("yard"), hour_us // 2)
    buffer.add([], hour_us + 1)
    held = [len(buffer.between(zone, ORIGIN_US, ORIGIN_US + 20 * SECOND_US)) for zone in ("hall", "yard")]
    assert held == [0, len(scene("yard"))]
