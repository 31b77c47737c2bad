"""Reaching the broker: client settings, the topics, and producers."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from aiokafka.partitioner import murmur2
from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource
from confluent_kafka.cimpl import NewTopic

from schemas.errors import UserError
from schemas.settings import Settings

CONNECT_TIMEOUT_S = 4.0
REQUEST_TIMEOUT_S = 20.0
MAX_MESSAGE_BYTES = 1_048_588  # Kafka's default, so no broker needs changing
HOUR_MS = 3_600_000


@dataclass(frozen=True)
class Cluster:
    in_memory: bool
    partitions: int  # of the features topic

    def partition_of(self, zone: str) -> int:
        """Where Kafka's standard partitioner puts a zone's records."""
        return (murmur2(zone.encode()) & 0x7FFFFFFF) % self.partitions


def client_config(settings: Settings) -> dict[str, Any]:
    """For any confluent-kafka client."""
    transport = "ssl" if settings.encrypted else "plaintext"
    config = {
        "bootstrap.servers": settings.broker,
        "security.protocol": f"sasl_{transport}" if settings.sasl_username else transport,
        "ssl.ca.location": settings.tls_ca_file and str(settings.tls_ca_file),
        "ssl.certificate.location": settings.tls_cert_file and str(settings.tls_cert_file),
        "ssl.key.location": settings.tls_key_file and str(settings.tls_key_file),
        "sasl.mechanism": settings.sasl_username and settings.sasl_mechanism,
        "sasl.username": settings.sasl_username,
        "sasl.password": settings.sasl_password and settings.sasl_password.get_secret_value(),
        "reconnect.backoff.max.ms": 1000,
        "socket.keepalive.enable": True,
        "socket.nagle.disable": True,
        "log_level": 0,  # it logs every attempt to connect; callers say once what is wrong
    }
    return {name: value for name, value in config.items() if value is not None}


def make_producer(settings: Settings, extra: dict[str, Any] | None = None) -> Producer:
    """Keeps order, and retries for ever. Call `connect` first; `extra` overrides librdkafka's settings."""
    config = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",  # as Java clients and Faust; librdkafka's default differs
        "message.max.bytes": MAX_MESSAGE_BYTES,
        "message.timeout.ms": 0,
    }
    return Producer(client_config(settings) | config | (extra or {}))


def deliver(producer: Producer, messages: Iterable[dict[str, Any]]) -> list[Message]:
    """Send messages, each given as the arguments of `Producer.produce`, and wait until the broker has them all."""
    reports: list[Message] = []
    for message in messages:
        producer.produce(**message, on_delivery=lambda _, report: reports.append(report))
    deadline = time.monotonic() + REQUEST_TIMEOUT_S
    while producer.flush(0.2):
        if time.monotonic() > deadline:
            producer.purge()
            raise UserError(f"the broker has not answered for {REQUEST_TIMEOUT_S:.0f} s")
    for report in reports:
        if error := report.error():
            raise UserError(f"the broker refused a record for {report.topic()}: {error.str()}")
    return reports


def connect(settings: Settings) -> Cluster:
    """Reach the broker or say why not, and create whichever topics are missing."""
    admin, metadata = _reach(settings)
    in_memory = is_in_memory(metadata)
    try:
        if not in_memory:  # which makes each topic when it is first asked about
            _create_topics(admin, settings, metadata)
        counts = {topic: _await_partitions(admin, topic) for topic in settings.topics}
    except KafkaException as error:
        raise UserError(f"cannot set up the topics at {settings.broker}: {error.args[0].str()}") from error
    return Cluster(in_memory, counts[settings.topics.features])


def is_in_memory(metadata: ClusterMetadata) -> bool:
    return (metadata.cluster_id or "").startswith("mockCluster")


