"""Deletes the in-memory broker's older records, which it would keep for ever, up to 5 MiB a partition.

It walks through a partition's records for every fetch, so a day's worth would cost more CPU than the cameras.
"""

import time
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import closing

from confluent_kafka import TopicPartition

from producers.kafka.clients import CONNECT_TIMEOUT_S
from schemas.settings import Settings
from streams.broker import InMemoryBroker
from streams.topics.reader import make_consumer

PARTITIONS = 4  # of every topic there
TRIM_S = 30.0
KEPT_RECORDS = {"features": 4000, "status": 600, "alerts_status": 30, "checkpoints": 16}  # in each partition
FEATURES_KEPT_S = 3600.0


class BrokerRetention:
    def __init__(self, broker: InMemoryBroker, settings: Settings) -> None:
        self._broker, self._settings = broker, settings
        self._features_kept_s = min(FEATURES_KEPT_S, settings.features_retention_h * 3600)
        self._earlier_ends: dict[int, deque[tuple[float, int]]] = defaultdict(deque)  # of the features' partitions
        self._trimmed_s = time.monotonic()

    def trim_if_due(self, checkpointed: Mapping[int, int], now_s: float) -> None:
        """`checkpointed` has each partition's next offset in its checkpoint: a worker may still need all after it."""
        if now_s - self._trimmed_s < TRIM_S:
            return
        self._trimmed_s = now_s
        with closing(make_consumer(self._settings)) as consumer:
            for name, count in KEPT_RECORDS.items():
                topic = getattr(self._settings.topics, name)
                for partition in range(PARTITIONS):
                    first, end = consumer.get_watermark_offsets(TopicPartition(topic, partition), CONNECT_TIMEOUT_S)
                    offset = end - count
                    if name == "features":
                        offset = min(max(offset, self._expired(partition, end, now_s)), checkpointed.get(partition, 0))
                    if offset > first:
                        self._broker.delete_before(topic, partition, offset)

    def _expired(self, partition: int, end: int, now_s: float) -> int:
        """The offset before which feature records are too old."""
        ends = self._earlier_ends[partition]
        ends.append((now_s, end))
        while len(ends) > 1 and now_s - ends[1][0] >= self._features_kept_s:
            ends.popleft()
        return ends[0][1] if now_s - ends[0][0] >= self._features_kept_s else 0
