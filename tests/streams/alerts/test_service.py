"""The `alerts` command as a process, with real brokers and receivers."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from collections import defaultdict
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

import actionstream
from actionstream.cli import app
from producers.kafka import deliver, make_producer
from schemas.errors import UserError
from schemas.records import Event
from streams.alerts import feed
from streams.alerts.evaluator import time_of
from streams.broker import free_port, in_memory_broker
from tests.brokers import end, use_broker, wait_until
from tests.streams.alerts.night import RULES_TEXT, night, seconds, troubled_night
from tests.streams.alerts.parts import Room, action, publish, status
from tests.streams.alerts.test_accidents import lives
from tests.streams.alerts.test_rules import SMALLEST


@pytest.fixture
def start(tmp_path, spawn):
    """Starts the command on a rules file. `.printed()` gives the alerts on its standard output, over restarts too."""

    def start(text, *options, name="rules", wait=True, **popen):
        rules, out, log = (tmp_path / f"{name}.{suffix}" for suffix in ("toml", "out", "log"))
        rules.write_text(text)
        with out.open("a") as stdout, log.open("w") as stderr:
            process = spawn("alerts", rules, *options, stdout=stdout, stderr=stderr, **popen)
        process.printed = lambda: [json.loads(line) for line in out.read_text().split("\n")[:-1]]
        process.log = log.read_text
        if wait:
            wait_until(lambda: "watching" in process.log() or process.poll() is not None)
            assert process.poll() is None, process.log()
        return process

    return start


def causes(alerts):
    return [alert["events"][-1] for alert in alerts]


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def kill(process):
    process.kill()
    process.wait()


def test_no_alert_is_lost_to_a_dead_receiver_or_a_kill_and_repeats_keep_their_key(
    apache_kafka, start, receiver, mosquitto
):
    rules = f"""
    channels.desk.webhook = "{receiver.url}?token=hunter2"
    channels.home.mqtt = "{mosquitto.start().url}"
    rules.fight.actions = ["punch"]
    rules.flurry = {{ actions = ["punch"], count = 4, within_s = 100 }}
    rules.calm = {{ actions = ["punch"], cooldown_s = 1000 }}
    """
    punches = [action("punch", 2 * n, zone=f"zone-{n % 3}") for n in range(36)]
    expected = {("fight", started.id) for started, _ in punches}
    expected |= {("flurry", punches[n][0].id) for n in range(36) if n // 3 % 4 == 3}
    expected |= {("calm", started.id) for started, _ in punches[:3]}
    messages = mosquitto.subscribe("actionstream/rules/alerts/#")
    availability = mosquitto.subscribe("actionstream/rules/availability")

    def punch(first, last):
        publish(apache_kafka, [event for pair in punches[first:last] for event in pair])

    def by_mqtt():
        return [json.loads(message.payload) for message in messages]

    def found(alerts):
        return {(alert["rule"], alert["events"][-1]) for alert in alerts}

    # The receiver is down. MQTT does not wait for it.
    process = start(rules)
    punch(0, 8)
    wait_until(lambda: len(found(by_mqtt())) == 11 and "channel desk failed" in process.log())
    assert "hunter2" not in process.log()
    kill(process)
    wait_until(lambda: availability[-1].payload == b"offline", what="the last will")

    # Events come while nothing runs, some of them again. The next process dies between a delivery and its answer.
    punch(4, 20)
    hanging, released = threading.Event(), threading.Event()

    def hang_on_the_fifth(_):
        if len(receiver.requests) == 5:
            hanging.set()
            released.wait(90)
        return 204

    receiver.start().answer = hang_on_the_fifth
    process = start(rules)
    assert hanging.wait(90)
    punch(20, 28)
    kill(process)
    released.set()

    # The receiver comes back while the third process is retrying.
    receiver.stop()
    process = start(rules)
    punch(28, 36)
    wait_until(lambda: "channel desk failed" in process.log())
    receiver.start()
    wait_until(lambda: found(receiver.bodies) >= expected and found(by_mqtt()) >= expected)

    assert found(receiver.bodies) == found(by_mqtt()) == expected
    assert len(receiver.requests) == len(expected) + 1
    assert [headers["Idempotency-Key"] for headers, _ in receiver.requests] == [body["id"] for body in receiver.bodies]
    copies = defaultdict(list)
    for alert in receiver.bodies + by_mqtt():
        copies[alert["rule"], alert["events"][-1]].append(alert)
    assert all(alert == same[0] for same in copies.values() for alert in same)
    assert len({same[0]["id"] for same in copies.values()}) == len(expected)
    assert availability[-1].payload == b"online"


def test_a_first_start_skips_the_past_but_not_what_comes_while_it_joins(kafka, start, receiver):
    publish(kafka, action("punch", 0))
    time.sleep(1.1)  # the system knows a process's launch to within a second
    smallest = SMALLEST.replace("http://127.0.0.1:9000/hook", receiver.start().url)
    process = start(smallest, wait=False)
    publish(kafka, joining := action("kick", 5))
    wait_until(lambda: "watching" in process.log())
    publish(kafka, action("punch", 7, replayed=True) + action("walk", 8) + (last := action("punch", 10)))
    wait_until(lambda: last[0].id in causes(receiver.bodies))
    assert causes(receiver.bodies) == [joining[0].id, last[0].id]
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), "Traceback" in process.log()) == (0, False)


def test_two_files_each_get_every_event_but_one_file_runs_only_once(memory_kafka, start, tmp_path):
    rules = 'rules.any.actions = "*"'
    first, second = start(rules, name="first"), start(rules, "--include-replays", name="second")
    publish(memory_kafka, [action("run", 0, zone=f"zone-{n}", replayed=n < 2)[0] for n in range(12)])
    wait_until(lambda: (len(first.printed()), len(second.printed())) == (10, 12))
    with pytest.raises(UserError, match="running already"):
        invoke("alerts", tmp_path / "first.toml")

    # A replay that was ignored can be tried again with the option.
    end(first)
    first = start(rules, "--include-replays", name="first")
    publish(memory_kafka, action("run", 0, zone="zone-0", replayed=True))
    assert wait_until(lambda: first.printed()[10:])[0]["replayed"]


def test_committed_offsets_stand_in_for_a_lost_state_file(apache_kafka, start, tmp_path):
    rules = 'rules.any.actions = "*"'
    process = start(rules, "--state", tmp_path / "lost.db")
    publish(apache_kafka, before := action("run", 0)[:1])
    wait_until(process.printed)
    end(process)
    publish(apache_kafka, meanwhile := action("jump", 5))
    time.sleep(1.1)
    process = start(rules, "--state", tmp_path / "new.db")
    wait_until(lambda: len(process.printed()) > 1)
    assert causes(process.printed()) == [before[0].id, meanwhile[0].id]


def test_status_rules_a_misspelt_action_and_metrics(memory_kafka, start):
    rules = """
    rules.long = { actions = "run, punsh", min_duration_s = 3 }
    rules.gone = { offline_for_s = 5 }
    """
    port = free_port()
    process = start(rules, env=os.environ | {"ACTIONSTREAM_METRICS_PORT": str(port)})
    started, _ = action("run", 0)
    publish(memory_kafka, [started])
    lasting = [status(4, event_id=started.id, lasted_s=3, scores={"run": 0.9, "punch": 0.1})]
    wait_until(lambda: process.printed() or publish(memory_kafka, lasting))
    wait_until(lambda: len(process.printed()) == 2)
    assert [alert["rule"] for alert in process.printed()] == ["long", "gone"]
    assert "rule long names punsh, but the model of hall knows only run, punch" in process.log()
    delivered = b'actionstream_alerts_delivered_total{channel="stdout"} 2'
    wait_until(lambda: delivered in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read())


def test_a_lost_broker_raises_an_alert_and_does_not_hold_up_stopping(start, monkeypatch):
    with in_memory_broker() as address:
        use_broker(monkeypatch, address)
        process = start('rules.gone = { offline_for_s = 5, zones = "hall" }')
    assert wait_until(process.printed)[0]["kind"] == "offline"
    process.terminate()
    assert (process.wait(25), "Traceback" in process.log()) == (0, False)


def test_a_dry_run_tries_the_past_and_sends_and_saves_nothing(memory_kafka, receiver, tmp_path):
    kick = action("kick", 0)
    publish(memory_kafka, kick + action("walk", 3) + kick + action("punch", 9, replayed=True))
    (tmp_path / "rules.toml").write_text(SMALLEST.replace("http://127.0.0.1:9000/hook", receiver.start().url))
    result = invoke("alerts", tmp_path / "rules.toml", "--dry-run")
    assert causes(map(json.loads, result.stdout.splitlines())) == [kick[0].id]
    assert (result.exit_code, receiver.requests, (tmp_path / "state").exists()) == (0, [], False)


def test_the_consumer_in_the_docs(memory_kafka, pytestconfig, tmp_path):
    page = (pytestconfig.rootpath / "docs/alerts.md").read_text()
    source = re.search(r'```python title="consumer.py"\n(.*?)```', page, re.DOTALL)[1]
    first, last = action("wave", 0, 2.5), action("jump", 5)
    publish(memory_kafka, first + first + last)
    process = subprocess.Popen([sys.executable, "-u", "-c", source], stdout=subprocess.PIPE, text=True, cwd=tmp_path)
    try:
        assert [process.stdout.readline() for _ in range(2)] == ["hall: wave for 2.5 s\n", "hall: jump for 1.0 s\n"]
    finally:
        end(process)


def test_kills_in_a_troubled_night_lose_restart_and_double_nothing(memory_kafka, start):
    def play(since_s, until_s):
        """As a worker's backlog, whose events overtake the rest."""
        records = [each for each in troubled_night() if since_s <= seconds(time_of(each)) < until_s]
        publish(memory_kafka, sorted(records, key=lambda each: not isinstance(each, Event)))

    def told(change):
        return {each["id"]: each for each in process.printed() if each.get("change", "raised") == change}.values()

    quiet = lives(night())
    process = start(RULES_TEXT)
    play(0, 55)
    wait_until(lambda: len(told("raised")) >= 4)
    kill(process)  # with every timer running, and no camera that can see
    play(50, 90)  # a worker that takes over repeats the last seconds
    process = start(RULES_TEXT)
    wait_until(lambda: len(told("raised")) >= 16)
    play(90, 130)
    kill(process)
    process = start(RULES_TEXT)
    play(130, 300)
    wait_until(lambda: len(told("resolved")) >= 9 and len(told("raised")) >= 17)

    began = sorted(
        (each["rule"], seconds(datetime.fromisoformat(each["time"]).timestamp() * 1e6)) for each in told("raised")
    )
    assert began == [(rule, pytest.approx(each[0], abs=1.5)) for rule in sorted(quiet) for each in quiet[rule]]
    assert sorted(each["rule"] for each in told("resolved")) == [
        rule for rule in sorted(quiet) for each in quiet[rule] if each[2]
    ]


