import csv
import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import actionstream
from actionstream.cli import app
from schemas.errors import UserError
from schemas.records import Event, Presence
from streams.summary import summarize
from tests.streams.alerts.parts import Room, at, publish

MIDNIGHT = "2026-06-01T00:00:00+00:00"
HOUR_S, DAY_S = 3600, 86_400


def days_of(room, since_s=0, until_s=DAY_S, timezone=UTC, records=None, **options):
    changes, events = ([each for each in records or room.records if type(each) is kind] for kind in (Presence, Event))
    since_us, until_us, known_us = (at(time_s, room.origin) for time_s in (since_s, until_s, room.now_s))
    return summarize(changes, events, since_us, until_us, timezone, known_until_us={room.zone: known_us}, **options)


def hours(room, count):
    return room.wait(count * HOUR_S, count * HOUR_S)


def a_day(zone="hall", origin=MIDNIGHT):
    room = hours(Room(zone, origin).put(1, "lying bed"), 2)
    room.put(1, "sitting bed").wait(60, 60).put(1, "standing").act(1, "walk", 40).remove(1).wait(500, 500)  # 02:10
    room.put(2, "standing").act(2, "walk", 20).act(2, "fall", 2).put(2, "floor").wait(578, 578).put(2, "lying bed")
    room.wait(2400, 2400).sight(False)  # 03:00
    hours(room, 1).sight(True)
    hours(room, 4).put(2, "standing").put(2, "sitting chair").put(3, "sitting chair")  # 08:00
    return hours(hours(room, 2).remove(3).remove(2), 10)


EXPECTED = {
    "zone": "hall",
    "day": "2026-06-01",
    "present_s": 9 * HOUR_S - 500,
    "walking_s": 60,
    "sitting_s": 2 * HOUR_S + 60,
    "lying_s": 6 * HOUR_S + 2400 + 578,
    "on_floor_s": 578,
    "blind_s": HOUR_S,
    "unknown_s": 4 * HOUR_S,
    "up_at_night": 1,
    "falls": 1,
    "most_people": 2,
    "areas_s": {"bed": 6 * HOUR_S + 2460, "chair": 2 * HOUR_S},
}


def test_a_day():
    (day,) = days_of(a_day())
    assert day.as_dict() == EXPECTED
    states = "lying sitting walking empty walking standing on_floor lying blind lying sitting empty unknown"
    assert [span.state for span in day.timeline] == states.split()
    assert [(each.kind, each.time_us) for each in day.moments] == [
        ("up_at_night", at(7260, MIDNIGHT)),
        ("fall", at(7820, MIDNIGHT)),
    ]
    assert days_of(a_day(), night="1am-9am")[0].up_at_night == 2


def test_repeats_replays_and_a_fall_that_is_cut_in_two_count_once():
    room = a_day()
    replay = [replace(each, replayed=True, id="r" + each.id) for each in room.records if hasattr(each, "id")]
    assert days_of(room, records=room.records + replay + room.records[5:])[0].as_dict() == EXPECTED
    cut = Room(origin=MIDNIGHT).put(1, "standing").act(1, "fall").act(1, "fall").wait(60).act(1, "fall")
    assert days_of(cut)[0].falls == 2


@pytest.mark.parametrize(("day", "length_h"), [("2026-03-29T00:00+01:00", 23), ("2026-10-25T00:00+02:00", 25)])
def test_a_day_on_which_the_clocks_change(day, length_h):
    room = hours(Room(origin=day).put(1, "sitting"), 60)
    first, second = days_of(room, 0, 30 * HOUR_S, ZoneInfo("Europe/Paris"))
    assert (first.sitting_s, second.sitting_s) == (length_h * HOUR_S, (30 - length_h) * HOUR_S)


def test_somebody_who_was_lost_asleep_and_gets_up_and_a_walk_whose_end_was_lost():
    room = hours(hours(Room(origin=MIDNIGHT).put(1, "lying bed"), 1).remove(1, "lost"), 1)
    room.put(2, "sitting bed").put(2, "standing").act(2, "walk", 30).records.pop()
    (day,) = days_of(hours(room.put(2, "sitting"), 5))
    assert (day.up_at_night, day.walking_s) == (1, 30)


@given(st.lists(st.integers(0, 2 * DAY_S), min_size=1, max_size=4, unique=True))
def test_the_parts_of_any_cut_add_up_and_the_timeline_has_no_holes(cuts):
    edges, room = sorted({0, *cuts, 2 * DAY_S}), a_day()
    parts = [day for since_s, until_s in pairwise(edges) for day in days_of(room, since_s, until_s)]
    for name in ("present_s", "walking_s", "lying_s", "blind_s", "falls", "up_at_night"):
        assert sum(getattr(day, name) for day in parts) == EXPECTED[name]
    spans = [span for day in parts for span in day.timeline]
    assert [span.start_us for span in spans] == [at(0, MIDNIGHT), *(span.end_us for span in spans[:-1])]


def test_the_command_as_a_table_csv_and_json(memory_kafka):
    def printed(*options):
        return CliRunner().invoke(app, ["summary", "--timezone", "utc", *options], catch_exceptions=False).stdout

    origin = datetime.fromtimestamp((time.time() // DAY_S - 3) * DAY_S, UTC)
    records = a_day(origin=origin.isoformat()).records + a_day("=1+1", origin.isoformat()).records
    publish(memory_kafka, records + Room("store", origin.isoformat()).wait(20).records)
    day = origin.date().isoformat()

    assert json.loads(printed("--zone", "Hall", "--json")) == EXPECTED | {"day": day}
    formula, hall, store = csv.DictReader(
        printed("--csv", "--since", day, "--until", day.replace("-", "/")).splitlines()
    )
    assert (formula["zone"], float(hall["in_chair_s"]), store["in_chair_s"], hall["falls"]) == ("'=1+1", 7200, "0", "1")
    heading, row = printed("--zone", "hall", "--since", f"{day} 08:00").splitlines()
    assert (
        " ".join(row.split()) == f"hall {day} 2:00:00 0:00:00 2:00:00 0:00:00 0:00:00 0 0 0:00:00 4:00:00 chair 2:00:00"
    )
    assert heading.index("Areas") == row.index("chair")
    assert actionstream.summary(since="today") == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"since": "03/04/2026"}, "is not a time"),
        ({"since": "2026-02-30"}, "is not a time"),
        ({"since": "today", "until": "yesterday"}, "must begin before it ends"),
        ({"night": "late"}, "the night: expected a span"),
        ({"timezone": "Mars"}, "unknown time zone"),
        ({"input": "missing.mp4"}, "does not exist"),
    ],
)
def test_a_mistake_is_named_before_anything_is_read(options, cause):
    with pytest.raises(UserError, match=cause):
        actionstream.summary(**options)
