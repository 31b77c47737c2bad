"""Keeps the data folder's copy of the topics up to date, and fills the broker from it if that is empty."""

import logging
import math
import re
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing
from typing import Any, cast

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Message, TopicPartition

from actionstream.service.erasure import Erasure, scope_of
from actionstream.service.refill import COPIED, message_of, refill
from actionstream.service.topic_store import SPARE_MODELS_BYTES, Record, TopicStore, drop_erased
from producers.kafka import deliver, make_producer
from producers.kafka.clients import CONNECT_TIMEOUT_S
from producers.kafka.cluster import Cluster, ClusterView
from producers.kafka.registry import as_single_object, is_framed
from schemas.codec import CHECKPOINT, CONTROL
from schemas.errors import Unavailable, UserError
from schemas.records import CheckpointPart
from schemas.settings import Settings
from schemas.topics import FIRST_MODEL_KEY, PUBLISH_KEY, RESTORE_KEY
from streams.topics.decoding import decoded
from streams.topics.reader import BATCH, make_consumer, place, time_ms
from streams.worker.pieces import whole_states
from streams.worker.saved_zones import SavedPartition

log = logging.getLogger(__name__)

FETCH_WAIT_MS = 200  # about the most that a power cut loses of events
POLL_S = 0.4
QUIET_SAVE_S = 10.0  # between saves while nothing happens, which spares a memory card
EAGER_S = 1.0  # after an event, everything is saved as it comes: the records that caused it may be read later
LOOK_S = 5.0
TRIM_S = 600.0
RETRY_S = 1.0
LAST_COPY_S = 3.0
MAX_UNSAVED = 100_000  # records, while the disk refuses them
MAX_PARTS = 256
HOUR_MS = 3_600_000
# The others give places in the present features topic, or say what a worker runs now. 0.1 wrote only places.
_LASTING_SWITCH = re.compile(rf"{FIRST_MODEL_KEY}|{PUBLISH_KEY}|{RESTORE_KEY}|\d+:\d+".encode())


