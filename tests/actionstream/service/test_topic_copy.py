"""The data folder's copy of the topics, with real in-memory brokers and no other process."""

import asyncio
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from aiokafka import ConsumerRecord

from actionstream.service.erasure import Erasure
from actionstream.service.topic_copier import TopicCopier
from actionstream.service.topic_store import PARTITION_BYTES, Record, TopicStore
from models.registry import starter_model
from producers.kafka import connect, deliver, make_producer
from producers.kafka.cluster import partition_of
from producers.simulator import perform, ring
from producers.simulator.records import simulate
from schemas.codec import EVENT, FEATURES
from schemas.records import SECOND_US, Event
from schemas.settings import Settings
from streams.broker import in_memory_broker
from streams.topics.marks import Mark
from streams.topics.model_store import fetch_model
from streams.topics.model_table import publish_model
from streams.topics.reader import place, time_ms
from streams.topics.switches import Switches
from streams.worker.checkpoints import Checkpoints
from streams.worker.model_cache import ModelCache
from streams.worker.outbox import Outbox
from streams.worker.partition import Partition
from tests.brokers import wait_until
from tests.topics import events, messages, seconds_ago

NUMBER = partition_of(b"hall", 4)
ORIGIN_US = seconds_ago(60)


@pytest.fixture
def store(tmp_path):
    with closing(TopicStore(tmp_path / "topics.sqlite")) as store:
        yield store


@contextmanager
def site(store, address=None, keep_days=None):
    """A broker, as the supervisor starts it; or else one of the user's."""
    with in_memory_broker() as own:
        settings = Settings(broker=address or own, fetch_wait_ms=10)
        (copier := TopicCopier(settings, store, not address, keep_days)).start()
        try:
            assert copier.filled.wait(60), copier.refusal
            yield settings
        finally:
            copier.stop()
        assert (copier.problem, copier.refusal) == (None, None)


@pytest.fixture(scope="module")
def records():
    return simulate(perform(["kick", ("empty", 2), "fall"], seed=1), ring(2), "hall", ORIGIN_US)