def test_a_life_over_a_kill_with_each_way_to_acknowledge_and_edits_of_the_file(
    apache_kafka, start, receiver, mosquitto, tmp_path
):
    rules = f"""
    channels.desk.webhook = "{receiver.start().url}"
    channels.boss.stdout = true
    channels.home.mqtt = "{mosquitto.start().url}"
    [rules.down]
    on_floor_for_s = 5
    repeat_s = 1
    updates = true
    escalate = {{ after_s = 2, notify = "boss" }}
    """
    rooms, by_mqtt = [Room(f"room-{n}") for n in range(4)], mosquitto.subscribe("actionstream/rules/#")

    def told(zone):
        return list({body["id"]: body["change"] for body in receiver.bodies if body["zone"] == zone}.values())

    def last_on(topic):
        return next((each.payload.decode() for each in reversed(by_mqtt) if each.topic.endswith(topic)), "")

    def health():
        (report,) = feed.read_health(apache_kafka)
        return report

    process = start(rules)
    publish(apache_kafka, [record for room in rooms for record in room.put(1, "floor").wait(6).take()])
    wait_until(lambda: all("repeated" in told(room.zone) for room in rooms) and len(actionstream.open_alerts()) == 4)
    assert (json.loads(last_on("zones/room-0"))["on_floor"], last_on("rules/down")) == (True, "ON")
    kill(process)

    # One is acknowledged while nothing runs, so it is never repeated again.
    ids = {each.zone: each.alert_id for each in actionstream.open_alerts()}
    deliver(make_producer(apache_kafka), [{"topic": apache_kafka.topics.acknowledgements, "value": "not JSON"}])
    feed.acknowledge(apache_kafka, ids["room-0"], "night nurse")
    process = start(rules)
    wait_until(lambda: {each["zone"] for each in process.printed() if each["change"] == "escalated"} >= {"room-1"})
    assert "down, acknowledged by Ward 2" in invoke("acknowledge", ids["room-1"][:8].upper(), "--by", "Ward 2").stdout
    (alert,) = actionstream.acknowledge(zone="Room 2", by="the API", false_alarm=True)
    assert (alert.state, alert.acknowledged_by, alert.false_alarm) == ("acknowledged", "the API", True)
    wait_until(lambda: last_on("availability") == "online")
    mosquitto.clients[0].publish("actionstream/rules/acknowledge", json.dumps({"zone": "room-3"}), qos=1)
    wait_until(lambda: all("acknowledged" in told(room.zone) for room in rooms))
    assert (len(invoke("acknowledge").stdout.splitlines()), actionstream.acknowledge(rule="down")) == (4, [])

    # A wrong file changes nothing, and a right one takes effect.
    (tmp_path / "rules.toml").write_text(rules + "repeats = 2")
    assert "did you mean repeat_s?" in wait_until(lambda: health().problem)
    assert process.log().count("the rules were not changed") == 1
    publish(apache_kafka, [record for room in rooms for record in room.put(1, "standing").wait(6).take()])
    wait_until(lambda: not actionstream.open_alerts() and last_on("rules/down") == "OFF")
    (tmp_path / "rules.toml").write_text(rules + "[rules.door]\nenters = 'door'")
    wait_until(lambda: "its rules are down, door" in process.log())
    publish(apache_kafka, Room("porch").put(1, "standing door").take())
    wait_until(lambda: told("porch") and last_on("alerts/door") and not health().problems(datetime.now(UTC)))

    for room in rooms:
        assert (told(room.zone).count("raised"), told(room.zone)[-2:]) == (1, ["acknowledged", "resolved"])
    assert [(each.name, each.kind) for each in health().channels] == [
        ("desk", "webhook"),
        ("boss", "stdout"),
        ("home", "mqtt"),
    ]
    end(process)
    assert "have not run since" in health().problems(datetime.now(UTC))[0]
    with pytest.raises(UserError, match="too short"):
        actionstream.acknowledge("ab")


