"""Adapts Faust to the worker. Each workaround is here with its reason; faust_internals.py has the private names.

Faust spends 100 µs on a message, so the agent gets all the feature records of one fetch as one message.
Faust can also skip or repeat input around a rebalance, so it does not keep our offsets. Each fetch starts where the
agent says, and the next waits until the agent has processed it. If Faust drops a message, it is fetched again.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

import faust
from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError, InvalidSessionTimeoutError, KafkaError
from faust.app.base import BootStrategy
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, EventT

from producers.kafka.registry import as_single_object, is_framed
from schemas.errors import UserError
from schemas.settings import Settings
from streams.worker import faust_internals
from streams.worker.credentials import credentials
from streams.worker.process import exit_on_failure

log = logging.getLogger("streams.worker")  # our subclasses of Faust's log under this module's name

# The broker collects records this long, unless it has FETCH_MIN_BYTES; Faust's is 1500. Scoring a batch of one zone
# costs as much as two or three zones add to it, so a shorter wait takes far more CPU.
FETCH_WAIT_MS = 100
FETCH_MIN_BYTES = 500_000
FETCH_TIMEOUT_S = 0.2
DROPPED_AFTER_S = 1.0  # a batch that the agent has not processed by then is fetched again
COMMIT_S = 0.25
COMMIT_RECORDS = 500  # of one partition, or a replay at full speed would wait on COMMIT_S
METADATA_AGE_MS = 2000  # a new topic or partition goes unserved this long; Faust's is 5 minutes
TABLE_MODELS = 8  # older ones are read from the topic when they are needed
FRESH_MS = 1500  # if the last answer to a fetch is older, the broker counts as not answering


class Fetched(NamedTuple):
    """Every record that the partition holds from `since` up to the last of these."""

    partition: int
    since: int
    records: list[ConsumerRecord]

    def unframe(self, settings: Settings) -> None:
        """Turns the records that are in a Schema Registry's wire format into single objects."""
        for record in self.records:
            if is_framed(record.value):
                record.value = as_single_object(settings, record.value, record.headers)


class _Thread(faust_internals.ConsumerThread):
    fetch_max_wait_ms, fetch_min_bytes = FETCH_WAIT_MS, FETCH_MIN_BYTES

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._assignment: object = None
        self._positions: dict[TopicPartition, int] = {}
        self._commit_task: asyncio.Task[None] | None = None

    async def on_start(self) -> None:
        await super().on_start()
        self.add_future(self._collect_group_errors())

    async def on_thread_stop(self) -> None:
        """aiokafka cancels a fetch that is waiting to try again, and lets that cancellation escape."""
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()

    async def _collect_group_errors(self) -> None:
        """Faust never collects them, so the worker would stay up and do nothing."""
        with exit_on_failure():
            while not self.should_stop:
                try:
                    self.raise_group_error()
                except KafkaError as error:
                    refused = isinstance(error, GroupAuthorizationFailedError | InvalidSessionTimeoutError)
                    if refused or self.has_left_group():
                        raise UserError(f"cannot stay in the consumer group {self.app.conf.id}: {error}") from error
                    log.warning("trying the consumer group again, after %s", error)
                await asyncio.sleep(1)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Does nothing. Faust calls it after each recovery, even while records are on their way to the agent."""
        return {}

    async def fetch(
        self, others: set[TP], wanted: dict[TopicPartition, int], wait_ms: int
    ) -> dict[Any, list[ConsumerRecord]]:
        self.set_fetch_wait(wait_ms)
        assignment = self.current_assignment()
        if assignment is not self._assignment:
            self._assignment, self._positions = assignment, {}
        wanted = {tp: offset for tp, offset in wanted.items() if assignment and tp in assignment.tps}
        if not (others or wanted):  # given no partitions, aiokafka would fetch all
            await asyncio.sleep(FETCH_WAIT_MS / 1000)
            return {}
        for tp, offset in wanted.items():
            if self._positions.get(tp) != offset:
                self.kafka.seek(tp, offset)
                self._positions[tp] = offset
        records = await self.fetch_records(others | set(wanted), max(FETCH_TIMEOUT_S, 2 * wait_ms / 1000))
        if self.current_assignment() is not assignment:  # then they come from wherever the group last committed
            return {tp: found for tp, found in records.items() if tp not in wanted}
        self._positions |= {tp: records[tp][-1].offset + 1 for tp in wanted if tp in records}
        return records

    async def commit_offsets(self, offsets: dict[TopicPartition, int]) -> bool:
        """Commit, for `replay` and for lag monitors; Faust's commit crashes on errors. False if one is under way."""

        async def commit() -> None:
            with suppress(KafkaError):
                await self.kafka.commit(offsets)

        if free := self._commit_task is None or self._commit_task.done():
            self._commit_task = asyncio.create_task(commit())
        return free


