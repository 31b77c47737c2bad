"""The offsets that the alert process commits: for tools that show lag, and to fall back on if its file is lost."""

import json
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from queue import SimpleQueue

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from producers.kafka.clients import REQUEST_TIMEOUT_S
from schemas.errors import Unavailable, UserError
from schemas.settings import Settings
from streams.topics.marks import Mark
from streams.topics.reader import make_consumer

LAST_COMMIT_S = 1.0


class Commits:
    """A thread commits, since a commit waits for ever if the broker has gone.

    It uses a consumer. The admin client would not wait, but librdkafka aborts the process if its request times out
    while the group's coordinator is being looked for.
    """

    def __init__(self, settings: Settings, group: str, topic: str) -> None:
        self._settings, self.group, self._topic = settings, group, topic
        self._queue: SimpleQueue[Mapping[int, Mark] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def read(self, partitions: int) -> dict[int, Mark]:
        asked = [TopicPartition(self._topic, partition) for partition in range(partitions)]
        try:
            with closing(self._consumer()) as consumer:
                committed = consumer.committed(asked, REQUEST_TIMEOUT_S)
        except KafkaException as error:
            kind = UserError if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED else Unavailable
            raise kind(f"cannot read the offsets of the group {self.group}: {error.args[0].str()}") from error
        return {each.partition: _mark(each) for each in committed if each.offset >= 0}

    def write(self, marks: Mapping[int, Mark]) -> None:
        """Nothing waits for the answer: if it fails, the next commit makes up for it."""
        self._queue.put(dict(marks))

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(LAST_COMMIT_S)

    def _consumer(self) -> Consumer:
        return make_consumer(self._settings, {"group.id": self.group})

    def _run(self) -> None:
        consumer = None
        while (marks := self._queue.get()) is not None:
            offsets = [TopicPartition(self._topic, n, mark.offset, json.dumps(mark[1:])) for n, mark in marks.items()]
            consumer = self._consumer() if consumer is None else consumer
            try:
                consumer.commit(offsets=offsets, asynchronous=False)
            except KafkaException:
                consumer.close()  # it may know only a cluster that is no more
                consumer = None
                if not self._drop_queued():
                    break
        if consumer is not None:
            consumer.close()

    def _drop_queued(self) -> bool:
        """False if it has been closed meanwhile."""
        while not self._queue.empty():
            if self._queue.get() is None:
                return False
        return True


def _mark(committed: TopicPartition) -> Mark:
    with suppress(ValueError, TypeError):  # 0.1, or one of Kafka's tools, committed only the offset
        return Mark(committed.offset, *json.loads(committed.metadata or ""))
    return Mark(committed.offset)
