"""One partition that this worker owns: it feeds it, sends its output, checkpoints it, and follows it through accidents.

Wherever it waits, it checks afterwards that the partition has not moved on. There is no `await` between changing the
state and sending its events, so no checkpoint can hold state whose events are not yet sent.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple

from aiokafka import ConsumerRecord

from models.engine import recognize_together
from producers.kafka.cluster import partition_of
from schemas.errors import MissingMethod, UserError
from schemas.records import ALL_ZONES, OTHER_ZONES, SECOND_US, Control, Entry
from streams.topics.marks import Found, Mark
from streams.worker import metrics
from streams.worker.checkpoints import Checkpoints
from streams.worker.growth import MARKER, SETTLE_MS, Growth, Sorted, stray_keys, without_strays
from streams.worker.losses import SequenceGaps, follows_a_gap
from streams.worker.model_sync import ModelSync
from streams.worker.partition import Batch, Partition
from streams.worker.place import find_place
from streams.worker.shared import Shared
from streams.worker.write_probe import PROBE, REPEAT_S, WriteProbe
from streams.worker.zone_monitor import ZoneMonitor

log = logging.getLogger(__name__)

OUTAGE_MS = 2500  # no broker restarts faster. After a longer gap between records, some may be missing
STALLED_S = 2.0  # with records to read and none coming
RETRY_S = 0.5
SAVING_SHARE = 0.2  # the most of its time that a very large partition spends on checkpoints
MAX_STRAY_KEYS = 10_000

Job = Callable[[], Coroutine[Any, Any, None]]


class Decoded(NamedTuple):
    """One partition's records of a fetch. They count only while it has this mark and growth."""

    owned: OwnedPartition
    mark: Mark
    growth: Growth | None
    records: Sequence[ConsumerRecord]
    parts: Sorted
    batch: Batch


