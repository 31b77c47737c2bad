"""What the broker holds: which topics, with how many partitions, and whether they are still the same ones."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient, ClusterMetadata

from producers.kafka.clients import CONNECT_TIMEOUT_S, REQUEST_TIMEOUT_S, client_config
from producers.kafka.topic_setup import apply_configs, create_topics, topics_with_chosen_retention
from schemas.errors import Unavailable, UserError
from schemas.settings import Settings

RECREATE_AFTER_S = 15  # whoever deleted a topic may want to create it again, with other settings
RETRY_S = 0.05
_REFUSALS = (KafkaError._AUTHENTICATION, KafkaError._SSL)


@lru_cache(maxsize=100_000)
def partition_of(key: bytes, partitions: int) -> int:
    """Where Kafka's standard partitioner puts a key."""
    from aiokafka.partitioner import murmur2  # its package takes 10 MB, which readers can do without

    return (murmur2(key) & 0x7FFFFFFF) % partitions


class TopicInfo(NamedTuple):
    id: str  # another one after the topic has been deleted and created again
    partitions: int


@dataclass(frozen=True)
class Cluster:
    id: str
    in_memory: bool
    topics: dict[str, TopicInfo]  # those that were asked for

    @property
    def partitions(self) -> int:
        """Of the first topic that was asked for."""
        return next(iter(self.topics.values())).partitions

    def partition_of(self, zone: str) -> int:
        return partition_of(zone.encode(), self.partitions)


def connect(settings: Settings, *needed: str) -> Cluster:
    """Reach the broker or say why not, and create whichever topics are missing.

    Only the `needed` topics, by default the features topic, must be visible to this user.
    """
    return ClusterView(settings, needed or [settings.topics.features]).look()


def is_in_memory(metadata: ClusterMetadata) -> bool:
    return (metadata.cluster_id or "").startswith("mockCluster")


class ClusterView:
    """For a process that looks again and again. One thread at a time may use it."""

    def __init__(self, settings: Settings, needed: Sequence[str]) -> None:
        self._settings, self._needed = settings, list(needed)
        self._admin: AdminClient | None = None
        self._cluster_id: str | None = None
        self._in_memory = False
        self._missing_since_s: float | None = None

    @property
    def admin(self) -> AdminClient:
        if self._admin is None:
            self._admin = self._set_up()
        return self._admin

    def look(self) -> Cluster:
        """Raises Unavailable if waiting may help, and UserError if this user is refused."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        while True:
            try:
                topics = self._describe(self.admin)
            except KafkaException as error:
                # A client that has known another cluster, or a broker that has died, can stay confused for long.
                self._admin = None
                if time.monotonic() > deadline:
                    where, cause = self._settings.broker, error.args[0].str()
                    raise Unavailable(f"cannot set up the topics at {where}: {cause}") from error
                time.sleep(RETRY_S)
            else:
                self._missing_since_s = None
                return Cluster(self._cluster_id or "", self._in_memory, topics)

    def _describe(self, admin: AdminClient) -> dict[str, TopicInfo]:
        if self._in_memory:  # which has no ids of topics
            found = admin.list_topics(timeout=CONNECT_TIMEOUT_S)
            if found.cluster_id != self._cluster_id or not found.topics.keys() >= set(self._needed):
                raise KafkaException(KafkaError(KafkaError.UNKNOWN_TOPIC_OR_PART))
            return {
                name: TopicInfo(found.cluster_id or "", len(found.topics[name].partitions)) for name in self._needed
            }
        answers = admin.describe_topics(TopicCollection(self._needed), request_timeout=CONNECT_TIMEOUT_S)
        for name, answer in answers.items():
            if (error := answer.exception()) and error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise UserError(f"the broker's ACLs do not let this user describe the topic {name}")
        described = {name: answers[name].result() for name in self._needed}
        return {name: TopicInfo(str(each.topic_id), len(each.partitions)) for name, each in described.items()}

    def _set_up(self) -> AdminClient:
        settings = self._settings
        admin, metadata = _reach(settings)
        self._in_memory = is_in_memory(metadata)
        missing = [name for name in self._needed if name not in metadata.topics]
        known_cluster = metadata.cluster_id == self._cluster_id
        if self._in_memory:  # which makes each topic when it is first asked about
            for name in settings.topics:
                admin.list_topics(name, REQUEST_TIMEOUT_S)
        elif missing or not known_cluster:
            if known_cluster and self._missing_since_s is None:
                self._missing_since_s = time.monotonic()
            if known_cluster and time.monotonic() - (self._missing_since_s or 0) < RECREATE_AFTER_S:
                raise Unavailable(f"the topic {missing[0]} has been deleted")
            if forbidden := [name for name in create_topics(admin, settings, metadata) if name in missing]:
                self._describe_or_explain(admin, forbidden[0])
            with suppress(KafkaException):  # a worker reports what cannot be applied
                apply_configs(admin, settings, topics_with_chosen_retention(settings) & metadata.topics.keys())
            self._missing_since_s = -float("inf")  # until the new topics show, they are no deleted ones
        self._cluster_id = metadata.cluster_id
        return admin

    def _describe_or_explain(self, admin: AdminClient, name: str) -> None:
        try:
            self._describe(admin)
        except KafkaException as error:
            raise Unavailable(f"the topic {name} does not exist, and this user may not create it") from error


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
        causes = [cause for cause in errors if cause.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = re.sub(r"^\S+: | \(after \d+ms.*", "", causes[0].str()) if causes else "no answer"
        # An identity provider that gives no token may be down, like a broker.
        refused = causes and causes[0].code() in _REFUSALS and "acquire SASL OAUTHBEARER" not in causes[0].str()
        raise (UserError if refused else Unavailable)(
            f"cannot reach the broker at {settings.broker} ({cause}). "
            "Check ACTIONSTREAM_BROKER and the TLS and SASL settings, or start one with `actionstream broker`"
        ) from error
