"""Things that happen to topics, and cameras that go on meanwhile."""

import json
import os
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from urllib.parse import urlsplit
from urllib.request import urlopen

import fastavro

from models.engine import Engine
from producers.kafka import deliver, make_producer
from producers.publisher import Publisher
from schemas.codec import EVENT, FEATURES, decode_entry
from schemas.errors import DamagedRecord
from schemas.evolution import header_of, released_schemas
from schemas.records import SECOND_US, Features
from streams.topics.reader import appended_us
from tests.brokers import wait_until
from tests.topics import last_status, messages

OF_0_1 = os.environ.get("RELEASE") == "0.1"


def encode(record):
    """In a form that the release under test reads."""
    codec = FEATURES if isinstance(record, Features) else EVENT
    if not (OF_0_1 and (schemas := released_schemas(codec.name))):
        return codec.encode(record)
    fields, body = codec.fields(record), BytesIO()
    if codec is FEATURES:
        fields |= {name: getattr(record.track(), name) for name in ("frame_count", "frames", "features")}
    fastavro.schemaless_writer(body, schemas[0], fields)
    return header_of(schemas[0]) + body.getvalue()


def send(settings, records):
    def message(record):
        if not isinstance(record, Features):
            return {"topic": settings.topics.events, "key": record.zone, "value": encode(record)}
        value = encode(replace(record, sent_us=time.time_ns() // 1000, appended_us=0))
        return {"topic": settings.topics.features, "key": record.zone, "value": value}

    deliver(make_producer(settings), list(map(message, records)))


def entries(settings):
    """The features topic as it stands, in the order of the broker's clock."""
    found = []
    for message in sorted(messages(settings, settings.topics.features), key=appended_us):
        try:
            found.append(decode_entry(message.value(), appended_us(message)))
        except DamagedRecord:  # a hand-over
            continue
    return found


def output_of(log, *models):
    """The events and the changes of presence that one engine gives for a log, beginning with the first model."""
    engine = Engine(models[0], {model.id: model for model in models}.__getitem__)
    return engine.process(log), engine.presence


def events_of(log, *models):
    return output_of(log, *models)[0]


def await_silence(settings, zones):
    for zone in zones:
        wait_until(lambda zone=zone: time.sleep(0.3) or ((status := last_status(settings, zone)) and status.silent))


class _Publisher(Publisher):
    """Today's, but in the form that the release under test reads."""

    def __init__(self, settings, monkeypatch):
        if OF_0_1:
            monkeypatch.setattr("producers.publisher.FEATURES", type("Old", (), {"encode": staticmethod(encode)}))
        super().__init__(settings)


@contextmanager
def filming(settings, monkeypatch, *processes):
    """Sends each list of records at its own pace, as a camera process of its own would, until the block ends."""
    stop = threading.Event()

    def film(publisher, records):
        for record in records:
            while record.sent_us > time.time() * SECOND_US:
                publisher.poll()
            if stop.is_set():
                break
            publisher.put(record, live=True)
        while publisher.pending:
            publisher.poll()

    jobs = [(_Publisher(settings, monkeypatch), records) for records in processes]
    threads = [threading.Thread(target=film, args=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(60)


def events_on_page(address):
    """`address` is the one that the page printed, with its token if it has one."""
    with urlopen(urlsplit(address)._replace(path="/api/events").geturl()) as response:
        return json.load(response)["events"]
