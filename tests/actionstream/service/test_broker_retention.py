import time

import pytest

from actionstream.service.broker_retention import FEATURES_KEPT_S, KEPT_RECORDS, TRIM_S, BrokerRetention
from producers.kafka import connect, deliver, make_producer
from schemas.settings import Settings
from streams.broker import InMemoryBroker
from streams.topics.reader import Reader


@pytest.fixture
def broker():
    with InMemoryBroker() as broker:
        broker.settings = Settings(broker=broker.address, fetch_wait_ms=10)
        connect(broker.settings)
        yield broker


def fill(settings, topic, count):
    """A record a second, ten to a batch."""
    producer = make_producer(settings, {"batch.num.messages": 10})
    deliver(
        producer, ({"topic": topic, "partition": 0, "value": b"x", "timestamp": 1000 + 1000 * n} for n in range(count))
    )


def test_it_keeps_the_newest_records_and_all_that_a_worker_needs(broker):
    def first_offset(topic):
        with Reader(settings, topic, from_start=True, partitions=[0]) as reader:
            return reader.spans[0][0]

    settings, topics = broker.settings, broker.settings.topics
    retention, now_s = BrokerRetention(broker, settings), time.monotonic()
    for topic in (topics.features, topics.status, topics.events):
        fill(settings, topic, 5000)

    retention.trim_if_due({0: 500}, now_s := now_s + TRIM_S + 1)
    assert list(map(first_offset, (topics.features, topics.status, topics.events))) == [500, 4400, 0]
    retention.trim_if_due({0: 5000}, now_s + TRIM_S + 1)
    assert first_offset(topics.features) == 5000 - KEPT_RECORDS["features"]
    fill(settings, topics.features, 10)
    retention.trim_if_due({0: 5010}, now_s + FEATURES_KEPT_S + 1)
    assert first_offset(topics.features) == 5000


@pytest.mark.parametrize("offset", [0, 1, 99, 500, 697, 698, 700, 898, 899, 900, 999, 1000])
def test_a_reader_finds_a_time_from_the_end(broker, offset):
    fill(broker.settings, topic := broker.settings.topics.status, 1000)
    with Reader(broker.settings, topic, since_us=(1000 + 1000 * offset) * 1000) as reader:
        assert reader.positions == {0: offset, 1: 0, 2: 0, 3: 0}