def _reach(settings: Settings) -> tuple[AdminClient, ClusterMetadata]:
    errors: list[KafkaError] = []
    config: dict[str, Any] = client_config(settings) | {"error_cb": errors.append}
    try:
        admin = AdminClient(config)
    except KafkaException as error:
        raise UserError(f"unusable TLS or SASL settings: {error.args[0].str()}") from error
    try:
        return admin, admin.list_topics(timeout=CONNECT_TIMEOUT_S)
    except KafkaException as error:
        admin.poll(0)
        causes = [cause.str() for cause in errors if cause.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = re.sub(r"^\S+: | \(after \d+ms.*", "", causes[0]) if causes else "no answer"
        raise UserError(
            f"cannot reach the broker at {settings.broker} ({cause}). "
            "Check ACTIONSTREAM_BROKER and the TLS and SASL settings, or start one with `actionstream broker`"
        ) from error


def topic_configs(settings: Settings) -> dict[str, dict[str, str]]:
    def kept(hours: float) -> dict[str, str]:
        # Kafka deletes whole segments, so they must roll well within the retention.
        return {"retention.ms": str(round(hours * HOUR_MS)), "segment.ms": str(round(max(hours / 8, 0.02) * HOUR_MS))}

    topics, compacted = settings.topics, {"cleanup.policy": "compact"}
    return {
        topics.features: kept(settings.features_retention_h) | {"message.timestamp.type": "LogAppendTime"},
        topics.events: kept(settings.events_retention_h),
        topics.status: kept(1),
        topics.dead_letters: kept(settings.events_retention_h),
        topics.models: compacted,
        topics.switches: {"retention.ms": "-1"},
        # Only closed segments are compacted, and old states hold silhouettes.
        topics.checkpoints: compacted
        | {"segment.bytes": str(32 << 20), "segment.ms": str(HOUR_MS), "delete.retention.ms": str(HOUR_MS)},
    }


def _create_topics(admin: AdminClient, settings: Settings, metadata: ClusterMetadata) -> None:
    topics = settings.topics
    features = metadata.topics.get(topics.features)
    partitions = len(features.partitions) if features and features.partitions else settings.partitions
    single = (topics.models, topics.switches, topics.dead_letters)
    replication = settings.replication or min(len(metadata.brokers), 3)
    safe = {"min.insync.replicas": "2"} if replication >= 3 else {}
    missing = [
        NewTopic(name, 1 if name in single else partitions, replication, config=config | safe)
        for name, config in topic_configs(settings).items()
        if name not in metadata.topics
    ]
    for creation in admin.create_topics(missing, request_timeout=REQUEST_TIMEOUT_S).values() if missing else ():
        try:
            creation.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise


def check_topics(settings: Settings) -> None:
    """Topics that somebody else made, or changed, may not be fit for a worker."""
    (admin, _), topics = _reach(settings), settings.topics
    if _await_partitions(admin, topics.checkpoints) < (needed := _await_partitions(admin, topics.features)):
        raise UserError(f"the topic {topics.checkpoints} needs {needed} partitions, as many as {topics.features} has")
    (answer,) = admin.describe_configs([ConfigResource("topic", topics.features)]).values()
    try:
        config = answer.result(REQUEST_TIMEOUT_S)
    except (KafkaException, TimeoutError):
        return  # this user may not look
    for name, value in (("message.timestamp.type", "LogAppendTime"), ("cleanup.policy", "delete")):
        if name in config and config[name].value != value:
            raise UserError(f"the topic {topics.features} needs {name}={value}, and has {config[name].value}")


def _await_partitions(admin: AdminClient, topic: str) -> int:
    deadline = time.monotonic() + REQUEST_TIMEOUT_S
    while True:
        found = admin.list_topics(topic, timeout=REQUEST_TIMEOUT_S).topics[topic]
        if found.partitions and not found.error:
            return len(found.partitions)
        if time.monotonic() > deadline:
            raise KafkaException(found.error or KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
        time.sleep(0.05)
