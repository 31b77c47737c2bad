"""The page's list of alerts."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionstream.web.alerts import MOST_OPEN, Alerts
from actionstream.web.folder import erase_zone
from actionstream.web.store import Bounds, EventStore
from producers.simulator import ORIGIN_US
from streams.alerts.health import AlertsHealth
from tests.actionstream.web.rooms import alert
from tests.actionstream.web.stage import scene

LIFE = [
    {"lasting": True},
    {"lasting": True, "sequence": 1, "state": "acknowledged"},
    {"sequence": 2, "state": "resolved"},
]
NOW = datetime.now(UTC)


def opened(folder):
    return closing(EventStore(folder / "events.sqlite", Bounds(100, 90, 100)))


@pytest.fixture
def store(tmp_path):
    with opened(tmp_path) as store:
        yield store


def states(alerts):
    return [(each["state"], each["open"]) for name in ("open", "past") for each in alerts.overview()[name]]


def health(open_alerts, seconds=0):
    return AlertsHealth(source="rules", rules_file="r", time=NOW + timedelta(seconds=seconds), open_alerts=open_alerts)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=5))
def test_the_latest_step_counts_in_any_order_and_after_a_restart(tmp_path_factory, steps):
    with opened(tmp_path_factory.mktemp("store")) as store:
        alerts = Alerts(store)
        for step in steps:
            alerts.add([alert("a", "hall", ORIGIN_US, changed=NOW + timedelta(seconds=step), **LIFE[step])])
        expected = [("raised", True), ("acknowledged", True), ("resolved", False)][max(steps)]
        assert states(alerts) == states(Alerts(store)) == [expected]


def test_a_critical_alert_is_not_pushed_out_by_newer_ones(store):
    alerts = Alerts(store)
    alerts.add([alert("fall", "hall", ORIGIN_US)])
    alerts.add(alert(f"walk{number}", "hall", ORIGIN_US, severity="info") for number in range(MOST_OPEN + 5))
    shown = alerts.overview()
    assert (shown["open"][0]["alert_id"], len(shown["open"]), shown["open_count"]) == ("fall", MOST_OPEN, MOST_OPEN + 6)


def test_an_alert_that_its_service_has_lost_closes_and_can_come_back(store):
    alerts, fall = Alerts(store), alert("a", "hall", ORIGIN_US, changed=NOW)
    alerts.add([fall])
    for report, is_open in ((health(0, 1), True), (health(1, 60), True), (health(0, 60), False)):
        alerts.add_health([report])
        alerts.maintain()
        assert states(alerts) == [("raised", is_open)]
    alerts.add([fall])
    assert states(alerts) == [("raised", True)]


def test_a_service_that_died_while_the_page_was_stopped_is_missed(store):
    Alerts(store).add_health([health(0, -60)])
    shown = Alerts(store).overview()
    assert (shown["running"], "have not run since" in shown["problems"][0]) == (False, True)


def test_an_erased_alert_and_its_silhouettes_do_not_come_back(store):
    fall = alert("a", "bedroom-7", ORIGIN_US)
    (alerts := Alerts(store)).add([fall])
    store.add_silhouettes(scene("bedroom-7"))
    assert len(alerts.clip("a")[1]) > 50
    assert erase_zone(store.path.parent, "bedroom-7")["alerts"] == 1
    assert Alerts(store).add([fall]) == []
    assert not any(b"bedroom-7" in path.read_bytes() for path in store.path.parent.iterdir())