class OwnedPartition:
    def __init__(self, shared: Shared, partition: Partition, checkpoints: Checkpoints, models: ModelSync) -> None:
        now = time.monotonic()
        self._shared, self.partition, self._checkpoints, self._models = shared, partition, checkpoints, models
        self.zones, self._probe = ZoneMonitor(shared.settings, partition, now), WriteProbe()
        self.growth: Growth | None = None
        self.progressed = now  # when it last read records, or had none to read
        self.unsaved_since: float | None = None
        self.saved: object = self._version()
        self.save_at = now + shared.settings.checkpoint_s * random.random()  # so that partitions take turns
        self._gaps: SequenceGaps | None = None
        self._strays_seen: set[bytes] = set()
        self._retry_at = 0.0
        self._had_checkpoint = bool(partition.switches_id)  # or else what expired was never ours to read

    @property
    def is_ready(self) -> bool:
        """Whether it takes records."""
        return self._knows_its_place and not (self.growth and self.growth.is_cut)

    @property
    def _knows_its_place(self) -> bool:
        return self.partition.mark.topic_id == self._shared.monitor.features.id

    async def decode(self, records: Sequence[ConsumerRecord]) -> Decoded | None:
        """Records from the partition's next offset on. Unless `take_together` takes them, they are fetched again."""
        partition, monitor, mark = self.partition, self._shared.monitor, self.partition.mark
        after_gap = mark.last_ms is not None and records[0].timestamp - mark.last_ms > OUTAGE_MS
        if records[0].offset != mark.offset or (after_gap and not monitor.cluster.in_memory):
            await self._find_place()
        if strays := stray_keys(partition, records) - self._strays_seen:  # the first sign of new partitions
            await monitor.refresh()
            self._strays_seen = strays | (self._strays_seen if len(self._strays_seen) < MAX_STRAY_KEYS else set())
        self._notice_growth(time.monotonic())
        if partition.mark != mark or records[0].offset < mark.offset or not self.is_ready:
            return None
        growth = self.growth
        parts = growth.sort(records) if growth else self._without_strays(records)
        batch = await partition.decode(parts.own)
        if batch.entries and follows_a_gap(partition, batch.entries[0]):
            await self._find_place()
        return Decoded(self, mark, growth, records, parts, batch)

    @staticmethod
    def take_together(fetch: Sequence[Decoded]) -> None:
        """Several partitions' records, whose windows are scored in one batch."""
        fetch = [each for each in fetch if each.owned.partition.mark == each.mark and each.owned.growth is each.growth]
        for owned, mark, _, records, parts, batch in fetch:
            if parts.length:
                last = records[parts.length - 1]
                owned._feed(batch, Mark(last.offset + 1, mark.topic_id, last.timestamp, last.timestamp + 1))
        recognize_together(engine for each in fetch for engine in each.owned.partition.engines.values())
        for owned, _, growth, records, parts, batch in fetch:
            if parts.length:
                owned._send(batch.entries)
                metrics.RECORDS.inc(parts.length)
            if not growth:
                owned._forward(parts.strays)
                continue
            growth.held += parts.strays
            if parts.length < len(records):
                owned._cut(growth)

    def tick(self, end: int | None, now: float) -> Job | None:
        """`end` is the partition's, if its leader has just answered. It gives a job to be run, if one is due."""
        partition, output = self.partition, self._shared.output
        self._notice_growth(now)
        self.report_models()
        if end is not None:
            self._probe.note_fetch(now)
            metrics.LAG.labels(partition.number).set(max(0, end - partition.next_offset))
        if caught_up := end == partition.next_offset and self.is_ready:
            self.progressed = now
        if (growth := self.growth) and not growth.is_cut and now >= growth.mark_at_s:
            growth.mark_at_s = now + SETTLE_MS / 1000
            output.send(output.topics.features, growth.key, MARKER, partition.number)
        elif caught_up and not growth:
            self._end_quiet_zones(now)
        if now < self._retry_at:
            return None
        if not self._knows_its_place:
            return self._find_place
        if growth and growth.is_cut:
            return self._take_hand_overs
        if caught_up:
            return self._models.finish_switches if not growth and self._models.is_behind(now) else None
        # If every record has expired, no fetch will ever bring one to show it.
        is_stalled = now - max(self.progressed, self._retry_at) > STALLED_S and not output.full
        return self._find_place if is_stalled and self._shared.monitor.problem is None else None

    def report_models(self) -> None:
        if not (self.growth and self.growth.is_cut):
            self._models.report()

    async def run(self, job: Job) -> None:
        self._retry_at, pause_s = float("inf"), RETRY_S
        try:
            await job()
        except UserError as error:
            self._shared.monitor.warn(self.partition.number, error)
            pause_s = REPEAT_S
        finally:
            self._retry_at = time.monotonic() + pause_s

    @property
    def needs_saving(self) -> bool:
        return self.saved != self._version() and not (self.growth and (self.growth.held or self.growth.is_cut))

    async def save(self) -> None:
        if not self.needs_saving:
            return
        shared, version, began = self._shared, self._version(), time.monotonic()
        self.partition.forget_rewind(round((time.time() - shared.settings.features_retention_h * 3600) * SECOND_US))
        state = self.partition.save()
        await shared.output.delivered()
        writing = time.monotonic()
        await self._checkpoints.save(state, shared.checkpoint_outbox)
        pause_s = min((time.monotonic() - writing) / SAVING_SHARE, 2 * shared.settings.checkpoint_s)
        self.saved, self.save_at = version, began + max(shared.settings.checkpoint_s, pause_s)
        self.unsaved_since = None if version == self._version() else began

    def _version(self) -> object:
        return self.partition.mark, self.partition.count, self.partition.switches_id

    def _feed(self, batch: Batch, mark: Mark) -> None:
        partition, output, now = self.partition, self._shared.output, time.monotonic()
        for record, fault in batch.newer:
            partition.leave_out(record)
            metrics.NEWER.inc()
            if isinstance(fault, MissingMethod):
                self._models.refuse(fault)
            else:
                self._shared.newer.report(record.topic, partition.number, record.offset, fault)
        if self._gaps:
            self._gaps.count(batch.entries)
        partition.feed(batch.entries, mark)
        output.dead_letters(batch.dead)
        controls = [entry for entry in batch.entries if isinstance(entry, Control)]
        if any((each.zone, each.kind) == (PROBE.zone, PROBE.kind) for each in controls):
            self._probe.note_read(now)
        metrics.FRAMES.inc(sum(entry.frame_count for entry in batch.entries if not isinstance(entry, Control)))
        self.progressed = now

    def _apply(self, entries: Sequence[Entry], mark: Mark) -> None:
        self.partition.feed(entries, mark)
        self._send(entries)

    def _send(self, entries: Sequence[Entry]) -> None:
        """What has come of the entries that the partition was just fed."""
        shared, now = self._shared, time.monotonic()
        shared.output.events(self.partition.collect())
        shared.output.presence(self.partition.presence)
        shared.output.statuses(self.zones.statuses(entries, now, shared.zone_count()))
        self.unsaved_since = self.unsaved_since or now

    def _end_quiet_zones(self, now: float) -> None:
        output, number = self._shared.output, self.partition.number
        working_s, has_passed = now - self._probe.working_since, self._probe.has_passed(now)
        for control in self.zones.controls_due(now, working_s, time.time(), will_send=has_passed):
            if not has_passed:
                if self._probe.take_turn(now):
                    output.control(PROBE, number)
                return
            output.control(control, number)

    async def _find_place(self) -> None:
        partition, mark = self.partition, self.partition.mark
        place = await find_place(self._shared, partition, self._models)
        if not place or partition.mark != mark or place.found == Found(mark):
            return
        number, (new_mark, expired, reset) = partition.number, place.found
        if expired and (mark.offset or self._had_checkpoint):
            log.error("partition %d: the broker deleted %d records before any worker read them", number, expired)
            metrics.LOST.inc(expired)
        if reset:
            log.error("partition %d was replaced or cut short: reading goes on at offset %d", number, new_mark.offset)
            metrics.RESETS.inc()
            self._gaps = SequenceGaps(partition)
            self.growth = partition.rewind = partition.skipped_switch = None
        if not place.complete:
            partition.skip_switch(mark.offset)
        partition.count = place.partitions
        self._apply(place.controls, new_mark)

    def _notice_growth(self, now: float) -> None:
        partition = self.partition
        larger = [count for count in self._shared.monitor.switches.counts if count > partition.count]
        if larger and not self.growth and self._knows_its_place:
            self.growth = Growth(partition, partition.count, larger[0], now + SETTLE_MS / 1000)
            if partition.number >= partition.count:
                self._cut(self.growth)

    def _cut(self, growth: Growth) -> None:
        growth.is_cut, output = True, self._shared.output
        for other, piece in growth.hand_overs():
            output.send(output.topics.features, growth.key, piece, other)

    async def _take_hand_overs(self) -> None:
        shared, partition, growth = self._shared, self.partition, self.growth
        if not growth:
            return
        states, awaited = await asyncio.to_thread(growth.read_hand_overs, shared.settings, partition.next_offset)
        waited_h = (time.time() - shared.monitor.switches.counts.get(growth.new, 0) / 1000) / 3600
        if self.growth is not growth or (awaited and waited_h < shared.settings.features_retention_h):
            return
        if awaited:
            log.error("partition %d: the hand-overs of %d partitions have expired", partition.number, len(awaited))
            metrics.RESETS.inc()
        await partition.regroup(growth.new, [state for _, state in sorted(states.items())], growth.old)
        parts = self._without_strays(growth.held)
        batch = await partition.decode(parts.own)
        self.zones, self.growth = ZoneMonitor(shared.settings, partition, time.monotonic()), None
        self._strays_seen.clear()
        # A switch may have come before one partition's cut and after another's. This one changes only such zones.
        self._apply([Control(OTHER_ZONES, "model", partition.assigned[ALL_ZONES])], partition.mark)
        self._feed(batch, partition.mark)
        self._send(batch.entries)
        self._forward(parts.strays)
        self.save_at = 0
        log.info("partition %d now holds its zones of %d partitions", partition.number, growth.new)

    def _without_strays(self, records: Sequence[ConsumerRecord]) -> Sorted:
        return without_strays(self.partition, records, has_grown=len(self._shared.monitor.switches.counts) > 1)

    def _forward(self, records: Sequence[ConsumerRecord]) -> None:
        """They come from a producer that has not yet seen the new partitions."""
        output = self._shared.output
        for record in records:
            output.send(record.topic, record.key, record.value, partition_of(record.key, self.partition.count))
