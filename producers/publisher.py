"""Delivers records to the features topic, and keeps them while the broker is away.

The queue is ours and not librdkafka's, because a record must carry the time when it was really sent: the worker reads
send minus capture as backlog, and append minus send as a wrong clock.
"""

import logging
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass, field, replace
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from producers.kafka.cluster import partition_of
from producers.kafka.destination import Destination
from producers.sources.connection import now_us
from schemas.codec import FEATURES
from schemas.records import SECOND_US, WINDOW_US, Features
from schemas.settings import Settings

QUEUE_S = 15 * 60
MAX_IN_FLIGHT = 100  # records of a zone
RESTAMP_S = 0.75
RETRY_S = 0.25
POLL_S = 0.2
REPORT_AFTER_S = 3.0
OVERLOADED_AFTER_S = 2.0  # for one poll
REPORT_DROPS_S = 60.0

log = logging.getLogger(__name__)


@dataclass
class _ZoneQueue:
    """A zone's records, in order. One batch is on its way at a time, so a failed one can go first again."""

    waiting: deque[Features] = field(default_factory=deque)
    cameras: set[str] = field(default_factory=set)
    batch: dict[int, Features] = field(default_factory=dict)  # not yet acknowledged
    unanswered: int = 0
    sent_s: float = 0
    waited_s: float = 0  # for the broker to take any of them; not the time that this process was too busy to ask


class Publisher:
    """Any thread may `put`. One thread calls `poll` in a loop. The broker need not be there yet."""

    def __init__(self, settings: Settings, queue_s: float = QUEUE_S) -> None:
        self._topic, self._broker = settings.topics.features, settings.broker
        self._per_camera = round(queue_s * SECOND_US / WINDOW_US)
        # Retries are ours, with a fresh send time. The worker drops the repeats that they may cause.
        retries = {"enable.idempotence": False, "retries": 0, "max.in.flight": 1, "message.timeout.ms": 15_000}
        self._config = retries | {"acks": "all", "linger.ms": 2, "compression.type": "lz4"}
        self._destination = Destination(settings, self._config)
        self._route = self._destination.route
        self._queues: dict[tuple[str, bool], _ZoneQueue] = {}
        self._changed = threading.Condition()
        self._closing = self.broker_away = self.overloaded = False
        self._cause: str | None = None
        self._report_drops_s = 0.0
        self.dropped: Counter[tuple[str, str]] = Counter()
        self.delivered = 0
        self._report(self._route is None)

    @property
    def pending(self) -> int:
        with self._changed:
            return sum(len(queue.waiting) + len(queue.batch) for queue in self._queues.values())

    def put(self, record: Features, live: bool) -> None:
        """With the queue full, a file waits, and a live camera loses its zone's oldest record."""
        with self._changed:
            queue = self._queues.setdefault((record.zone, live), _ZoneQueue())
            queue.cameras.add(record.camera)
            limit = self._per_camera * len(queue.cameras)
            if not live:
                self._changed.wait_for(lambda: len(queue.waiting) < limit or self._closing)
            elif len(queue.waiting) >= limit:
                self._drop(queue.waiting.popleft())
            queue.waiting.append(record)
            if not queue.batch:
                self._send(queue)

    def move_to(self, settings: Settings) -> None:
        """Sends what is queued, and all that follows, to another broker."""
        self._broker, self._destination = settings.broker, Destination(settings, self._config)

    def release_files(self) -> None:
        """No `put` waits from now on."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def poll(self) -> None:
        """Waits a moment for the broker's answers, and sends what is due."""
        began_s = time.monotonic()
        self._destination.poll()
        self._change_route()
        if route := self._route:
            route.producer.poll(POLL_S)
        else:
            time.sleep(POLL_S)
        now_s = time.monotonic()
        if now_s - began_s > OVERLOADED_AFTER_S and not self.overloaded:
            self.overloaded = True
            log.warning("this machine is overloaded, so records are late: give it fewer cameras, or smaller pictures")
        with self._changed:
            queues = list(self._queues.values())
            if route and any(queue.unanswered and began_s - queue.sent_s > RESTAMP_S for queue in queues):
                route.producer.purge(in_queue=True, in_flight=False, blocking=False)  # takes back what has not left
            for queue in queues:
                queue.waited_s += min(now_s - began_s, POLL_S) if queue.batch else 0
                if queue.batch and not queue.unanswered and now_s - queue.sent_s > RETRY_S:
                    self._send(queue)
            self._report(route is None or any(queue.waited_s > REPORT_AFTER_S for queue in queues))

    def _change_route(self) -> None:
        if (old := self._route) is self._destination.route:
            return
        with self._changed:
            self._route = self._destination.route
        if old:
            old.producer.purge()  # what it had not delivered fails, and so is sent again
            old.producer.flush(POLL_S)

    def _send(self, queue: _ZoneQueue) -> None:
        if not queue.batch:
            queue.batch = {n: queue.waiting.popleft() for n in range(min(MAX_IN_FLIGHT, len(queue.waiting)))}
            self._changed.notify_all()
        if not (route := self._route):
            return
        queue.unanswered, queue.sent_s = len(queue.batch), time.monotonic()
        for n, record in queue.batch.items():
            dropped, key = record.dropped + self.dropped[record.zone, record.camera], record.zone.encode()
            value = FEATURES.encode(replace(record, sent_us=now_us(), appended_us=0, dropped=dropped))
            partition = partition_of(key, route.topic.partitions)
            try:
                route.producer.produce(self._topic, value, key, partition, on_delivery=partial(self._answer, queue, n))
            except KafkaException as error:  # the topic is gone, or forbidden to us
                self._answer(queue, n, error.args[0])

    def _answer(self, queue: _ZoneQueue, n: int, error: KafkaError | None, *_: object) -> None:
        with self._changed:
            queue.unanswered -= 1
            if error is None:
                self.delivered += 1
                queue.waited_s = 0
                del queue.batch[n]
                if not queue.batch:
                    self._send(queue)
            elif error.code() not in (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT):
                self._cause = error.str()

    def _drop(self, record: Features) -> None:
        self.dropped[record.zone, record.camera] += 1
        if time.monotonic() >= self._report_drops_s:
            self._report_drops_s = time.monotonic() + REPORT_DROPS_S
            log.warning("the queue is full, so the oldest records are dropped: %d so far", self.dropped.total())

    def _report(self, away: bool) -> None:
        if away and self._route is None and not self.broker_away:
            log.warning("waiting: %s; records are queued", self._destination.problem)
        elif away and not self.broker_away:
            cause = self._cause or "no answer"
            log.warning("the broker at %s takes no records (%s); they are queued", self._broker, cause)
        elif self.broker_away and not away:
            log.warning("the broker is back; %d records were dropped in all", self.dropped.total())
            self._cause = None
        self.broker_away = away
