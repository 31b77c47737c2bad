"""Runs the partitions that the group has given to this worker."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any

from producers.kafka import Cluster
from producers.kafka.waiting import when_available
from schemas.errors import UserError
from schemas.settings import Settings
from streams.topics.newer import NewerRecords
from streams.worker import metrics
from streams.worker.cluster_monitor import ClusterMonitor
from streams.worker.driver import BatchConsumer, Fetched
from streams.worker.health import STUCK_AFTER_S, Health
from streams.worker.loading import load
from streams.worker.model_cache import ModelCache
from streams.worker.outbox import Outbox
from streams.worker.output import Output
from streams.worker.owned import Decoded, OwnedPartition
from streams.worker.shared import Shared

log = logging.getLogger(__name__)

TICK_S = 0.25
HANDOVER_S = 2
KEEP_RELEASED_S = 30


class Service:
    def __init__(self, settings: Settings, table: Mapping[bytes, bytes], health: Health) -> None:
        """Waits until the broker is there."""
        self._settings, self._health = settings, health
        self.monitor = ClusterMonitor(settings)
        self.monitor.on_change = self._follow_topics
        models, output = ModelCache(settings, table, self._models_in_use), when_available(lambda: Output(settings))
        self._shared = Shared(
            settings,
            self.monitor,
            models,
            output,
            Outbox(settings, compression="lz4"),
            NewerRecords(),
            self._zone_count,
        )
        self._owned: dict[int, OwnedPartition] = {}
        self._loading: dict[int, asyncio.Task[None]] = {}
        self._saving: dict[OwnedPartition, asyncio.Task[None]] = {}
        self._jobs: dict[OwnedPartition, asyncio.Task[None]] = {}
        # While the features topic is missing, the group assigns nothing. This may then be the only copy of the state.
        self._released: dict[int, OwnedPartition] = {}
        self._released_at = 0.0
        self._failure: BaseException | None = None
        health.note_broker_reached(time.monotonic())

    def next_offsets(self) -> dict[int, int]:
        owned = {} if self._shared.output.full else self._owned
        return {number: each.partition.next_offset for number, each in owned.items() if each.is_ready}

    def assign(self, numbers: set[int]) -> None:
        """A partition that stays here keeps its state. That is safe, because the state depends on the log alone."""
        known = self._released | self._owned
        self._owned = {number: known[number] for number in numbers & known.keys()}
        self._released, self._released_at = {} if numbers else known, time.monotonic()
        for owned in [each for each in self._jobs if each not in self._owned.values()]:
            self._jobs.pop(owned).cancel()
        for number in self._loading.keys() - numbers:
            self._loading.pop(number).cancel()
        for number in numbers - self._owned.keys() - self._loading.keys():
            self._loading[number] = self._start(self._load(number))
        metrics.LAG.clear()
        log.info("Serving partitions: %s", ", ".join(map(str, sorted(numbers))) or "none")

    async def take(self, fetch: Iterable[Fetched]) -> None:
        OwnedPartition.take_together([decoded for each in fetch if (decoded := await self._decode(each))])

    def tick(self, consumer: BatchConsumer, rebalancing: bool) -> None:
        """Call it every TICK_S."""
        self._shared.output.poll()
        if self._failure:
            raise self._failure
        now = time.monotonic()
        for number, owned in self._owned.items():
            if job := owned.tick(consumer.end_offset(number), now):
                self._jobs[owned] = self._start(owned.run(job))
            if now >= owned.save_at:
                self._save(owned)
        if self.monitor.problem:
            self._released_at = now
        elif now - self._released_at > KEEP_RELEASED_S:
            self._released = {}
        consumer.is_idle = not any(each.partition.sees_somebody for each in self._owned.values())
        self._check_health(now, consumer.connected(), rebalancing)

    async def hand_over(self) -> None:
        """Save what can be saved quickly, so that the next worker to own a partition repeats little."""
        with suppress(TimeoutError):
            async with asyncio.timeout(HANDOVER_S):
                for _ in range(2):  # the first round may only finish checkpoints that were already under way
                    if saving := [task for owned in self._owned.values() if (task := self._save(owned))]:
                        await asyncio.wait(saving)

    async def _decode(self, fetched: Fetched) -> Decoded | None:
        number, since, records = fetched
        if (owned := self._owned.get(number)) and owned.is_ready and owned.partition.next_offset == since:
            try:
                fetched.unframe(self._settings)
                return await owned.decode(records)
            except UserError as error:
                self.monitor.warn(number, error)
                await asyncio.sleep(TICK_S)
        return None

    async def _load(self, number: int) -> None:
        self._owned[number] = await load(self._shared, number)
        del self._loading[number]

    def _follow_topics(self, before: Cluster) -> None:
        """Puts back what this worker still has of a topic that was replaced. Each partition finds its own place."""
        shared, topics, now = self._shared, self._settings.topics, self.monitor.cluster.topics
        for outbox in (shared.output, shared.checkpoint_outbox):
            outbox.topics_changed(now)
        replaced = [name for name in topics if now[name].id != before.topics[name].id]
        for name in replaced:
            log.error("the topic %s was replaced, and what it held is lost", name)
            metrics.RESETS.inc()
        if topics.models in replaced:
            shared.models.places = {}
            for model in shared.models.held.values():
                shared.output.send(topics.models, model.id, model.data)
        for number, owned in (self._released | self._owned).items():
            owned.report_models()
            if topics.checkpoints in replaced and number < now[topics.checkpoints].partitions:
                owned.saved = None
                self._save(owned)

    def _models_in_use(self) -> set[str]:
        partitions = (each.partition for each in (self._released | self._owned).values())
        return set(self.monitor.switches.wanted().values()).union(*(each.models() for each in partitions))

    def _zone_count(self) -> int:
        return sum(len(each.zones) for each in self._owned.values())

    def _save(self, owned: OwnedPartition) -> asyncio.Task[None] | None:
        if owned not in self._saving and owned.needs_saving:
            self._saving[owned] = self._start(owned.save())
            self._saving[owned].add_done_callback(lambda _: self._saving.pop(owned))
        return self._saving.get(owned)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._failure = self._failure or (None if task.cancelled() else task.exception())

        task = asyncio.create_task(work)
        task.add_done_callback(done)
        return task

    def _check_health(self, now: float, connected: bool, rebalancing: bool) -> None:
        owned = self._owned.values()
        unsaved_s = max((now - (each.unsaved_since or now) for each in owned), default=0)
        cameras = sum((each.zones.camera_states() for each in owned), Counter[str]())
        for state in ("person", "empty", "abstaining", "offline", "ended", "silent", "wrong_clock", "duplicate"):
            metrics.CAMERAS.labels(state).set(cameras[state])
        metrics.ZONES.set(self._zone_count())
        metrics.CHECKPOINT_AGE.set(unsaved_s)
        stalled = [each for each in owned if now - each.progressed > STUCK_AFTER_S / 2]
        faults = {
            "the broker does not answer": not connected and not rebalancing,
            self.monitor.problem: self.monitor.problem is not None,
            "it is waiting for the group to rebalance": rebalancing,
            "it is loading checkpoints": bool(self._loading),
            "it is waiting for zones from other partitions": any(each.growth for each in stalled),
            "a partition is making no progress": bool(stalled),
            "checkpoints are not being stored": unsaved_s > 3 * self._settings.checkpoint_s + STUCK_AFTER_S,
        }
        problem = next((fault for fault, found in faults.items() if found), None)
        self._health.note(problem, now, waits_for_broker=self.monitor.problem is not None)
