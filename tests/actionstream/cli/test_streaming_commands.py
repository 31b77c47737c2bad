"""`broker`, `worker`, `model`, `events`, `record` and `replay`, as users run them."""

import json
import os
import signal
import subprocess
import threading
import time
from dataclasses import replace
from datetime import datetime

import pytest

from models.engine import Engine
from models.registry import starter_model
from producers.kafka import connect, deliver, make_producer
from producers.simulator import perform, ring, simulate, write_session
from schemas.codec import EVENT
from schemas.errors import UserError
from schemas.model_file import Model
from schemas.recording import Recording, RecordingWriter
from schemas.records import Control, Features
from schemas.settings import Settings
from streams.broker import free_port
from streams.recordings.recorder import record
from streams.recordings.replayer import replay
from streams.topics.model_table import publish_model, published_models
from tests.brokers import need_java, run, wait_until
from tests.chain import chain_model, in_order, timeline
from tests.records import with_track
from tests.topics import events, last_status, messages, offline_events, seconds_ago, send


def variant(tmp_path, name):
    """The starter model under another id."""
    starter = starter_model()
    model = replace(starter, card={"name": name})
    (tmp_path / name).write_bytes(model.data)
    return model


def json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def anonymous(found):
    return [replace(event, id="", zone="", replayed=False) for event in found]


def write(path, entries):
    with RecordingWriter(path) as writer:
        for entry in entries:
            writer.write(entry)
    return Recording(path)


def test_a_live_run_its_replay_and_recognize_give_the_same_events(apache_kafka, start_worker, spawn, tmp_path):
    show = perform([("empty", 2), ("wave_two", 3), ("jumping_jacks", 3)], seed=2, pause_s=(1, 1))
    write_session(tmp_path / "ann", show, ring(2), zone="hall")
    model, recording = variant(tmp_path, "mine.model"), tmp_path / "hall.avro"
    assert model.id in run("model", "publish", tmp_path / "mine.model", "--zone", "hall").stdout
    recorder = spawn("record", "-o", recording, "--zone", "hall", stderr=subprocess.PIPE)
    start_worker()
    assert "Recording" in recorder.stderr.readline()

    start_at = time.time() + 2
    cameras = [spawn("camera", tmp_path / "ann/site.toml", name, "--start-at", start_at) for name in ("cam1", "cam2")]
    assert [camera.wait(120) for camera in cameras] == [0, 0]
    wait_until(lambda: (status := last_status(apache_kafka, "hall")) and status.silent)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0
    assert run("model", "publish", "starter").returncode == 0  # the recording carries its own model
    copy = run("replay", recording, "--speed", "max").stdout.strip()
    wait_until(lambda: (status := last_status(apache_kafka, copy)) and status.silent)

    printed = json_lines(run("events", "--from-start", "--idle-exit", 0, "--json"))
    live, replayed = ([each for each in printed if each["zone"] == zone] for zone in ("hall", copy))
    assert len(live) >= 4
    assert {(each["model"], each["replayed"]) for each in live} == {(model.id, False)}
    assert [each | {"id": "", "zone": copy, "replayed": True} for each in live] == [e | {"id": ""} for e in replayed]
    origin_s = Recording(recording).origin_us / 1e6

    def seconds(text):
        return pytest.approx(datetime.fromisoformat(text).timestamp() - origin_s, abs=0.002)

    assert json_lines(run("recognize", recording, "--json")) == [
        {name: each[name] for name in ("zone", "action", "confidence", "cameras", "subject", "areas")}
        | {"input": str(recording)}
        | {f"{name}_s": seconds(each[name]) for name in ("start", "end", "detected")}
        for each in live
        if each["phase"] == "ended"
    ]


