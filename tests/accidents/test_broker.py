"""Accidents of a whole broker."""

import json
import shutil
import signal
import time
import urllib.request

import pytest

from models.registry import starter_model
from producers.simulator import perform, ring, write_session
from schemas.recording import Recording
from schemas.records import Features
from streams.broker import free_port
from streams.topics.model_table import model_in_force, publish_model
from tests.accidents.parts import entries, events_of, events_on_page, filming, send
from tests.brokers import use_broker, wait_until
from tests.chain import chain_model, timeline
from tests.streams.alerts.parts import action
from tests.topics import events, seconds_ago

FIRST = chain_model(1)


@pytest.fixture
def alerts(command, tmp_path):
    def start(name="rules", wait=True, **variables):
        (rules := tmp_path / f"{name}.toml").write_text('rules.any.actions = "*"')
        process = command("alerts", rules, **variables)
        process.causes = lambda: [json.loads(line)["events"][-1] for line in process.lines()]
        if wait:
            wait_until(lambda: "watching" in process.log())
        return process

    return start


def test_services_wait_for_a_broker_that_starts_after_them(broker, monkeypatch, worker, command, alerts, tmp_path):
    monkeypatch.setenv("ACTIONSTREAM_BROKER", broker.address)
    session = write_session(
        tmp_path / "ann", perform([("wave_two", 3)], seed=2, pause_s=(1, 1)), ring(1), input="silhouettes"
    )
    working, alerting, camera = worker(wait=False), alerts(wait=False), command("camera", session / "site.toml")
    logs = [working.log.read_text, alerting.log, camera.log]
    wait_until(lambda: all("cannot reach the broker" in log() for log in logs))
    assert all("waiting: cannot reach the broker" in log() for log in logs)
    assert (working.healthy(), working.get("/alive")) == (False, "ok\n")
    assert command("events").wait(30) == 1

    broker.start()

    assert camera.wait(90) == 0
    wait_until(alerting.lines)
    assert json.loads(alerting.lines()[0])["action"] == "wave_two"
    assert working.healthy()


def test_an_outage_ends_no_process_and_a_stop_during_it_is_quiet(broker, monkeypatch, worker, alerts):
    broker.start()
    kafka = use_broker(monkeypatch, broker.address)
    # Whether librdkafka aborts depends on the moment of a commit, so they start one by one, and meet several outages.
    working, alerting = worker(), [alerts(f"rules-{number}") for number in range(5)]

    for outage_s, kill in ((10, True), (20, False), (10, False)):
        time.sleep(6)  # for a commit
        broker.stop(kill)
        time.sleep(outage_s)
        if outage_s == 20:
            working.stop()
        broker.start()
    send(kafka, punch := action("punch", 0))

    wait_until(lambda: all(each.lines() or each.poll() is not None for each in alerting))
    time.sleep(6)  # for one more commit
    assert [(each.poll(), each.causes()) for each in alerting] == [(None, [punch[0].id])] * 5
    assert (working.process.returncode, "Traceback" in working.log.read_text()) == (0, False)


