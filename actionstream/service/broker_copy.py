"""What a broker with a disk of its own holds of an erased zone: when that expires, and deleting it sooner."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from actionstream.service.erasure import Erasure, scope_of
from producers.kafka import client_config, connect
from producers.kafka.clients import REQUEST_TIMEOUT_S
from producers.kafka.topic_setup import read_configs, topic_configs
from schemas.errors import UserError
from schemas.settings import Settings
from streams.topics.reader import Reader, place, time_ms
from streams.topics.switches import Switches

ABOUT_PEOPLE = ("features", "status", "events", "events_json", "presence", "presence_json", "alerts", "dead_letters")


@dataclass
class Deletion:
    """Kafka deletes only from the start of a partition, so all that lies before the last erased record goes too."""

    ends: list[TopicPartition] = field(default_factory=list)
    erased: Counter[str] = field(default_factory=Counter)  # records, by topic
    others: dict[str, Counter[str]] = field(default_factory=dict)  # by zone, and then by topic


def expiry_us(settings: Settings, erasure: Erasure, ask_broker: bool) -> dict[str, int | None]:
    """By topic, when the last erased record is gone at the latest. None for never."""
    names = {getattr(settings.topics, name): name for name in ABOUT_PEOPLE}
    configs = {topic: topic_configs(settings)[topic] for topic in names}
    if ask_broker:
        with suppress(KafkaException):  # another make of broker may not say
            for topic, entries in read_configs(AdminClient(client_config(settings)), names).items():
                configs[topic] |= {name: str(entry.value) for name, entry in entries.items()}
    found: dict[str, int | None] = {}
    for topic, config in configs.items():
        kept_ms, segment_ms = int(config["retention.ms"]), int(config["segment.ms"])
        found[names[topic]] = None if kept_ms < 0 else erasure.until_us + (kept_ms + segment_ms) * 1000
    return found


def plan_deletion(settings: Settings, zone: str, erasure: Erasure) -> Deletion:
    """Reads the topics, and changes nothing."""
    deletion, count = Deletion(), connect(settings).partitions
    for name in ABOUT_PEOPLE:
        partitions = Switches(settings).partitions_of(zone, count) if name == "features" else None
        with Reader(settings, getattr(settings.topics, name), from_start=True, partitions=partitions) as reader:
            _plan_topic(deletion, name, reader, erasure)
    return deletion


def _plan_topic(deletion: Deletion, name: str, reader: Reader, erasure: Erasure) -> None:
    ends, passed = dict[int, int](), {partition: Counter[bytes]() for partition in reader.spans}
    for message in reader.backlog():
        (partition, offset), zone = place(message), message.key() or b""
        if name == "dead_letters" or erasure.is_of(zone):
            scope = scope_of(name, zone, message.value() or b"", time_ms(message))
            if erasure.covers(scope):
                ends[partition] = offset + 1
                deletion.erased[name] += 1
                for other, records in passed[partition].items():
                    deletion.others.setdefault(other.decode(errors="replace"), Counter())[name] += records
                passed[partition].clear()
                continue
            zone = scope.zone
        if zone:  # a switch of all zones is no loss: the switches topic has it too
            passed[partition][zone] += 1
    deletion.ends += [TopicPartition(reader.topic, *end) for end in ends.items()]


def delete(settings: Settings, deletion: Deletion) -> None:
    admin = AdminClient(client_config(settings))
    answers = admin.delete_records(deletion.ends, request_timeout=REQUEST_TIMEOUT_S) if deletion.ends else {}
    for where, answer in answers.items():
        if error := answer.exception():
            raise UserError(f"the broker did not delete the records of {where.topic}: {error.args[0].str()}")
