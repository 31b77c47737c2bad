"""An alert's life, and what the state file keeps of it."""

import json
import sqlite3
from contextlib import closing

import pytest

from schemas.errors import UserError
from streams.alerts import life, state_file
from streams.alerts.evaluator import RuleEvaluator
from streams.alerts.life import AlertLives, Life
from streams.alerts.state_file import StateFile, erase_zone
from streams.alerts.triggers.base import Ending
from tests.streams.alerts.parts import Room, at, rules_of
from tests.streams.alerts.test_evaluator import feed

CHANNELS = "channels = { desk.stdout = true, nurse.stdout = true, boss.stdout = true }\n"
STEPS = "escalate = [{ after_s = 90, notify = 'nurse' }, { after_s = 180, notify = 'boss' }]"
FIELDS_OF_0_1 = [
    "id",
    "rule",
    "kind",
    "severity",
    "zone",
    "message",
    "time",
    "action",
    "confidence",
    "camera",
    "events",
    "replayed",
]
DAY_S = 86_400


def raised(rule, zone="hall", start_s=0):
    rules = rules_of(f"{CHANNELS}[rules.r]\n{rule}")
    room = Room(zone).put(1, "standing").wait(start_s, max(start_s, 1)).act(1, "fall").put(1, "floor").wait(2)
    (alert,) = feed(RuleEvaluator(rules), room.records)
    lives = AlertLives(rules, "rules")
    lives.raise_alert(alert, at(0))
    return lives, alert.id


def told(lives, *times_s):
    """Over a restart before each time."""
    notices = lives.take_notices()
    for time_s in times_s:
        saved = [Life.model_validate_json(each.model_dump_json()) for each in lives.open.values()]
        lives.__init__(lives._rules, "rules", saved)
        lives.tick(at(time_s))
        notices += lives.take_notices()
    return [
        (round(each.change.changed.timestamp() - at(0) / 1e6), each.change.change, each.channels) for each in notices
    ]


def test_repeats_and_each_step_of_escalation_until_it_is_acknowledged_and_resolved():
    lives, alert = raised(f"on_floor_for_s = 1\nrepeat_s = 60\nupdates = true\n{STEPS}")
    everybody = ["desk", "nurse", "boss"]
    assert told(lives, *range(0, 250, 10)) == [
        (0, "raised", ["desk"]),
        (60, "repeated", ["desk"]),
        (90, "escalated", ["nurse"]),
        (120, "repeated", ["desk", "nurse"]),
        (180, "escalated", everybody),
        (240, "repeated", everybody),
    ]
    for by in ("Ward 2", "somebody else"):
        lives.acknowledge(f"{alert}-3", by, False, at(250))
    assert told(lives, 300, 9 * DAY_S) == [(250, "acknowledged", everybody)]
    lives.end(Ending(alert, 0, "they are up"), at(400))
    (notice,) = lives.take_notices()
    assert (notice.change.state, notice.change.acknowledged_by, notice.channels) == ("resolved", "Ward 2", everybody)
    assert (notice.message.id, notice.message.title, lives.open) == (f"{alert}-7", "Resolved: r in hall", {})


def test_after_a_long_stop_there_is_one_reminder():
    lives, _ = raised(f"actions = 'fall'\nrepeat_s = 60\n{STEPS}")
    assert told(lives, 5000, 5001)[1:] == [(5000, "escalated", ["desk", "nurse", "boss"])]


def test_a_rule_of_0_1_sends_what_it_did_and_no_more():
    lives, alert = raised("actions = 'fall'\nseverity = 'critical'")
    (notice,) = lives.take_notices()
    assert (list(json.loads(notice.message.model_dump_json())), notice.change.subject) == (FIELDS_OF_0_1, 1)
    assert (lives.active_rules(at(29)), lives.active_rules(at(30))) == ({"r"}, set())
    lives.acknowledge(alert, "", False, at(5))
    assert (told(lives, 100), lives.open) == ([(5, "acknowledged", [])], {})


def test_only_the_updates_that_a_rule_asks_for_are_sent():
    lives, alert = raised("on_floor_for_s = 1\nupdates = 'Resolved'\nnotify = 'desk'")
    lives.acknowledge(alert, "", False, at(5))
    assert lives.active_rules(at(500)) == {"r"}
    lives.end(Ending(alert, 0, "they are up"), at(9))
    assert [each[1:] for each in told(lives)] == [("raised", ["desk"]), ("acknowledged", []), ("resolved", ["desk"])]