def test_open_and_undelivered_alerts_need_no_broker_and_reach_an_empty_one(start, receiver, monkeypatch):
    rules = f'channels.desk.webhook = "{receiver.url}"\nrules.down = {{ on_floor_for_s = 1, repeat_s = 1 }}'
    with in_memory_broker() as address:
        settings = use_broker(monkeypatch, address)
        process = start(rules)
        publish(settings, Room().put(1, "floor").wait(2).take())
        (alert,) = wait_until(actionstream.open_alerts)
        kill(process)
    receiver.start()
    process = start(rules, wait=False)
    wait_until(lambda: receiver.bodies)
    assert (receiver.bodies[0]["id"], "watching" in process.log()) == (alert.alert_id, False)
    kill(process)
    with in_memory_broker() as address:
        use_broker(monkeypatch, address)
        start(rules)
        assert [each.alert_id for each in wait_until(actionstream.open_alerts)] == [alert.alert_id]
        wait_until(lambda: receiver.bodies[-1]["change"] == "repeated")
        assert actionstream.acknowledge(alert.alert_id)[0].state == "acknowledged"


def test_a_test_message_needs_no_broker_and_leaves_a_running_process_s_entities_alone(receiver, mosquitto, tmp_path):
    path = tmp_path / "rules.toml"
    channels = f'channels.desk.webhook = "{receiver.url}"\nchannels.home.mqtt = "{mosquitto.start().url}"'
    path.write_text(f'{channels}\nrules.r.actions = "*"')
    with pytest.raises(UserError, match="channel desk failed: ClientConnectorError"):
        invoke("alerts", path, "--test", "desk")
    with pytest.raises(UserError, match="they are desk, home"):
        invoke("alerts", path, "--test", "dsek")
    receiver.start()
    assert "channel desk took the test message" in invoke("alerts", path, "--test", "Desk").stderr
    assert [(body["kind"], body["severity"]) for body in receiver.bodies] == [("test", "info")]
    assert "but nobody subscribes" in invoke("alerts", path, "--test", "home").stderr
    messages = mosquitto.subscribe("#")
    invoke("alerts", path, "--test", "home")
    assert [each.topic for each in wait_until(lambda: messages)] == ["actionstream/rules/alerts/test"]
    assert (mosquitto.retained(), (tmp_path / "state").exists()) == ({}, False)