class BatchConsumer(faust_internals.Consumer):
    thread_class = _Thread
    app: App

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._topic = self.app.settings.topics.features
        self._processed = asyncio.Event()
        self._processed.set()
        self.is_idle = False
        """While nobody is in view, records can wait longer, and fewer fetches spare the CPU."""
        self._batches = 0
        self._committed: dict[TopicPartition, int] = {}
        self._committed_at = 0.0

    def fetch_more(self) -> None:
        self._processed.set()

    def end_offset(self, partition: int) -> int | None:
        """None unless the broker has just answered a fetch of this partition."""
        return self._fresh_end(TopicPartition(self._topic, partition))

    def connected(self) -> bool:
        assignment = self.thread.current_assignment()
        return bool(assignment) and any(self._fresh_end(tp) is not None for tp in assignment.tps)

    def _fresh_end(self, tp: TopicPartition) -> int | None:
        assignment = self.thread.current_assignment()
        state = assignment and assignment.state_value(tp)
        return state.highwater if state and time.time() * 1000 - (state.timestamp or 0) < FRESH_MS else None

    async def next_records(self, active: set[TP]) -> dict[Any, list[ConsumerRecord]]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._processed.wait(), DROPPED_AFTER_S)
        self._processed.set()
        wanted = {
            TopicPartition(self._topic, partition): offset for partition, offset in self.app.next_offsets().items()
        }
        wanted = {tp: offset for tp, offset in wanted.items() if tp in active}
        uncommitted = max((abs(offset - self._committed.get(tp, -1)) for tp, offset in wanted.items()), default=0)
        wait_ms = max(FETCH_WAIT_MS, self.app.settings.fetch_wait_ms if wanted and self.is_idle else 0)
        commit_s = COMMIT_S * wait_ms / FETCH_WAIT_MS
        due = uncommitted >= (1 if time.monotonic() - self._committed_at > commit_s else COMMIT_RECORDS)
        if due and await self.thread.call_thread(self.thread.commit_offsets, wanted):
            self._committed, self._committed_at = wanted, time.monotonic()
        others = {tp for tp in active if tp.topic != self._topic}
        records = await self.thread.call_thread(self.thread.fetch, others, wanted, wait_ms)
        if batch := [Fetched(tp.partition, since, records.pop(tp)) for tp, since in wanted.items() if tp in records]:
            self._batches += 1
            self._processed.clear()
            carrier = replace(batch[0].records[0], offset=self._batches, key=None, value=batch)
            records[TP(self._topic, carrier.partition)] = [carrier]
        return records

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's watchdog expects commits, and crashes if it runs during a rebalance. /health does its job."""


class _LatestModels(faust_internals.GlobalTable):
    def apply_changelog_batch(self, batch: Iterable[EventT]) -> None:
        super().apply_changelog_batch(batch)
        for key in list(self.data)[:-TABLE_MODELS]:
            del self.data[key]  # from the store alone: the table would write the deletion to the topic


class _Tables(TableManager):
    async def sleep(self, n: Any, **kwargs: Any) -> None:
        """Faust waits a second before it starts the tables, in case more are declared. Ours exists by then."""
        await super().sleep(0, **kwargs)


class _Transport(driver.Transport):
    Consumer = BatchConsumer


class _Boot(BootStrategy):
    enable_web = False  # it listens on every interface and shows the tables
    enable_kafka_producer = False  # it only logs a failed send, and costs a hundred times as much as librdkafka's


class _Worker(faust.Worker):
    def __init__(self, app: App, *args: Any, **kwargs: Any) -> None:
        app.prepare()  # before the banner, so that an error is the only output
        app.conf.web_enabled = False  # the command line has turned it on again, and the banner would say so
        super().__init__(app, *args, **kwargs)

    def on_setup_root_logger(self, logger: logging.Logger, level: int) -> None:
        self.spinner = None  # it writes terminal codes into log files
        self.redirect_stdouts = False  # it would lose the error that is printed just before an exit
        if not 0 < level < logging.WARNING:
            logging.getLogger("streams").setLevel(logging.INFO)
            for handler in logger.handlers:
                handler.setLevel(logging.INFO)
            # These log every attempt to reconnect, and every rebalance. The worker says once what is wrong.
            logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
            for name in ("faust", "mode", __name__, faust_internals.__name__):
                logging.getLogger(name).setLevel(logging.ERROR)


class App(faust_internals.App):
    BootStrategy = _Boot
    transport_class = _Transport

    def __init__(
        self, settings: Settings, prepare: Callable[[], None], next_offsets: Callable[[], dict[int, int]]
    ) -> None:
        """`next_offsets` gives the next offset of each partition of the features topic that the agent is ready for."""
        self.settings, self.prepare, self.next_offsets = settings, prepare, next_offsets
        super().__init__(
            settings.worker_group,
            broker=[f"kafka://{address}" for address in settings.broker.split(",")],
            broker_credentials=credentials(settings),
            broker_session_timeout=6,  # the least that brokers allow; a dead worker's zones wait this long
            broker_heartbeat_interval=0.5,
            broker_rebalance_timeout=20,
            broker_request_timeout=30,
            consumer_auto_offset_reset="earliest",
            consumer_metadata_max_age_ms=METADATA_AGE_MS,
            recovery_consistency_check=False,  # it would end the worker if the models topic is replaced
            key_serializer="raw",
            value_serializer="raw",  # an error in a codec stops consumption, and leaves the process up
            stream_wait_empty=False,  # nothing is ever acknowledged
            table_standby_replicas=0,
            topic_allow_declare=False,  # `connect` makes the topics
            topic_disable_leader=True,
            GlobalTable=_LatestModels,
            TableManager=_Tables,
            Worker=_Worker,
        )

    def model_table(self) -> faust.GlobalTable:
        changelog = self.topic(self.settings.topics.models, key_type=bytes, value_type=bytes, acks=False)
        # With a larger buffer, entries that come after recovery stay in it.
        table = self.GlobalTable(
            "models", key_type=bytes, value_type=bytes, changelog_topic=changelog, recovery_buffer_size=1
        )
        return cast(faust.GlobalTable, table)