def test_a_fall_stays_open_for_a_day_or_for_as_long_as_it_repeats():
    assert [each[:2] for each in told(raised("actions = 'fall'")[0], DAY_S - 1, DAY_S)][1:] == [(DAY_S, "resolved")]
    assert told(raised("actions = 'fall'\nrepeat_s = 60")[0], 3 * DAY_S)[-1][1] == "repeated"


def test_an_alert_whose_cause_is_lost_goes_on_until_it_is_acknowledged():
    lives, alert = raised("on_floor_for_s = 1\nrepeat_s = 60")
    lives.keep_following([], at(10))
    assert told(lives, 60)[-1][1] == "repeated"
    lives.acknowledge(alert, "", False, at(70))
    assert lives.open == {}


def test_open_alerts_are_bounded(monkeypatch):
    monkeypatch.setattr(life, "MAX_OPEN", 2)
    lives, lasting = raised("on_floor_for_s = 1")
    for name in "abc":
        lives.raise_alert(
            lives.open[lasting].latest.model_copy(update={"id": name, "alert_id": name, "lasting": False}), 0
        )
    assert list(lives.open) == [lasting, "c"]


def save(store, lives, memories=()):
    messages = [notice.message for notice in lives.take_notices() if notice.channels]
    store.save("cluster", {}, memories, {"desk": messages}, lives=lives.changed.values())
    lives.changed.clear()


def test_a_channel_that_is_down_keeps_one_reminder_and_none_once_it_is_answered(tmp_path):
    lives, alert = raised("actions = 'fall'\nrepeat_s = 60")
    with closing(StateFile(tmp_path / "state.db")) as store:
        for time_s in range(0, 600, 60):
            lives.tick(at(time_s))
            save(store, lives)
        assert store.parked == {"desk": 2}
        lives.acknowledge(alert, "Ward 2", False, at(600))
        save(store, lives)
        assert (store.parked, store.next_parked("desk")[1].change, store.open_lives()) == ({"desk": 1}, "raised", [])

        later = AlertLives(lives._rules, "rules", find_closed=store.find_life)
        later.acknowledge(alert, "", True, at(700))
        (notice,) = later.take_notices()
        assert (notice.change.false_alarm, notice.change.acknowledged_by) == (True, "Ward 2")


def test_erasing_leaves_nothing_of_a_zone_or_a_time_and_all_the_rest(tmp_path, monkeypatch):
    path, evaluator = tmp_path / "state.db", RuleEvaluator(rules_of("rules.r.on_floor_for_s = 1"))
    monkeypatch.setattr(state_file, "LOCK_TIMEOUT_S", 0)
    with closing(StateFile(path)) as store:
        for zone, start_s in (("private-room", 0), ("private-room", 100), ("hall", 0)):
            feed(evaluator, Room(zone).put(1, "floor").wait(5).records)
            save(store, raised("actions = 'fall'", zone, start_s)[0], evaluator.changed.values())
        with pytest.raises(UserError, match="running already"):
            erase_zone(path, "hall")

    assert erase_zone(path, "private-room", at(50), at(150)) == 1
    with closing(StateFile(path)) as store:
        assert (len(store.open_lives()), store.parked, len(store.memories())) == (2, {"desk": 2}, 2)
        assert [store.is_erased("private-room", at(time_s)) for time_s in (0, 100)] == [False, True]
    assert erase_zone(path, "private-room") == 1
    assert not any(b"private-room" in file.read_bytes() for file in tmp_path.glob("state.db*"))
    with closing(StateFile(path)) as store:
        assert ([each.latest.zone for each in store.open_lives()], store.parked) == (["hall"], {"desk": 1})
        assert [
            store.is_erased(*each) for each in (("private-room", at(0)), ("private-room", 2**52), ("hall", at(0)))
        ] == [True, False, False]


def test_erasing_says_so_if_a_reader_keeps_the_data_in_the_log(tmp_path, monkeypatch):
    path = tmp_path / "state.db"
    monkeypatch.setattr(state_file, "LOCK_TIMEOUT_S", 0)
    StateFile(path).close()
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM zones").fetchall()
        with pytest.raises(UserError, match="its log still holds erased data"):
            erase_zone(path, "hall")
