"""Reads a topic once, outside any consumer group. Call `producers.kafka.connect` first."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import ClusterMetadata

from producers.kafka.clients import REQUEST_TIMEOUT_S, client_config
from producers.kafka.cluster import is_in_memory
from producers.kafka.registry import as_single_object, is_framed
from schemas.errors import Unavailable, UserError
from schemas.settings import Settings

log = logging.getLogger(__name__)

POLL_S = 0.1
BATCH = 2000
FIRST_REACH = 100  # records
DISORDER_MS = 2000  # writers on one machine set the times, so those of a partition are this nearly in order


def make_consumer(settings: Settings, extra: dict[str, Any] | None = None) -> Consumer:
    """Commits nothing by itself. To join a group, give `group.id` in `extra`."""
    config = {
        "group.id": f"{settings.prefix}.reader",
        "enable.auto.commit": False,
        "auto.offset.reset": "error",  # the start of the topic may be weeks back
        "fetch.wait.max.ms": 50,  # the in-memory broker always waits this long on an empty fetch
        "fetch.queue.backoff.ms": 10,
        "fetch.error.backoff.ms": 50,
        "queued.max.messages.kbytes": 16_384,
    }
    return Consumer(client_config(settings) | config | (extra or {}))


def time_ms(message: Message) -> int:
    return message.timestamp()[1]


def appended_us(message: Message) -> int:
    return time_ms(message) * 1000


def place(message: Message) -> tuple[int, int]:
    """The message's partition and offset."""
    return cast(tuple[int, int], (message.partition(), message.offset()))


def report_expired(topic: str, count: int) -> None:
    log.error("the broker deleted %d records of %s before they were read", count, topic)


def report_reset(topic: str) -> None:
    log.error("%s was replaced or cut short: reading goes on, but what was unread is lost", topic)


