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

import pytest

from streams.broker import free_port, in_memory_broker
from tests.brokers import end, run, use_broker, wait_until
from tests.streams.alerts.parts import action, publish, status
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
    twin = run("alerts", tmp_path / "first.toml")
    assert (twin.returncode, "running already" in twin.stderr) == (1, True)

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
    result = run("alerts", tmp_path / "rules.toml", "--dry-run")
    assert causes(map(json.loads, result.stdout.splitlines())) == [kick[0].id]
    assert (result.returncode, receiver.requests, (tmp_path / "state").exists()) == (0, [], False)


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