class TopicCopier(threading.Thread):
    def __init__(
        self, settings: Settings, store: TopicStore, broker_is_new: bool, keep_days: int | None = None
    ) -> None:
        """`broker_is_new` if it is in memory, and was started with this.

        Events stay no longer than the page's `keep_days`, or they would return to it at every start.
        """
        super().__init__(name="topic copier", daemon=True)
        self._settings, self._store, self._broker_is_new = settings, store, broker_is_new
        self._events_kept_h = min(settings.events_retention_h, 24 * keep_days if keep_days else math.inf)
        self.filled = threading.Event()
        """Until then, nothing else may write to the topics."""
        self.problem: str | None = "it is starting"
        self.refusal: Exception | None = None
        """Why it has ended, if waiting cannot help."""
        self.checkpointed: dict[int, int] = {}
        """By partition, the offset of the features topic at which a worker would start."""
        copied = [name for name in COPIED if broker_is_new or name != "features"]
        self._names = {getattr(settings.topics, name): name for name in copied}
        self._view = ClusterView(settings, settings.topics)
        self._stopping = threading.Event()
        self._erasures: list[Erasure] = [] if broker_is_new else store.erasures()
        self._positions = dict(store.positions())
        self._records: list[Record] = []
        self._checkpoints: dict[int, SavedPartition] = {}
        self._parts: dict[int, list[CheckpointPart]] = defaultdict(list)
        self._spare_model_bytes = Counter[int]()  # by partition, since the models in use were sent
        self._eager_until_s = self._saved_s = 0.0
        self._trimmed_s = -TRIM_S

    def stop(self) -> None:
        """Copies what the broker holds by now."""
        self._stopping.set()
        self.join(LAST_COPY_S + CONNECT_TIMEOUT_S)

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._copy(self._view.look())
            except (Unavailable, KafkaException) as error:
                self._report(str(error))
            except Exception as error:
                if not (isinstance(error, UserError) and self.filled.is_set()):
                    self.refusal = error
                    return
                self._report(str(error))
            self._stopping.wait(RETRY_S)

    def _report(self, problem: str) -> None:
        if problem != self.problem and self.filled.is_set():
            log.warning("the topics are not being saved: %s", problem)
        self.problem = problem

    def _copy(self, cluster: Cluster) -> None:
        """Until it is stopped, or a topic is replaced."""
        options = {"fetch.wait.max.ms": FETCH_WAIT_MS, "auto.offset.reset": "earliest"}
        with closing(make_consumer(self._settings, options)) as consumer:
            partitions = [TopicPartition(t, n) for t in self._names for n in range(cluster.topics[t].partitions)]
            if not self.filled.is_set():
                self._trim()
                if not _end_of(consumer, TopicPartition(self._settings.topics.switches, 0)):
                    refill(self._settings, cluster, self._store, with_features=self._broker_is_new)
                    for each in partitions:
                        self._advance(cluster, each.topic, each.partition, _end_of(consumer, each))
                    self._save()
                self.filled.set()
            for each in partitions:
                each.offset = self._position(cluster, each) or OFFSET_BEGINNING
            consumer.assign(partitions)
            self.problem, look_s = None, time.monotonic() + LOOK_S
            while not self._stopping.is_set():
                self._take(consumer, cluster)
                self._save_if_due()
                if not self._broker_is_new and time.monotonic() > look_s:
                    if self._view.look() != cluster:
                        return
                    look_s = time.monotonic() + LOOK_S
            try:
                self._catch_up(consumer, cluster, partitions)
            finally:
                self._save()

    def _catch_up(self, consumer: Consumer, cluster: Cluster, partitions: list[TopicPartition]) -> None:
        deadline = time.monotonic() + LAST_COPY_S
        with closing(make_consumer(self._settings)) as other:  # on this one's connection, each would wait for a fetch
            ends = [_end_of(other, each) for each in partitions]
        while time.monotonic() < deadline and any(
            self._position(cluster, each) < end for each, end in zip(partitions, ends, strict=True)
        ):
            self._take(consumer, cluster)

    def _position(self, cluster: Cluster, where: TopicPartition) -> int:
        topic_id, offset = self._positions.get((self._names[where.topic], where.partition), ("", 0))
        return offset if topic_id == cluster.topics[where.topic].id else 0

    def _advance(self, cluster: Cluster, topic: str, partition: int, offset: int) -> None:
        self._positions[self._names[topic], partition] = cluster.topics[topic].id, offset

    def _take(self, consumer: Consumer, cluster: Cluster) -> None:
        first = consumer.poll(POLL_S)
        for message in [] if first is None else [first, *consumer.consume(BATCH, 0)]:
            if not message.error():
                partition, offset = place(message)
                self._advance(cluster, topic := message.topic() or "", partition, offset + 1)
                if message.value():
                    self._keep(self._names[topic], message)

    def _keep(self, name: str, message: Message) -> None:
        if is_framed(value := message.value() or b""):
            value = as_single_object(self._settings, value, cast(Any, message.headers()))
            message.set_value(value)
        record = Record(name, *place(message), message.key(), value, time_ms(message))
        if name == "checkpoints":
            self._keep_checkpoint(record.partition, message)
        elif name != "switches" or (_LASTING_SWITCH.fullmatch(record.key or b"") and any(decoded(CONTROL, [message]))):
            if not self._is_erased(record):
                self._records.append(record)
            if name != "features":
                self._eager_until_s = time.monotonic() + EAGER_S

    def _is_erased(self, record: Record) -> bool:
        erasures = [each for each in self._erasures if each.whole or record.topic != "switches"]
        scope = erasures and scope_of(record.topic, record.key, record.value, record.time_ms)
        return bool(scope) and any(each.covers(scope) for each in erasures)  # type: ignore[arg-type]

    def _keep_checkpoint(self, partition: int, message: Message) -> None:
        parts = self._parts[partition] = [*self._parts[partition][-MAX_PARTS:], *decoded(CHECKPOINT, [message])]
        for _, state in whole_states(parts):
            self._parts[partition] = []
            if saved := SavedPartition.read(state):
                if self._erasures:
                    drop_erased(saved, self._erasures)
                self._checkpoints[partition] = saved
                self.checkpointed[partition] = saved.next_offset

    def _save_if_due(self) -> None:
        now_s = time.monotonic()
        if (self._records and now_s < self._eager_until_s) or now_s - self._saved_s > QUIET_SAVE_S:
            try:
                self._save()
                if now_s - self._trimmed_s > TRIM_S:
                    self._trim()
                self.problem = None
            except UserError as error:  # such as a full disk. The rest of the service goes on
                self._report(str(error))
                self._eager_until_s = 0
                if len(self._records) > MAX_UNSAVED:
                    self._records = [each for each in self._records if each.topic in ("models", "switches")]

    def _save(self) -> None:
        self._saved_s, records = time.monotonic(), self._records
        self._store.add(records, self._checkpoints, self._positions)
        self._records, self._checkpoints = [], {}
        if self._broker_is_new and (models := [each for each in records if each.topic == "models"]):
            self._keep_models_in_use(models)

    def _trim(self) -> None:
        now_ms, kept_h = time.time() * 1000, (self._settings.features_retention_h, self._events_kept_h)
        self._store.trim(*(round(now_ms - hours * HOUR_MS) for hours in kept_h))
        self._trimmed_s = time.monotonic()

    def _keep_models_in_use(self, added: list[Record]) -> None:
        """The in-memory broker drops a partition's oldest records, so these are sent again before it is their turn."""
        in_use = {model.encode() for model in self._store.assignments().values()}
        for record in added:
            self._spare_model_bytes[record.partition] += 0 if record.key in in_use else len(record.value)
        if full := [partition for partition, size in self._spare_model_bytes.items() if size > SPARE_MODELS_BYTES]:
            again = [each for each in self._store.records("models") if each.partition in full and each.key in in_use]
            deliver(make_producer(self._settings), (message_of(self._settings, each) for each in again))
            for partition in full:
                del self._spare_model_bytes[partition]


def _end_of(consumer: Consumer, where: TopicPartition) -> int:
    return consumer.get_watermark_offsets(where, CONNECT_TIMEOUT_S)[1]