def test_every_process_carries_on_with_a_wiped_broker(broker, monkeypatch, worker, command, alerts, tmp_path):
    broker.start()
    broker.stop()  # so that the partitions' epochs are later than the next cluster's
    broker.start()
    kafka, path = use_broker(monkeypatch, broker.address), tmp_path / "all.avro"
    publish_model(kafka, FIRST, "hall")
    broker.stop(kill=True)
    broker.start()
    working, port = worker(checkpoint_s=1), free_port()
    alerting = alerts(ACTIONSTREAM_METRICS_PORT=str(port))
    printing, recording = command("events", "--json", "--from-start"), command("record", "-o", path)
    page = command("web", "--port", 0, "--data", tmp_path / "web")
    wait_until(lambda: "Recording" in recording.log() and page.lines())

    def on_the_page():
        return {each["id"] for each in events_on_page(page.lines()[0])}

    with filming(kafka, monkeypatch, timeline("a", "p" * 1200, start_us=seconds_ago(0))):
        wait_until(lambda: len(alerting.lines()) > 3 and printing.lines())
        broker.stop(kill=True)
        shutil.rmtree(broker.folder / "data")
        broker.start()
        wait_until(lambda: "replaced" in working.log.read_text(), 60)
        found = wait_until(lambda: len(found := events(kafka)) > 20 and found)
        ids = {event.id for event in found if event.phase == "started"}
        wait_until(
            lambda: ids <= set(alerting.causes()) and ids <= {json.loads(each)["id"] for each in printing.lines()}, 40
        )
        wait_until(lambda: max(ids, key=[event.id for event in found].index) in on_the_page(), 40)
        first = next(each.sequence for each in entries(kafka) if isinstance(each, Features))
        wait_until(lambda: first + 8 in {each.sequence for each in Recording(path) if isinstance(each, Features)}, 40)
        working.stop()
        restarted = worker()
        wait_until(lambda: restarted.metric("actionstream_events_total"))

    assert {event.model for event in events(kafka)} == {FIRST.id} == {model_in_force(kafka, "hall").id}
    assert first in {each.sequence for each in Recording(path) if isinstance(each, Features)}
    assert all("was replaced" in each.log() for each in (alerting, printing, recording, page))
    assert b"actionstream_topic_resets_total 1" in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read()


def test_a_power_cut_brings_back_nothing_old_and_hides_nothing_new(broker, monkeypatch, worker, alerts, tmp_path):
    """The broker comes back with a copy of its data from a little earlier."""
    broker.start()
    kafka, records = use_broker(monkeypatch, broker.address), timeline("a", "p" * 200, "yard", seconds_ago(50))
    publish_model(kafka, FIRST, all_zones=True)
    zones = ["hall", "porch", "stairs", "lobby"]
    send(kafka, [event for n in range(20) for event in action("old", 2 * n, zone=zones[n % 4])])
    time.sleep(1.1)  # the system knows a process's launch to within a second
    alerting, stopped = alerts(), alerts("stopped")
    send(kafka, records[:10])
    broker.process.send_signal(signal.SIGSTOP)
    shutil.copytree(broker.folder / "data", tmp_path / "earlier")
    broker.process.send_signal(signal.SIGCONT)
    working = worker(silence_s=600, checkpoint_s=600)
    send(kafka, lost := [action("lost", 100 + n, zone=zone)[0] for n, zone in enumerate(zones * 2)])
    send(kafka, records[10:20])
    wait_until(lambda: all({each.id for each in lost} <= set(p.causes()) for p in (alerting, stopped)))
    wait_until(lambda: working.metric("actionstream_records_total") == 24)
    stopped.terminate()
    stopped.wait(30)
    before = entries(kafka)

    broker.stop(kill=True)
    working.process.send_signal(signal.SIGSTOP)  # so that the partition has grown past its offset when it looks
    shutil.rmtree(broker.folder / "data")
    (tmp_path / "earlier").rename(broker.folder / "data")
    broker.start()
    # Fewer than were lost in some partitions, and more in another.
    send(kafka, new := [action("new", 200 + n, zone=zone)[0] for n, zone in enumerate(zones + zones[:1] * 6)])
    send(kafka, records[20:50])
    working.process.send_signal(signal.SIGCONT)
    restarted = alerts("stopped")

    for process in (alerting, restarted):
        wait_until(lambda process=process: {each.id for each in new} <= set(process.causes()), 40)
        assert [cause for cause in process.causes() if "-old-" in cause] == []
        assert len(process.causes()) == len(set(process.causes()))
        assert "replaced or cut short" in process.log()
    time.sleep(2)
    send(kafka, records[50:51])  # a backlog is held until something more arrives
    expected = events_of(before + entries(kafka)[14:], starter_model(), FIRST)
    wait_until(lambda: expected[-1] in events(kafka), 60)
    assert all(event in expected for event in events(kafka) if event.zone == "yard")
    assert working.metric("actionstream_topic_resets_total") > 0
