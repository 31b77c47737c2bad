"""Alerts in real time: from real footage, and over a wipe of Apache Kafka."""

import json
import shutil
import time

import pytest

import actionstream
from producers.kafka import connect
from schemas.codec import FEATURES
from tests.brokers import use_broker, wait_until
from tests.footage import film
from tests.producers.real_rooms import FPS, grainy, pictures
from tests.streams.alerts.parts import Receiver, Room, publish
from tests.topics import messages

LEAD_S = 20  # of the first picture, in which the camera starts up
RULES = """
channels.desk.webhook = "{}"
rules.fall.actions = "fall"
rules.down = {{ on_floor_for_s = 8, repeat_s = 3 }}
"""
SITE = """
[zones.room]
{}
[zones.room.cameras.corner]
source = "clip.mp4"
finder = "learned"
{}
"""


@pytest.fixture
def receiver():
    yield (server := Receiver())
    server.stop()


@pytest.fixture
def play(shared, memory_kafka, start_worker, command, receiver, tmp_path):
    """Plays a clip to a camera in real time. Its picture at `until_s` then stays, with a sensor's noise."""

    def play(clip, until_s, still_s, zone="", camera=""):
        scene = pictures(shared / f"data/rooms/{clip}.mp4", 0, until_s)
        before, after = (
            [grainy(scene[at], seed) for seed in range(round(s * FPS))] for at, s in ((0, LEAD_S), (-1, still_s))
        )
        scene = before + scene + after
        times_s, size = [n / FPS for n in range(len(scene))], scene[0].shape[1::-1]
        film(tmp_path / "clip.mp4", times_s, size, draw=lambda time_s, _: scene[round(time_s * FPS)])
        (tmp_path / "site.toml").write_text(SITE.format(zone, camera))
        (tmp_path / "rules.toml").write_text(RULES.format(receiver.start().url))
        alerts = command("alerts", tmp_path / "rules.toml")
        start_worker()
        wait_until(lambda: "watching" in alerts.log())
        return command("camera", tmp_path / "site.toml")

    return play


@pytest.mark.parametrize("clip", ["10", "13"])
def test_a_real_fall_then_the_floor_and_its_repeats_until_it_is_acknowledged(
    play, receiver, memory_kafka, shared, clip
):
    truth = json.loads((shared / "data/rooms/coffee/truth.json").read_text())[f"{clip}.mp4"]
    ((_, fall_end_s),) = truth["falls"]
    camera = play(f"coffee/{clip}", truth["duration_s"], 25)
    wait_until(lambda: len(receiver.bodies) >= 4)
    (alert,) = actionstream.acknowledge(rule="down", by="Ward 2")
    acknowledged_s = time.time()
    assert camera.wait(60) == 0

    records = (each.value() for each in messages(memory_kafka, memory_kafka.topics.features))
    began_s = min(FEATURES.decode(each).start_us for each in records if FEATURES.reads(each)) / 1e6 + LEAD_S
    told = [(body["rule"], body.get("change")) for body in receiver.bodies]
    print(f"the fall's alert came {receiver.times[0] - began_s - fall_end_s:.2f} s after its end")
    assert receiver.times[0] - began_s <= fall_end_s + 2
    assert told == [("fall", None), ("down", "raised"), *[("down", "repeated")] * (len(told) - 2)]
    assert receiver.times[1] - began_s == pytest.approx(fall_end_s + 8, abs=3)
    assert (alert.state, time.time() - acknowledged_s > 6) == ("acknowledged", True)
    assert receiver.times[-1] < acknowledged_s + 1


def test_lying_down_in_a_resting_area_raises_nothing(play, receiver, memory_kafka):
    area = "areas.mattress = [[0.35, 0.45], [0.9, 0.45], [0.9, 0.9], [0.35, 0.9]]"
    assert play("resting/192", 24, 10, 'resting = ["mattress"]', area).wait(120) == 0
    (day,) = actionstream.summary()
    assert (day.lying_s > 15, day.areas_s["mattress"] > 15, receiver.bodies) == (True, True, [])


def test_an_open_alert_reaches_a_wiped_broker_and_can_be_acknowledged_there(broker, monkeypatch, command, tmp_path):
    broker.start()
    settings = use_broker(monkeypatch, broker.address)
    (tmp_path / "rules.toml").write_text("rules.down = { on_floor_for_s = 1, repeat_s = 3600 }")
    alerts = command("alerts", tmp_path / "rules.toml")
    wait_until(lambda: "watching" in alerts.log())
    publish(settings, Room().put(1, "floor").wait(2).take())
    (alert,) = wait_until(actionstream.open_alerts)

    broker.stop(kill=True)
    shutil.rmtree(broker.folder / "data")
    broker.start()
    connect(settings)

    assert wait_until(actionstream.open_alerts) == [alert]
    actionstream.acknowledge(alert.alert_id)
    wait_until(lambda: actionstream.open_alerts()[0].state == "acknowledged")
    assert len(alerts.lines()) == 1
