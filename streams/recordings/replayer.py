"""From a recording to the features topic, under new zone names."""

import logging
import math
import secrets
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from models.assignments import Assignments
from producers.kafka import Cluster, connect, deliver, make_producer
from producers.kafka.registry import Subject
from schemas.codec import CONTROL, FEATURES, MAX_NAME_LENGTH, check_zone_name, encode_entry
from schemas.errors import UserError
from schemas.model_file import Model
from schemas.recording import Recording
from schemas.records import ALL_ZONES, SECOND_US, Control, Entry, Features
from schemas.settings import Settings
from streams.recordings.switching import ZoneSwitches
from streams.topics.model_store import store_model
from streams.topics.reader import make_consumer, place
from streams.topics.switches import Switches

log = logging.getLogger(__name__)

LONGEST_PAUSE_S = 10  # well under the time after which a worker ends an abandoned replay
FRAMING_BYTES = 70  # the most that Kafka adds to a record
CHUNK_BYTES = 500_000
CHUNKS_AHEAD = 6  # of the worker; the in-memory broker keeps 5 MiB of a partition
LINGER_MS = 20
FAST_LINGER_MS = 1000  # the in-memory broker gives a worker one batch a fetch, and small ones cost twice the CPU
WORKER_WAIT_S = 3
IN_MEMORY_WORKER_WAIT_S = 60


def replay(
    settings: Settings,
    recording: Recording,
    model: Model | None = None,
    zone: str | None = None,
    speed: float = 1.0,
    on_zone: Callable[[str], None] = lambda name: None,
) -> int:
    """Gives the number of feature records. Without `model`, zones run the models that they were recorded with."""
    if zone is not None:
        check_zone_name(zone)
    sender, count = _Sender(settings, connect(settings), FAST_LINGER_MS if math.isinf(speed) else LINGER_MS), 0
    names: dict[str, str] = {}
    suffix = f"-replay-{secrets.token_hex(3)}"
    try:
        for entry in _paced(_with_switches(settings, sender, recording, model, zone), speed, sender.poll):
            if entry.zone not in names:
                name = entry.zone[: MAX_NAME_LENGTH - len(suffix)] + suffix
                if zone:
                    name = f"{zone}-{entry.zone}"[:MAX_NAME_LENGTH] if names else zone
                names[entry.zone] = name
                on_zone(name)
                sender.send(Control(name, "end", secrets.token_hex(8), replayed=True))
            sender.send(replace(entry, zone=names[entry.zone], replayed=True))
            count += isinstance(entry, Features)
    finally:
        sender.close(list(names.values()))
    return count


def _with_switches(
    settings: Settings, sender: _Sender, recording: Recording, chosen: Model | None, zone: str | None
) -> Iterator[Entry]:
    """A replay names its model in the log, so that publishing another meanwhile changes nothing."""
    if chosen:
        store_model(settings, sender.producer, chosen)
        first = chosen.id
    else:
        first = Switches.begun(settings).in_force(sender.cluster.partition_of(zone or "")).model_of(zone or "")
    switches, stored = ZoneSwitches(Assignments({ALL_ZONES: first})), {first}
    for entry in recording:
        if isinstance(entry, Control) and entry.kind == "model":
            if chosen:
                continue
            if entry.model not in stored:
                store_model(settings, sender.producer, recording.models[entry.model])
                stored.add(entry.model)
        yield from switches.expand(entry)


def _paced(entries: Iterator[Entry], speed: float, wait: Callable[[float], None]) -> Iterator[Entry]:
    due, latest_us = 0.0, 0
    for entry in entries:
        if not latest_us:
            due, latest_us = time.monotonic(), entry.appended_us
        elif entry.appended_us > latest_us:
            due += min((entry.appended_us - latest_us) / SECOND_US / speed, LONGEST_PAUSE_S)
            latest_us = entry.appended_us
            while (left := due - time.monotonic()) > 0:
                wait(min(left, 0.1))
        yield entry


class _Sender:
    """Stays only a little ahead of the worker: live zones share these partitions, and the in-memory broker is small."""

    def __init__(self, settings: Settings, cluster: Cluster, linger_ms: int) -> None:
        self._settings, self.cluster, self._topic = settings, cluster, settings.topics.features
        subjects = [Subject(self._topic, FEATURES), Subject(self._topic, CONTROL, main=False)]
        self.producer = make_producer(settings, {"linger.ms": linger_ms}, subjects)
        self._group = make_consumer(settings, {"group.id": settings.worker_group})
        self._unmarked_bytes: dict[int, int] = defaultdict(int)
        self._marks: dict[int, deque[int]] = defaultdict(deque)
        self._stalled_at: dict[int, int] = {}
        self._failure: KafkaError | None = None

    def poll(self, timeout_s: float) -> None:
        self.producer.poll(timeout_s)

    def send(self, entry: Entry) -> None:
        value, partition = encode_entry(entry), self.cluster.partition_of(entry.zone)
        self._unmarked_bytes[partition] += len(value) + len(entry.zone) + FRAMING_BYTES
        if self._unmarked_bytes[partition] < CHUNK_BYTES:
            try:
                self.producer.produce(self._topic, value, entry.zone, partition, on_delivery=self._note)
            except KafkaException as error:
                raise UserError(f"the broker refused a record: {error.args[0].str()}") from error
            return
        (report,) = self._deliver([(entry.zone, value)])
        self._unmarked_bytes[partition] = 0
        marks = self._marks[partition]
        marks.append(place(report)[1])
        if len(marks) >= CHUNKS_AHEAD:
            self._await_worker(partition, marks.popleft())

    def close(self, zones: list[str]) -> None:
        try:
            self._deliver([(zone, encode_entry(Control(zone, "end", replayed=True))) for zone in zones])
            if connect(self._settings).topics[self._topic].id != self.cluster.topics[self._topic].id:
                raise UserError(f"the topic {self._topic} was replaced during the replay: run it again")
        finally:
            self._group.close()

    def _note(self, error: KafkaError | None, _: Message) -> None:
        self._failure = self._failure or error

    def _deliver(self, records: list[tuple[str, bytes]]) -> list[Message]:
        # A zone keeps its partition, and so its order, even if the topic grows. The workers forward its records.
        messages = [
            {"topic": self._topic, "key": key, "value": value, "partition": self.cluster.partition_of(key)}
            for key, value in records
        ]
        reports = deliver(self.producer, messages)
        if self._failure:
            raise UserError(f"the broker refused a record: {self._failure.str()}")
        return reports

    def _await_worker(self, partition: int, offset: int) -> None:
        reached, moved, told = self._worker_offset(partition), time.monotonic(), False
        while reached < offset and self._stalled_at.get(partition) != reached:
            waited = time.monotonic() - moved
            if waited > WORKER_WAIT_S and not self.cluster.in_memory:
                self._stalled_at[partition] = reached  # no worker is reading, but the broker can keep the records
            elif waited > IN_MEMORY_WORKER_WAIT_S:
                raise UserError("no worker is reading, and the in-memory broker cannot hold the whole recording")
            elif waited > WORKER_WAIT_S and not told:
                log.warning("Waiting for a worker: the in-memory broker cannot hold the whole recording.")
                told = True
            time.sleep(0.02)
            if (now := self._worker_offset(partition)) != reached:
                reached, moved = now, time.monotonic()

    def _worker_offset(self, partition: int) -> int:
        try:
            return self._group.committed([TopicPartition(self._topic, partition)], WORKER_WAIT_S)[0].offset
        except KafkaException:
            return -1
