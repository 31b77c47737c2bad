"""Creates the topics, and keeps their settings fit."""

import logging
import math
from collections.abc import Collection
from contextlib import suppress

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ClusterMetadata,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from producers.kafka.clients import CONNECT_TIMEOUT_S, REQUEST_TIMEOUT_S
from schemas.errors import Unavailable, UserError
from schemas.settings import PREFIX, Settings

log = logging.getLogger(__name__)

HOUR_MS = 3_600_000
MIN_SEGMENT_MS = 600_000  # the least that Confluent Cloud accepts
CHECKPOINT_SEGMENT_BYTES = 64 << 20  # and it wants at least 50 MiB
MOST_REPLICAS = 3
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)


def _retention_settings(settings: Settings) -> dict[str, str]:
    """The name of the setting that gives a topic's retention, by topic."""
    topics = settings.topics
    kept_as_events = (topics.events, *topics.beside_events, topics.dead_letters)
    return {topics.features: "features_retention_h"} | dict.fromkeys(kept_as_events, "events_retention_h")


def topics_with_chosen_retention(settings: Settings) -> set[str]:
    return {topic for topic, name in _retention_settings(settings).items() if name in settings.model_fields_set}


def _kept(hours: float) -> dict[str, str]:
    # Kafka deletes whole segments, so they must roll well within the retention.
    retention_ms = round(hours * HOUR_MS)
    return {"retention.ms": str(retention_ms), "segment.ms": str(max(retention_ms // 8, MIN_SEGMENT_MS))}


def topic_configs(settings: Settings) -> dict[str, dict[str, str]]:
    topics, compacted, deleted = settings.topics, {"cleanup.policy": "compact"}, {"cleanup.policy": "delete"}
    configs = {topic: _kept(getattr(settings, name)) for topic, name in _retention_settings(settings).items()}
    # Only closed segments are compacted, and old states hold silhouettes.
    rolled = {"segment.bytes": CHECKPOINT_SEGMENT_BYTES, "segment.ms": HOUR_MS, "delete.retention.ms": HOUR_MS}
    return configs | {
        topics.features: configs[topics.features] | deleted | {"message.timestamp.type": "LogAppendTime"},
        topics.status: _kept(1),
        topics.alerts_status: _kept(1),
        topics.models: compacted,
        topics.switches: deleted | {"retention.ms": "-1"},
        topics.checkpoints: compacted | {name: str(value) for name, value in rolled.items()},
    }


def create_topics(admin: AdminClient, settings: Settings, metadata: ClusterMetadata) -> list[str]:
    """Creates those that this user does not see, and gives the ones that it may not create."""
    topics, forbidden = settings.topics, []
    missing = {name: config for name, config in topic_configs(settings).items() if name not in metadata.topics}
    if not missing:
        return []
    if (beside := missing.keys() & topics.beside_events) and topics.events in metadata.topics:
        retention = _retention_of_events(admin, settings)
        missing |= {name: missing[name] | retention for name in beside}
    alike = (metadata.topics.get(name) for name in (topics.features, topics.checkpoints))
    partitions = next((len(each.partitions) for each in alike if each and each.partitions), settings.partitions)
    single = {topics.models, topics.switches, topics.dead_letters}
    single |= {topics.alerts, topics.acknowledgements, topics.alerts_status}
    # The metadata lists only the brokers that are alive, but Kafka also places replicas on those that are down.
    most, least = settings.replication or MOST_REPLICAS, settings.replication or _fewest_replicas(admin, metadata)
    for replicas in range(most, least - 1, -1):
        safe = {"min.insync.replicas": "2"} if replicas >= 3 else {}
        asked = [
            NewTopic(name, 1 if name in single else partitions, replicas, config=config | safe)
            for name, config in missing.items()
        ]
        for name, creation in admin.create_topics(asked, request_timeout=REQUEST_TIMEOUT_S).items():
            error = creation.exception()
            code = error and error.args[0].code()
            if code in _DENIED:
                forbidden.append(name)
            elif code == KafkaError.INVALID_REPLICATION_FACTOR:
                continue
            elif error and code in (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG):
                raise UserError(f"the broker will not create the topic {name}: {error.args[0].str()}")
            elif error and code != KafkaError.TOPIC_ALREADY_EXISTS:
                raise error
            del missing[name]
        if not missing:
            return forbidden
    raise Unavailable(
        f"the topics need {least} replicas, and fewer brokers have joined the cluster at {settings.broker}; "
        f"start the others, or lower {PREFIX}REPLICATION and the brokers' offsets.topic.replication.factor"
    )


def _retention_of_events(admin: AdminClient, settings: Settings) -> dict[str, str]:
    """That of the existing topic, so that no copy outlives its event; unless a shorter one is set."""
    topic = settings.topics.events
    if not (entry := read_configs(admin, [topic]).get(topic, {}).get("retention.ms")):
        return {}
    kept_ms = _span_ms(str(entry.value))
    if topic in topics_with_chosen_retention(settings):
        kept_ms = min(kept_ms, settings.events_retention_h * HOUR_MS)
    return _kept(kept_ms / HOUR_MS) if math.isfinite(kept_ms) else {"retention.ms": "-1"}


def _fewest_replicas(admin: AdminClient, metadata: ClusterMetadata) -> int:
    """As many as the brokers keep of consumers' offsets, which tells of brokers that have not started yet."""
    if len(metadata.brokers) >= MOST_REPLICAS:
        return MOST_REPLICAS
    asked = ConfigResource("broker", str(min(metadata.brokers)))
    with suppress(KafkaException, KeyError, TypeError):  # this user may not look, or it is another make of broker
        config = admin.describe_configs([asked], request_timeout=CONNECT_TIMEOUT_S)[asked].result()
        return min(int(config["offsets.topic.replication.factor"].value), MOST_REPLICAS)
    return 1


def read_configs(admin: AdminClient, topics: Collection[str]) -> dict[str, dict[str, ConfigEntry]]:
    """Of the topics that this user may look at."""
    asked = [ConfigResource("topic", name) for name in topics]
    answers = admin.describe_configs(asked, request_timeout=REQUEST_TIMEOUT_S) if asked else {}
    return {each.name: answer.result() for each, answer in answers.items() if not _is_denied(answer.exception())}


def _is_denied(error: BaseException | None) -> bool:
    return error is not None and error.args[0].code() in _DENIED


def _span_ms(text: str) -> float:
    return float("inf") if int(text) < 0 else int(text)


def apply_configs(admin: AdminClient, settings: Settings, topics: Collection[str]) -> dict[str, dict[str, str]]:
    """Gives topics our settings where they have only the broker's defaults, and a shorter retention if one is set.

    Returns what each topic has afterwards. A change that this user may not make is left out.
    """
    wanted, chosen, result = topic_configs(settings), topics_with_chosen_retention(settings), {}
    for topic, config in read_configs(admin, topics).items():
        result[topic], changes = {name: str(entry.value) for name, entry in config.items()}, {}
        for name, value in wanted[topic].items():
            if name not in config or config[name].value == value:
                continue
            inherited = ConfigSource(config[name].source) != ConfigSource.DYNAMIC_TOPIC_CONFIG
            shortens = name in ("retention.ms", "segment.ms") and _span_ms(value) < _span_ms(result[topic][name])
            # Only silhouettes are deleted sooner without being asked for.
            spared = shortens and name == "retention.ms" and topic != settings.topics.features
            if (shortens and topic in chosen) or (inherited and not spared):
                changes[name] = value
        if changes and _alter(admin, topic, changes):
            log.warning("changed the topic %s: %s", topic, ", ".join(map("=".join, changes.items())))
            result[topic] |= changes
    return result


def _alter(admin: AdminClient, topic: str, changes: dict[str, str]) -> bool:
    entries = [ConfigEntry(*change, incremental_operation=AlterConfigOpType.SET) for change in changes.items()]
    asked = ConfigResource("topic", topic, incremental_configs=entries)
    answer = admin.incremental_alter_configs([asked], request_timeout=REQUEST_TIMEOUT_S)[asked]
    if _is_denied(answer.exception()):
        return False
    answer.result()
    return True


def check_topics(admin: AdminClient, settings: Settings, partitions: dict[str, int]) -> None:
    """Topics that somebody else made, or changed, may not be fit for a worker. It mends what it may."""
    topics = settings.topics
    try:
        if partitions[topics.checkpoints] < partitions[topics.features]:
            _grow_checkpoints(admin, settings, partitions[topics.features])
        configs = apply_configs(admin, settings, topics)
    except KafkaException as error:
        raise Unavailable(f"cannot check the topics at {settings.broker}: {error.args[0].str()}") from error
    if hidden := ", ".join(topic for topic in topics if topic not in configs):
        log.warning("the retention of %s is unchecked: the broker's ACLs do not let this user see it", hidden)
    wanted = topic_configs(settings)
    vital = [(topics.features, "message.timestamp.type"), (topics.switches, "retention.ms")]
    vital += [(topic, "cleanup.policy") for topic, config in wanted.items() if "cleanup.policy" in config]
    for topic, name in vital:
        if (value := configs.get(topic, {}).get(name, wanted[topic][name])) != wanted[topic][name]:
            raise UserError(f"the topic {topic} needs {name}={wanted[topic][name]}, and has {value}")
    for topic, name in _retention_settings(settings).items():
        asked_ms = wanted[topic]["retention.ms"]
        if (kept_ms := configs.get(topic, {}).get("retention.ms", asked_ms)) != asked_ms:
            said = f"the topic {topic} keeps records for {_span_ms(kept_ms) / HOUR_MS:g} hours"
            said += f", and {PREFIX}{name.upper()} is {getattr(settings, name):g}"
            if name in settings.model_fields_set and _span_ms(kept_ms) > int(asked_ms):
                raise UserError(f"{said}; this user may not change that, so set its retention.ms to {asked_ms}")
            log.warning("%s", said)


def _grow_checkpoints(admin: AdminClient, settings: Settings, count: int) -> None:
    topic = settings.topics.checkpoints
    error = admin.create_partitions([NewPartitions(topic, count)], request_timeout=REQUEST_TIMEOUT_S)[topic].exception()
    if _is_denied(error):
        features = settings.topics.features
        raise Unavailable(f"the topic {topic} needs {count} partitions, as {features} has; this user may not add them")
    if error and error.args[0].code() != KafkaError.INVALID_PARTITIONS:  # unless another worker was quicker
        raise error
