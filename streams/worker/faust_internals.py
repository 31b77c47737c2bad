"""Every private name of Faust and aiokafka that the worker needs, each behind a public one.

An upgrade of either library can break this module without warning. Its test has a case for each name.
"""

from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord
from faust.transport.drivers import aiokafka as driver
from faust.types import TP


class ConsumerThread(driver.AIOKafkaConsumerThread):
    fetch_max_wait_ms: int
    fetch_min_bytes: int

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        """Faust has no settings for these two."""
        consumer = super()._create_worker_consumer(transport)
        consumer._fetch_max_wait_ms, consumer._fetch_min_bytes = self.fetch_max_wait_ms, self.fetch_min_bytes
        return consumer

    def set_fetch_wait(self, wait_ms: int) -> None:
        """From the next fetch on."""
        self.kafka._fetcher._fetch_max_wait_ms = wait_ms

    @property
    def kafka(self) -> AIOKafkaConsumer:
        return self._ensure_consumer()

    def current_assignment(self) -> Any:
        """aiokafka's assignment, which is a new object after each rebalance. None during one, or before the first."""
        subscription = self._consumer and self._consumer._subscription.subscription
        assignment = subscription and subscription.assignment
        return assignment if assignment and assignment.active else None

    def raise_group_error(self) -> None:
        """aiokafka stops talking to the group after an error, until somebody calls this."""
        self.kafka._coordinator.check_errors()

    def has_left_group(self) -> bool:
        """Whether aiokafka has given up for good."""
        return bool(self.kafka._coordinator._coordination_task.done())

    async def fetch_records(self, partitions: set[Any], timeout_s: float) -> dict[Any, list[ConsumerRecord]]:
        return dict(await self._fetch_records(self.kafka, partitions, timeout_s))


class Consumer(driver.Consumer):
    thread_class: type[ConsumerThread]

    def _new_consumer_thread(self) -> ConsumerThread:
        return self.thread_class(self, loop=self.loop, beacon=self.beacon)

    @property
    def thread(self) -> Any:
        return self._thread

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        return await self.next_records(active_partitions or set())

    async def next_records(self, active: set[TP]) -> dict[Any, list[ConsumerRecord]]:
        """What Faust passes to the agents and tables next."""
        raise NotImplementedError


class GlobalTable(faust.GlobalTable):
    """It must be given its `changelog_topic`."""

    def _changelog_topic_name(self) -> str:
        """Faust's assignor asks this, and would get a name that is made from the table's."""
        return self.changelog_topic.get_topic_name()


class App(faust.App):
    transport_class: type[driver.Transport]

    def _new_transport(self) -> driver.Transport:
        return self.transport_class(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Faust would make an empty data folder in the current one."""