def send(settings, records):
    values = ((replace(each, sent_us=each.end_us), each.end_us // 1000) for each in records)
    sent = ({"key": each.zone, "value": FEATURES.encode(each), "timestamp": at_ms} for each, at_ms in values)
    deliver(make_producer(settings), ({"topic": settings.topics.features} | each for each in sent))


async def work(settings, saves=False):
    """As a worker: the events and changes of the log from the partition's checkpoint on."""
    models = ModelCache(settings, {}, set)
    models.add(starter_model())
    partition, checkpoints = Partition(NUMBER, models, starter_model().id), Checkpoints(settings, NUMBER)
    if state := checkpoints.load():
        await partition.restore(state)
        assert partition.mark.topic_id == connect(settings).topics[settings.topics.features].id
    unread = [each for each in messages(settings, settings.topics.features) if place(each)[1] >= partition.next_offset]
    log = [ConsumerRecord("", *place(m), time_ms(m), 0, m.key(), m.value(), None, 0, 0, ()) for m in unread]
    found = partition.process((await partition.decode(log)).entries, 0), partition.presence
    if saves:
        partition.count, partition.mark = 4, Mark(log[-1].offset + 1, "old")
        await checkpoints.save(partition.save(), Outbox(settings))
    return found


def publish_events(settings, found):
    sent = ({"topic": settings.topics.events, "key": each.zone, "value": EVENT.encode(each)} for each in found)
    deliver(make_producer(settings), sent)


def event(zone, start_s, end_s=None):
    start_us, end_us = ORIGIN_US + start_s * SECOND_US, end_s and ORIGIN_US + end_s * SECOND_US
    phase = "ended" if end_s else "started"
    return Event(f"{zone}{start_s}", phase, zone, "kick", start_us, end_us, start_us, end_us or start_us, 1, [], "m")


def test_a_worker_goes_on_exactly_where_it_was(store, records):
    """Through two restarts in a row: a checkpoint lies before the fall, and the fall's first records after it."""
    first, second = len(records) // 2, len(records) * 3 // 4
    with in_memory_broker() as address:
        connect(settings := Settings(broker=address))
        send(settings, records)
        expected_events, expected_changes = asyncio.run(work(settings))
    with site(store) as settings:
        send(settings, records[:first])
        before = asyncio.run(work(settings, saves=True))
        send(settings, records[first:second])
    assert len(store.records("features")) == second - first, "what the checkpoint has passed is not kept"
    with site(store):
        pass
    with site(store) as settings:
        send(settings, records[second:])
        after = asyncio.run(work(settings))

    assert "fall" in [each.action for each in after[0]]
    assert (before[0] + after[0], before[1] + after[1]) == (expected_events, expected_changes)


def test_a_model_in_use_outlasts_more_than_a_partition_holds(store):
    models = (replace(starter_model(), card={"number": number}) for number in range(100))
    own = next(each for each in models if partition_of(each.id.encode(), 4) == 0)
    with site(store) as settings:
        Switches.begun(settings)
        publish_model(settings, own, "hall")
        producer, filler = make_producer(settings), {"topic": settings.topics.models, "partition": 0}
        for number in range(8):
            deliver(producer, [filler | {"key": f"spare{number}", "value": bytes(900_000)}])
            time.sleep(0.3)  # nobody trains a model faster
        wait_until(lambda: own.id.encode() in {each.key() for each in messages(settings, settings.topics.models)}, 10)
    with site(store) as settings:
        assert Switches(settings).noting(connect(settings).topics[settings.topics.features]).inherited() == {
            "": starter_model().id,
            "hall": own.id,
        }
        assert fetch_model(settings, own.id).data == own.data
    assert len(store.records("models")) == 3, "the starter, the zone's own, and the latest spare"


def test_old_records_expire_and_a_partition_keeps_its_newest(store):
    large = [Record("events", 0, n, b"hall", bytes(PARTITION_BYTES // 4), 2000) for n in range(6)]
    others = [Record(topic, 1, 0, b"hall", b"x", at_ms) for topic in ("events", "features") for at_ms in (500, 1500)]
    store.add([*large, *others], {}, {})
    store.trim(features_before_ms=1600, events_before_ms=1000)
    assert (store.records("events"), store.records("features")) == ([*large[2:], others[1]], [])


def test_what_the_page_has_forgotten_is_not_put_back(store):
    now_ms, old, new = round(time.time() * 1000), event("hall", 0), event("hall", 1)
    ages = ((old, 8), (new, 6))
    store.add(
        [Record("events", 0, 0, b"hall", EVENT.encode(each), now_ms - days * 86_400_000) for each, days in ages], {}, {}
    )
    with site(store, keep_days=7) as settings:
        assert events(settings) == [new]


def test_erasing_a_span_takes_whole_events_and_keeps_the_subjects_numbers(store, records):
    before, across, after = ([event("hall", s), event("hall", s, s + 2)] for s in (0, 4, 10))
    other = [event("porch", 4), event("porch", 4, 6)]
    with site(store) as settings:
        send(settings, records)
        numbers = {change.subject for change in asyncio.run(work(settings, saves=True))[1]}
        publish_events(settings, [*before, *across, *other, *after])

    erased = store.erase(Erasure.of("hall", ORIGIN_US + 5 * SECOND_US, ORIGIN_US + 8 * SECOND_US, 10**18))

    assert erased == {"events": 2}
    with site(store) as settings:
        assert sorted(events(settings), key=lambda each: each.zone) == [*before, *after, *other]
        send(settings, records)
        assert min(each.subject for each in asyncio.run(work(settings))[1] if each.subject) > max(numbers - {None})


def test_what_is_erased_does_not_come_back_from_a_broker_that_still_has_it(store, records):
    store.erase(Erasure.of("hall", None, None, ORIGIN_US + 3600 * SECOND_US))
    with in_memory_broker() as address:
        connect(settings := Settings(broker=address))
        send(settings, records)
        asyncio.run(work(settings, saves=True))
        publish_model(settings, starter_model(), "hall")
        publish_events(settings, [event("hall", 1), event("porch", 1)])
        with site(store, address):
            pass
    assert [each.key for each in store.records("events")] == [b"porch"]
    assert NUMBER in store.checkpoints()
    assert not [path for path in store.path.parent.iterdir() if b"hall" in path.read_bytes()]
