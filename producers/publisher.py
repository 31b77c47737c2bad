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

from producers.kafka import make_producer
from producers.sources.connection import now_us
from schemas.codec import FEATURES
from schemas.records import SECOND_US, WINDOW_US, Features
from schemas.settings import Settings

QUEUE_S = 15 * 60
MAX_IN_FLIGHT = 100  # records of a zone
RESTAMP_S = 0.75
RETRY_S = 0.25
REPORT_AFTER_S = 3.0
REPORT_DROPS_S = 60.0

log = logging.getLogger(__name__)


@dataclass
class _Lane:
    """A zone's records, in order. One batch is on its way at a time, so a failed one can go first again."""

    waiting: deque[Features] = field(default_factory=deque)
    cameras: set[str] = field(default_factory=set)
    batch: dict[int, Features] = field(default_factory=dict)  # not yet acknowledged
    unanswered: int = 0
    sent_s: float = 0
    stuck_since_s: float | None = None


class Publisher:
    """Any thread may `put`. One thread calls `poll` in a loop."""

    def __init__(self, settings: Settings, queue_s: float = QUEUE_S) -> None:
        self._topic, self._broker = settings.topics.features, settings.broker
        self._per_camera = round(queue_s * SECOND_US / WINDOW_US)
        # Retries are ours, with a fresh send time. The worker drops the repeats that they may cause.
        retries = {"enable.idempotence": False, "retries": 0, "max.in.flight": 1, "message.timeout.ms": 15_000}
        self._producer = make_producer(settings, retries | {"acks": "all", "linger.ms": 2, "compression.type": "lz4"})
        self._lanes: dict[tuple[str, bool], _Lane] = {}
        self._changed = threading.Condition()
        self._closing = self._away = False
        self._cause = "no answer"
        self._report_drops_s = 0.0
        self.dropped: Counter[tuple[str, str]] = Counter()
        self.delivered = 0

    @property
    def pending(self) -> int:
        with self._changed:
            return sum(len(lane.waiting) + len(lane.batch) for lane in self._lanes.values())

    def put(self, record: Features, live: bool) -> None:
        """With the queue full, a file waits, and a live camera loses its zone's oldest record."""
        with self._changed:
            lane = self._lanes.setdefault((record.zone, live), _Lane())
            lane.cameras.add(record.camera)
            limit = self._per_camera * len(lane.cameras)
            if not live:
                self._changed.wait_for(lambda: len(lane.waiting) < limit or self._closing)
            elif len(lane.waiting) >= limit:
                self._drop(lane.waiting.popleft())
            lane.waiting.append(record)
            if not lane.batch:
                self._send(lane)

    def release_files(self) -> None:
        """No `put` waits from now on."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def poll(self) -> None:
        """Waits a moment for the broker's answers, and sends what is due."""
        self._producer.poll(0.2)
        now_s = time.monotonic()
        with self._changed:
            lanes = list(self._lanes.values())
            if any(lane.unanswered and now_s - lane.sent_s > RESTAMP_S for lane in lanes):
                self._producer.purge(in_queue=True, in_flight=False, blocking=False)  # takes back what has not left
            for lane in lanes:
                if lane.batch and not lane.unanswered and now_s - lane.sent_s > RETRY_S:
                    self._send(lane)
            self._report(any(now_s - (lane.stuck_since_s or now_s) > REPORT_AFTER_S for lane in lanes))

    def _send(self, lane: _Lane) -> None:
        if not lane.batch:
            lane.batch = {n: lane.waiting.popleft() for n in range(min(MAX_IN_FLIGHT, len(lane.waiting)))}
            lane.stuck_since_s = time.monotonic() if lane.batch else None
            self._changed.notify_all()
        lane.unanswered, lane.sent_s = len(lane.batch), time.monotonic()
        for n, record in lane.batch.items():
            dropped = record.dropped + self.dropped[record.zone, record.camera]
            value = FEATURES.encode(replace(record, sent_us=now_us(), appended_us=0, dropped=dropped))
            try:
                self._producer.produce(
                    self._topic, value, record.zone.encode(), on_delivery=partial(self._answer, lane, n)
                )
            except KafkaException as error:  # the topic is gone, or forbidden to us
                self._answer(lane, n, error.args[0])

    def _answer(self, lane: _Lane, n: int, error: KafkaError | None, *_: object) -> None:
        with self._changed:
            lane.unanswered -= 1
            if error is None:
                self.delivered += 1
                del lane.batch[n]
                if not lane.batch:
                    self._send(lane)
            elif error.code() != KafkaError._PURGE_QUEUE:
                self._cause = error.str()

    def _drop(self, record: Features) -> None:
        self.dropped[record.zone, record.camera] += 1
        if time.monotonic() >= self._report_drops_s:
            self._report_drops_s = time.monotonic() + REPORT_DROPS_S
            log.warning("the queue is full, so the oldest records are dropped: %d so far", self.dropped.total())

    def _report(self, away: bool) -> None:
        if away and not self._away:
            log.warning("the broker at %s takes no records (%s); they are queued", self._broker, self._cause)
        elif self._away and not away:
            log.warning("the broker is back; %d records were dropped in all", self.dropped.total())
            self._cause = "no answer"
        self._away = away
