"""No camera restart, model switch, loss of sight or restart of the alerts loses, restarts or doubles an alert."""

from itertools import islice

import pytest

from streams.alerts.evaluator import RuleEvaluator, time_of
from tests.streams.alerts.night import FALL_S, RULES, UP_S, night, seconds, troubled_night
from tests.streams.alerts.test_evaluator import restarted

OF_PEOPLE = sorted(RULES.rules.keys() - {"blind", "offline"})


def lives(records, kill_every=10**9):
    """By rule: when each alert's cause began, when it was raised, and when it was resolved."""
    evaluator, alerts, records = RuleEvaluator(RULES), {}, iter(records)
    while some := list(islice(records, kill_every)):
        for record in some:
            evaluator.on_record(record)
            for alert in evaluator.take_alerts():
                assert alert.id not in alerts
                alerts[alert.id] = [alert.rule, seconds(alert.time_us), seconds(time_of(record)), None]
            for ending in evaluator.take_endings():
                assert ending.reason
                alerts[ending.alert_id][3] = seconds(ending.time_us)
        evaluator = restarted(evaluator)
    return {name: [tuple(each[1:]) for each in alerts.values() if each[0] == name] for name in RULES.rules}


def near(expected):
    """A posture takes a moment to settle."""
    return [tuple(None if time is None else pytest.approx(time, abs=1.5) for time in each) for each in expected]


def test_a_quiet_night():
    down = [(FALL_S, FALL_S + 60, UP_S + 5)]
    assert lives(night()) == {
        "fall": near([(20, 20, None)]),
        "lie": near([(21, 21, None)]),
        "long": near([(21, 81, None)]),
        "sequence": near([(21, 81, None)]),
        "count": near([(81, 81, None)]),
        "still": near([(81, 81, UP_S)]),
        **{name: near(down) for name in ("floor", "alone", "fallen", "lying", "rug")},
        "enters": near([(20, 20, None)]),
        "leaves": near([(17, 17, None), (181, 181, None)]),
        "away": near([(17, 77, 178)]),
        "above": near([(2, 77, 192)]),
        "below": near([(17, 77, 178)]),
        "blind": [],
        "offline": [],
    }


def test_every_accident_before_and_after_each_alert_changes_nothing():
    assert lives(troubled_night(), kill_every=7) == {name: near(each) for name, each in lives(night()).items()}


def test_an_alert_that_falls_due_while_no_camera_can_see():
    quiet, found = lives(night()), lives(night(blind=((70, 95),)), kill_every=50)
    # These need to see: an action, stillness, and that nobody is there.
    later = {"long": 95, "sequence": 95, "count": 95, "still": 95, "below": 100}
    for name in OF_PEOPLE:
        expected = [(began, later.get(name, raised), ended) for began, raised, ended in quiet[name]]
        assert [each[1:] for each in found[name]] == near([each[1:] for each in expected]), name


@pytest.mark.parametrize(("blind_as", "rules"), [("abstaining", ["blind"]), ("offline", ["blind", "offline"])])
def test_an_outage_is_one_alert_through_restarts_and_a_model_switch(blind_as, rules):
    found = lives(night(((50, 3, False), (110, 8, True)), (60, 120), ((30, 140),), blind_as), kill_every=7)
    assert [name for name in ("blind", "offline") if found[name]] == rules
    assert found["blind"] == near([(30, 90, 145)])
    assert [(began, ended) for began, _, ended in found["offline"]] == near([(30, 140)] * ("offline" in rules))