def test_a_recording_of_all_zones_spells_out_each_zone_s_models(apache_kafka, tmp_path):
    first, second = chain_model(1), chain_model(2)
    records = in_order(*(timeline("a", "p" * 8, zone, seconds_ago(3)) for zone in ("hall", "yard")))
    publish_model(apache_kafka, first)
    publish_model(apache_kafka, second, "yard")
    time.sleep(0.01)
    since_us = time.time_ns() // 1000
    send(apache_kafka, records[:8])
    publish_model(apache_kafka, second, all_zones=True)
    send(apache_kafka, [*records[8:], replace(records[0], zone="old", replayed=True)])
    time.sleep(0.01)
    until_us = time.time_ns() // 1000
    time.sleep(0.01)
    send(apache_kafka, records)

    assert record(apache_kafka, tmp_path / "all.avro", None, since_us, until_us) == 16

    recording = Recording(tmp_path / "all.avro")
    logs = {zone: [getattr(e, "model", ".") for e in recording if e.zone == zone] for zone in ("hall", "yard", "old")}
    assert logs == {
        "hall": [first.id, *"....", second.id, *"...."],
        "yard": [second.id, *"....", second.id, *"...."],
        "old": [],
    }
    assert set(recording.models) == {first.id, second.id}


def test_a_killed_record_leaves_a_readable_file_that_is_never_overwritten(memory_kafka, spawn, tmp_path):
    path = tmp_path / "hall.avro"
    recorder = spawn("record", "-o", path, stderr=subprocess.PIPE)
    recorder.stderr.readline()
    send(memory_kafka, timeline("a", "p" * 20, start_us=seconds_ago(5)))
    wait_until(lambda: sum(isinstance(entry, Features) for entry in Recording(path)) == 20)
    recorder.kill()
    recorder.wait()
    before = path.read_bytes()

    with pytest.raises(UserError, match="already exists"):
        record(memory_kafka, path, stop=threading.Event())
    assert path.read_bytes() == before


def test_a_replay_larger_than_the_in_memory_broker_waits_for_the_worker(memory_kafka, start_worker, tmp_path):
    model, padding = chain_model(), os.urandom(20_000)
    records = timeline("a", "p" * 800)
    records = [with_track(each, frames=padding) for each in records]
    recording = write(tmp_path / "long.avro", [*records[:400], Control("", "model", "unheard-of"), *records[400:]])
    worker = start_worker(wait=False, app="tests.chain_app")
    threading.Timer(1, publish_model, [memory_kafka, chain_model(9)]).start()

    replay(memory_kafka, recording, model, "copy", speed=float("inf"))

    engine = Engine(model)
    expected = engine.process(records) + engine.finish()
    wait_until(lambda: worker.healthy() and len(events(memory_kafka)) >= len(expected))
    assert anonymous(events(memory_kafka)) == anonymous(expected)


def test_a_replay_keeps_the_recorded_pace_and_skips_long_pauses(memory_kafka, tmp_path, monkeypatch):
    monkeypatch.setattr("streams.recordings.replayer.LONGEST_PAUSE_S", 0.2)
    later = timeline("a", "p" * 4, start_us=seconds_ago(-(10**8)))
    recording = write(tmp_path / "hall.avro", timeline("a", "p" * 9) + later)

    began = time.monotonic()
    replay(memory_kafka, recording, chain_model(), speed=2)

    assert time.monotonic() - began >= 1 + 0.2 + 0.375
    assert len(messages(memory_kafka, memory_kafka.topics.features)) == 2 + 13 + 1


def test_events_prints_each_event_once(memory_kafka):
    scene = simulate(perform(["wave_two"], seed=1), ring(1))
    started, ended = Engine(starter_model()).process(scene)[:2]
    values = [*map(EVENT.encode, (started, ended, started)), b"nonsense", EVENT.encode(ended)]
    deliver(
        make_producer(memory_kafka), ({"topic": memory_kafka.topics.events, "key": "z", "value": v} for v in values)
    )

    first, second = json_lines(run("events", "--from-start", "--idle-exit", 0, "--json"))

    keys = "id phase zone action start end detected confidence cameras model replayed subject areas"
    assert list(first) == keys.split()
    assert (first["phase"], first["end"], second["phase"], second["id"]) == ("started", None, "ended", first["id"])
    assert datetime.fromisoformat(second["end"]).timestamp() == pytest.approx(ended.end_us / 1e6, abs=0.001)


