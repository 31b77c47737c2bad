"""Fills a broker that has no topics of ours, or empty ones, from the data folder's copy."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from actionstream.service.topic_store import Record, TopicStore
from producers.kafka import Cluster, deliver, make_producer
from schemas.codec import CHECKPOINT
from schemas.settings import Settings
from schemas.topics import Topics
from streams.worker.pieces import cut

log = logging.getLogger(__name__)

# Status is out of date after a restart, and the alert rules have acted on every acknowledgement.
NOT_COPIED = ("status", "alerts_status", "acknowledgements")
COPIED = tuple(name for name in Topics._fields if name not in NOT_COPIED)
LOGS = tuple(name for name in COPIED if name not in ("features", "checkpoints", "models", "switches"))
PRODUCER = {"compression.type": "lz4", "queue.buffering.max.messages": 0, "enable.idempotence": False}


def refill(settings: Settings, cluster: Cluster, store: TopicStore, with_features: bool) -> None:
    """With the feature records that followed each checkpoint, the worker goes on exactly where it was.

    Apache Kafka cannot take them: it would stamp them with the present time, as if the cameras' clocks were wrong.
    """
    topics, producer = settings.topics, make_producer(settings, PRODUCER | {"max.in.flight": 1})
    features, checkpoints = cluster.topics[topics.features], store.checkpoints()
    if any(saved.partitions != features.partitions for saved in checkpoints.values()):
        log.warning("this broker has another number of partitions, so zones number their subjects from 1 again")
        checkpoints, with_features = {}, False
    unread = list(_renumbered(store.records("features"))) if with_features else []
    for saved in checkpoints.values():
        saved.move_to_start(features.id, cluster.topics[topics.switches].id)
    store.replace_state(checkpoints, unread)

    deliver(producer, (message_of(settings, each) | {"partition": each.partition} for each in unread))
    parts = ((partition, part) for partition, saved in checkpoints.items() for part in cut(saved.pack(), slot=0))
    deliver(
        producer,
        (
            {"topic": topics.checkpoints, "key": f"0:{part.index}", "value": CHECKPOINT.encode(part), "partition": n}
            for n, part in parts
        ),
    )
    deliver(producer, (message_of(settings, each) for name in LOGS for each in store.records(name)))
    in_use = {model.encode() for model in store.assignments().values()}
    models = sorted(store.records("models"), key=lambda each: each.key in in_use)  # a full partition drops the first
    deliver(producer, (message_of(settings, each) for each in models))
    if switches := store.records("switches"):  # last, since they show that the broker has been filled
        # Workers start on the models that were published while there was another features topic.
        earlier = {"topic": topics.switches, "key": "features:1", "value": json.dumps({"id": "earlier"})}
        messages = [earlier, *(message_of(settings, each) for each in switches)]
        deliver(producer, (message | {"partition": 0} for message in messages))


def message_of(settings: Settings, record: Record) -> dict[str, Any]:
    topic = getattr(settings.topics, record.topic)
    return {"topic": topic, "key": record.key, "value": record.value, "timestamp": record.time_ms}


def _renumbered(records: Iterable[Record]) -> Iterator[Record]:
    counts = Counter[int]()
    for record in records:
        yield record._replace(offset=counts[record.partition])
        counts[record.partition] += 1
