"""The page's store as the history of Day, `summary` and `mark`."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

import actionstream
from actionstream.service.folder import DataFolder
from actionstream.web.days import week_of
from actionstream.web.folder import erase_zone
from actionstream.web.gaps import AWAIT_CHANGES_S, PresenceGaps
from actionstream.web.history import add_presence
from actionstream.web.store import EventStore
from producers.simulator import ORIGIN_US
from schemas.recording import Recording
from schemas.records import SECOND_US, Presence, Status
from tests.actionstream.web.rooms import subject
from tests.actionstream.web.stage import event, now_us, scene

DAY = datetime.fromtimestamp(ORIGIN_US / SECOND_US, UTC).date()


def at(minutes):
    return ORIGIN_US + minutes * 60 * SECOND_US


def change(minutes, kind, posture="lying", people=1, can_see=True):
    return Presence(f"{minutes}", "hall", at(minutes), kind, 1, True, posture, False, [], people, can_see, False)


@pytest.fixture
def store(tmp_path):
    with closing(EventStore(tmp_path / "events.sqlite")) as store:
        add_presence(store, [change(0, "arrived")])
        store.add_zones({"hall": at(10)})
        yield store


@pytest.mark.parametrize(
    ("log", "later", "subjects", "expected"),
    [
        ("new", [], [], [("lying", 10), ("blind", 30), ("empty", 10)]),
        ("new", [change(40, "arrived", "sitting")], [subject(1)], [("lying", 10), ("blind", 30), ("sitting", 10)]),
        ("new", [], [subject(1)], [("lying", 10), ("blind", 30), ("lying", 10)]),
        ("old", [], [subject(1)], [("lying", 50)]),
        ("old", [change(10, "lost", people=0, can_see=False)], [], [("lying", 10), ("blind", 30), ("empty", 10)]),
    ],
    ids=["wiped", "wiped, with a new worker", "wiped, with the same worker", "only the page stopped", "forgotten"],
)
def test_a_state_is_carried_across_a_gap_only_if_nothing_was_lost(store, log, later, subjects, expected):
    PresenceGaps(store).note_log("old", at(0))
    (gaps := PresenceGaps(store)).note_log(log, at(39))
    status = Status("hall", at(40), False, bool(subjects), False, 0, None, {}, None, "m", [])
    gaps.add_statuses([replace(status, subjects=subjects)], 0)
    gaps.store_gaps(1)
    add_presence(store, later)
    gaps.store_gaps(AWAIT_CHANGES_S)
    spans = [each for each in week_of(store, "hall", DAY, UTC, at(50))[-1]["timeline"] if each.state != "unknown"]
    assert [(each.state, (each.end_us - each.start_us) / 60e6) for each in spans] == expected


def test_a_state_is_not_carried_across_an_erased_time(store, tmp_path):
    add_presence(store, [change(15, "left", people=0), change(40, "arrived", "sitting")])
    erase_zone(tmp_path, "hall", at(10), at(20))
    [day] = week_of(store, "hall", DAY, UTC, at(50))[-1:]
    assert [round(day[name] / 60) for name in ("lying_s", "blind_s", "sitting_s")] == [10, 30, 10]


def test_summary_and_mark_reach_what_only_the_page_of_a_running_site_still_has(
    store, memory_kafka, tmp_path, monkeypatch
):
    store.add_events([fall := event(id="0123abcd99", action="fall", start_us=ORIGIN_US + 2 * SECOND_US)], now_us())
    store.add_silhouettes(scene())
    monkeypatch.setenv("ACTIONSTREAM_DATA", str(tmp_path))
    asked, marks = {"since": DAY, "until": DAY, "timezone": "UTC"}, tmp_path / "marks"
    with (folder := DataFolder(tmp_path)).running():
        folder.write_report({"broker": {"address": "127.0.0.1:1"}})
        assert actionstream.summary(**asked) == []  # that site has another broker
        folder.write_report({"broker": {"address": memory_kafka.broker}})
        [day] = actionstream.summary(**asked)
        by_id = actionstream.mark("0123abcd", "wrong", marks=marks)
        by_time = actionstream.mark(fall.start_us // SECOND_US, "right", marks=marks)
        missed = actionstream.mark_missed("bend", *(at(0) // SECOND_US + n for n in (2, 3)), zone="hall", marks=marks)
    assert (day.lying_s, day.falls) == (600, 1)
    assert (by_id.id, by_id.action, by_time.action, missed.reported) == (by_time.id, "other", "fall", None)
    assert len(list(Recording(marks / f"{by_id.id}.avro"))) == 4 * 4 * 2  # the event and a second around it