def test_publishing_an_older_model_rolls_back(memory_kafka, tmp_path):
    old, new = variant(tmp_path, "old"), variant(tmp_path, "new")
    for model, zone in ((old, None), (new, None), (new, "hall")):
        publish_model(memory_kafka, model, zone)

    assert run("model", "publish", old.id, "--zone", "yard").returncode == 0

    listed = json_lines(run("model", "list", "--json"))
    assert [(each["id"], each["zones"], each["default"]) for each in listed] == [
        (old.id, ["yard"], False),
        (new.id, ["hall"], True),
    ]
    assert json.loads(run("model", "show", "--zone", "yard").stdout)["card"] == {"name": "old"}


def test_an_invalid_model_is_refused(memory_kafka):
    starter = starter_model()
    broken = [Model("no-such-method", ["wave"], {}), replace(starter, actions=starter.actions[1:])]
    broken += [replace(starter, arrays=starter.arrays | {name: array[1:]}) for name, array in starter.arrays.items()]
    for model in broken:
        with pytest.raises(UserError, match=r"method|not a valid"):
            publish_model(memory_kafka, model)

    assert published_models(memory_kafka) == []
    assert messages(memory_kafka, memory_kafka.topics.features) == []


def test_an_unreachable_broker_gets_one_clear_line(tmp_path, monkeypatch):
    monkeypatch.setenv("ACTIONSTREAM_BROKER", address := f"127.0.0.1:{free_port()}")

    done = run("model", "list", cwd=tmp_path)

    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"error: cannot reach the broker at {address}")
    assert done.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("apache", [False, True])
def test_a_broker_prints_its_address_and_stops_on_ctrl_c(spawn, tmp_path, apache):
    if apache:
        need_java()
    options = ["--apache", "--port", free_port(), "--data", tmp_path / "kafka data é"] if apache else []
    broker = spawn("broker", *options, stdout=subprocess.PIPE)
    address = broker.stdout.readline().strip()

    assert connect(Settings(broker=address)).in_memory is not apache
    assert not apache or (options[-1] / "data/meta.properties").exists()
    broker.send_signal(signal.SIGINT)
    assert broker.wait(60) == 0
    assert free_port(port := int(address.rpartition(":")[2])) == port


def test_apache_kafka_says_what_to_install(tmp_path):
    done = run("broker", "--apache", "--data", tmp_path, env=os.environ | {"PATH": str(tmp_path)})

    assert (done.returncode, done.stdout) == (1, "")
    assert "Java 25" in done.stderr and "Maven" in done.stderr


def test_any_zone_that_a_site_file_can_name_can_have_a_model(memory_kafka):
    zone = "\U0001f469\u200d\U0001f373 kitchen\u00a0one"
    publish_model(memory_kafka, chain_model(), zone)

    assert [each.zones for each in published_models(memory_kafka)] == [[zone]]
    with pytest.raises(UserError, match="no control characters"):
        publish_model(memory_kafka, chain_model(), "\0")


def test_a_second_replay_under_the_same_name_is_no_repeat(memory_kafka, tmp_path):
    model, recording = chain_model(), write(tmp_path / "hall.avro", timeline("a", "p" * 12))
    for _ in range(2):
        replay(memory_kafka, recording, model, "trial", speed=float("inf"))

    found = offline_events(memory_kafka, model)

    assert len({(event.id, event.phase) for event in found}) == 16
    assert anonymous(found[:8]) == anonymous(found[8:])


def test_recording_from_a_time_that_the_broker_no_longer_has_says_so(memory_kafka, tmp_path):
    send(memory_kafka, timeline("a", "p" * 4, start_us=seconds_ago(2)))
    since, until = (seconds_ago(each) // 1_000_000 + 1 for each in (3600, 0))
    done = run("record", "-o", tmp_path / "hall.avro", "--since", str(since), "--until", str(until), check=True)
    assert "warning: the records begin at" in done.stderr