class Reader:
    """Reads one topic from its start, from now, or from a time. The first offsets are fixed when it is made.

    It raises Unavailable if the topic changes under it. A process that has to carry on uses a `Follower`.
    """

    def __init__(
        self,
        settings: Settings,
        topic: str,
        *,
        from_start: bool = False,
        since_us: int | None = None,
        partitions: Sequence[int] | None = None,
    ) -> None:
        self.topic, self._settings = topic, settings
        self.expired = 0
        """Records that the broker deleted just before they were read."""
        errors: set[int] = set()  # the callback must not refer to this object, or its consumer would never be freed
        options: dict[str, Any] = {"enable.partition.eof": True, "error_cb": lambda error: errors.add(error.code())}
        if topic not in (settings.topics.models, settings.topics.switches, settings.topics.checkpoints):
            options["fetch.wait.max.ms"] = settings.fetch_wait_ms  # those three are read to their end, not followed
        self._errors, self._consumer = errors, make_consumer(settings, options)
        metadata = self._ask(self._metadata)
        self._in_memory = is_in_memory(metadata)
        partitions = list(metadata.topics[topic].partitions) if partitions is None else partitions
        self.spans = {partition: self.span(partition) for partition in partitions}
        """The first and the next offset of each partition when reading began."""
        self.positions = {partition: first if from_start else end for partition, (first, end) in self.spans.items()}
        """The next offset to be read from each partition."""
        self.seek({} if since_us is None else self.offsets_at(dict.fromkeys(partitions, since_us // 1000)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._consumer.close()

    def seek(self, positions: dict[int, int]) -> None:
        self.positions |= positions
        self._assign(self.positions)

    def span(self, partition: int) -> tuple[int, int]:
        """A partition's first and next offset now."""
        where = TopicPartition(self.topic, partition)
        return self._ask(lambda: self._consumer.get_watermark_offsets(where, REQUEST_TIMEOUT_S))

    def offsets_at(self, times_ms: dict[int, int]) -> dict[int, int]:
        """By partition, the offset of the first record from that time on, or else the end. Call `seek` afterwards."""
        ends = {partition: self.spans[partition][1] for partition in times_ms}
        if self._in_memory:  # which has no index of times
            earlier = self._read_only(self._offsets_before(times_ms), ends)
            later = [place(message) for message in earlier if time_ms(message) >= times_ms[place(message)[0]]]
            return ends | dict(reversed(later))
        asked = [TopicPartition(self.topic, partition, max(at_ms, 0)) for partition, at_ms in times_ms.items()]
        found = self._ask(lambda: self._consumer.offsets_for_times(asked, REQUEST_TIMEOUT_S)) if asked else []
        return ends | {each.partition: each.offset for each in found if each.offset >= 0}

    def _offsets_before(self, times_ms: dict[int, int]) -> dict[int, int]:
        """Offsets well before those times, found from the end: the in-memory broker gives one batch a request."""
        found, reach = {partition: self.spans[partition][0] for partition in times_ms}, FIRST_REACH
        open_ends = {partition: self.spans[partition][1] for partition in times_ms}
        while probes := {n: end - reach for n, end in open_ends.items() if end - reach > found[n]}:
            for partition, message in self.messages_at(probes).items():
                if time_ms(message) < times_ms[partition] - DISORDER_MS:
                    found[partition] = probes[partition]
                    del open_ends[partition]
            reach *= 3
        return found

    def messages_at(self, offsets: dict[int, int]) -> dict[int, Message]:
        """By partition, the record at that offset, if there is one. Call `seek` afterwards."""
        ends = {partition: min(offset + 1, self.spans[partition][1]) for partition, offset in offsets.items()}
        found = self._read_only(offsets, ends)
        return {place(each)[0]: each for each in found if place(each) in offsets.items()}

    @property
    def was_disconnected(self) -> bool:
        """Whether every broker has been out of reach at some time, as after a power cut."""
        return KafkaError._ALL_BROKERS_DOWN in self._errors

    def poll(self, timeout_s: float = POLL_S) -> list[Message]:
        """Whatever has arrived, as soon as anything has."""
        return self._poll(self.positions, timeout_s)

    @property
    def behind(self) -> bool:
        """Whether some of what the topic held when reading began is still unread."""
        return any(self.positions[partition] < end for partition, (_, end) in self.spans.items())

    def backlog(self) -> Iterator[Message]:
        """At least everything that the topic held when reading began."""
        return self._read(self.positions, {partition: end for partition, (_, end) in self.spans.items()})

    def caught_up(self) -> bool:
        return all(position >= self.span(partition)[1] for partition, position in self.positions.items())

    def _metadata(self) -> ClusterMetadata:
        metadata = self._consumer.list_topics(self.topic, REQUEST_TIMEOUT_S)
        if error := metadata.topics[self.topic].error:  # or a topic that is missing or forbidden would look empty
            raise KafkaException(error)
        return metadata

    def _refusal(self) -> UserError:
        return UserError(f"the broker's ACLs do not let this user read the topic {self.topic}")

    def _assign(self, positions: dict[int, int]) -> None:
        self._consumer.assign([TopicPartition(self.topic, *position) for position in positions.items()])

    def _read_only(self, positions: dict[int, int], ends: dict[int, int]) -> Iterator[Message]:
        """Leaves `self.positions` as they are."""
        positions = {partition: offset for partition, offset in positions.items() if offset < ends[partition]}
        self._assign(positions)
        return self._read(positions, ends)

    def _read(self, positions: dict[int, int], ends: dict[int, int]) -> Iterator[Message]:
        heard = time.monotonic()
        while any(offset < ends[partition] for partition, offset in positions.items()):
            if messages := self._poll(positions, POLL_S):
                yield from messages
                heard = time.monotonic()
            elif time.monotonic() - heard > REQUEST_TIMEOUT_S:
                broker = self._settings.broker
                raise Unavailable(f"the broker at {broker} stopped answering while {self.topic} was read")

    def _poll(self, positions: dict[int, int], timeout_s: float) -> list[Message]:
        first = self._consumer.poll(timeout_s)
        messages, out_of_range = [], []
        for message in [] if first is None else [first, *self._consumer.consume(BATCH, 0)]:
            error, (partition, offset) = message.error(), place(message)
            if not error:
                positions[partition] = offset + 1
                if is_framed(value := message.value()):
                    message.set_value(as_single_object(self._settings, value or b"", cast(Any, message.headers())))
                messages.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                positions[partition] = max(positions[partition], offset)
            elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
                out_of_range.append(partition)
            elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise self._refusal()
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # librdkafka asks about a group that is unused
                raise Unavailable(f"cannot read {self.topic}: {error.str()}")
        for partition in out_of_range:
            self._skip_expired(positions, partition)
        return messages

    def _skip_expired(self, positions: dict[int, int], partition: int) -> None:
        first, _ = self.span(partition)
        if first <= positions[partition]:
            raise Unavailable(f"the broker has lost the last records of {self.topic}")
        self.expired += first - positions[partition]
        report_expired(self.topic, first - positions[partition])
        positions[partition] = first
        self._assign(positions)

    def _ask[T](self, request: Callable[[], T]) -> T:
        """Tries again, because a new or restarted partition refuses requests for a moment."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        while True:
            try:
                return request()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise self._refusal() from error
                if time.monotonic() > deadline:
                    where = f"{self.topic} at {self._settings.broker}"
                    raise Unavailable(f"cannot read {where}: {error.args[0].str()}") from error
                time.sleep(POLL_S)
