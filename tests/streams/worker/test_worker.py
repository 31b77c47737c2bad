import json
import signal
import time
from dataclasses import replace

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from producers.kafka import client_config, connect, deliver, make_producer
from schemas.codec import CONTROL, DEAD_LETTER, EVENT, FEATURES
from schemas.records import SECOND_US, Control
from streams.reading import event_json, presence_json
from streams.topics.decoding import decoded
from streams.topics.model_table import publish_model
from streams.topics.reader import Reader
from tests import independent_avro
from tests.brokers import wait_until
from tests.chain import chain_model, in_order, timeline
from tests.topics import by_zone, events, last_status, messages, offline_events, presence, seconds_ago, send, stamped

FIRST, SECOND = chain_model(1), chain_model(2)


@pytest.fixture
def start(start_worker):
    return lambda **settings: start_worker(app="tests.chain_app", **settings)


def visit(zone, script="p" * 12 + "$", ago_s=4):
    """Two cameras' records. They come as a backlog, which the zone holds until something more arrives."""
    start_us = seconds_ago(ago_s)
    return in_order(*(timeline(camera, script, zone, start_us, run_id=start_us) for camera in "ab"))


def play(settings, records):
    """At their own pace."""
    producer = make_producer(settings)
    for record in records:
        time.sleep(max(0, record.sent_us / SECOND_US - time.time()))
        producer.produce(**stamped(settings, record))
    assert producer.flush(30) == 0


def test_bad_records_go_to_the_dead_letter_topic_and_the_zone_goes_on(kafka, start):
    publish_model(kafka, FIRST)
    records = visit("hall")
    good = FEATURES.encode(records[0])
    bad = {
        "unknown schema": b'{"zone": "hall"}',
        "not a features record": None,
        "damaged features record": good[:-20],
        "wrong checksum": FEATURES.encode(replace(records[0], tracks=[replace(records[0].track(), features=b"other")])),
        "out of range": FEATURES.encode(replace(records[0], start_us=-250_000)),
        "oversized": good + bytes(900_000),
        "unknown model": CONTROL.encode(Control("hall", "model", "0123456789abcdef")),
    }
    send(kafka, records[:9])
    deliver(make_producer(kafka), ({"topic": kafka.topics.features, "key": "hall", "value": v} for v in bad.values()))
    send(kafka, records[9:])
    worker = start(silence_s=2, reconnect_s=0)

    wait_until(lambda: len(events(kafka)) == 8)
    letters = list(decoded(DEAD_LETTER, messages(kafka, kafka.topics.dead_letters)))
    assert [reason in letter.reason for reason, letter in zip(bad, letters, strict=True)] == [True] * len(bad)
    assert letters[0].value == bad["unknown schema"]
    assert letters[5].size == len(bad["oversized"]) > 100 * len(letters[5].value)
    assert {(event.model, *event.cameras) for event in events(kafka)} == {(FIRST.id, "a", "b")}
    assert worker.metric("actionstream_dead_letters_total") == len(bad)
    assert worker.metric("actionstream_events_total") == 8

    worker.stop()
    others = (kafka.topics.features, kafka.topics.events_json, kafka.topics.presence_json, kafka.topics.switches)
    others += (kafka.topics.alerts, kafka.topics.acknowledgements, kafka.topics.alerts_status)
    written = [topic for topic in kafka.topics if topic not in others]
    schemas = [{independent_avro.decode(m.value())[0] for m in messages(kafka, topic)} for topic in written]
    assert schemas == [{"event"}, {"presence"}, {"status"}, {"dead_letter"}, {"model"}, {"checkpoint"}]
    copies = [json.loads(message.value()) for message in messages(kafka, kafka.topics.events_json)]
    assert copies == list(map(event_json, events(kafka)))
    copies = [json.loads(message.value()) for message in messages(kafka, kafka.topics.presence_json)]
    assert copies == list(map(presence_json, presence(kafka)))


def test_switches_silence_expiry_and_status(apache_kafka, start):
    kafka = apache_kafka
    publish_model(kafka, FIRST)
    worker = start(silence_s=2, reconnect_s=0, zone_expiry_s=4)
    records = in_order(visit("hall", "p" * 19, 0), visit("yard", "p" * 19, 0))

    play(kafka, records[:36])
    publish_model(kafka, SECOND, "hall")
    play(kafka, records[36:])
    wait_until(lambda: (status := last_status(kafka, "yard")) and status.silent)

    assert worker.metric("actionstream_models") == 3
    assert [camera.state for camera in last_status(kafka, "yard").cameras] == ["silent", "silent"]
    wait_until(lambda: worker.metric("actionstream_zones") == 0)
    found = events(kafka)
    assert by_zone(found) == by_zone(offline_events(kafka))
    assert [event.phase for event in by_zone(found)] == ["started", "ended"] * (len(found) // 2)
    assert {(e.zone, e.model) for e in found} == {("hall", FIRST.id), ("hall", SECOND.id), ("yard", FIRST.id)}

    send(kafka, visit("hall"))
    wait_until(lambda: len(events(kafka)) == len(found) + 8)
    assert [event for event in events(kafka) if event.zone == "hall"][-1].model == SECOND.id


def test_a_killed_worker_resumes_from_a_checkpoint_of_many_pieces(apache_kafka, start):
    kafka = apache_kafka
    publish_model(kafka, chain_model(ballast=2_500_000))
    worker = start(checkpoint_s=0.2, silence_s=600)
    records = visit("hall", "p" * 24 + "$", 0)
    play(kafka, records[:20])
    wait_until(lambda: worker.metric("actionstream_records_total") == 24)
    wait_until(lambda: time.sleep(0.5) or worker.metric("actionstream_checkpoint_age_seconds") == 0)
    worker.kill()
    play(kafka, records[20:])

    successor = start(silence_s=2, reconnect_s=0)
    wait_until(lambda: (status := last_status(kafka, "hall")) and status.silent)

    assert list(decoded(EVENT, messages(kafka, kafka.topics.events))) == offline_events(kafka) != []
    assert successor.metric("actionstream_records_total") == len(records) - 20 + 2  # and a probe, and the silence
    successor.process.send_signal(signal.SIGINT)
    assert successor.process.wait(30) == 0


def test_records_deleted_during_an_outage_are_reported_and_their_switches_survive(apache_kafka, start):
    kafka, partition = apache_kafka, connect(apache_kafka).partition_of("hall")

    def trim():
        with Reader(kafka, kafka.topics.features) as reader:
            where = TopicPartition(kafka.topics.features, partition, reader.spans[partition][1])
        admin = AdminClient(client_config(kafka))
        admin.delete_records([where])[where].result()

    publish_model(kafka, FIRST)
    trim()
    send(kafka, visit("hall", ago_s=60))
    worker = start(silence_s=2, reconnect_s=0)
    wait_until(lambda: (status := last_status(kafka, "hall")) and status.silent)
    assert worker.metric("actionstream_lost_records_total") == 0
    worker.stop()
    send(kafka, lost := visit("hall", ago_s=30))
    publish_model(kafka, SECOND, "hall")
    trim()
    send(kafka, visit("hall"))

    worker = start(silence_s=2, reconnect_s=0)
    wait_until(lambda: len(events(kafka)) == 16)

    assert [event.model for event in events(kafka)] == [FIRST.id] * 8 + [SECOND.id] * 8
    assert worker.metric("actionstream_lost_records_total") == len(lost) + 1
    assert "deleted 27 records before any worker read them" in worker.log.read_text()
