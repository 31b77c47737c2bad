"""One partition of the features topic: its zones, and how far they have read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from aiokafka import ConsumerRecord

from models.assignments import Assignments
from models.engine import Engine
from models.state import SavedFormat, Tree, fields_of, from_fields
from models.zone import model_of_saved_zone
from producers.kafka.cluster import partition_of
from schemas.codec import MAX_NAME_LENGTH, decode_entry
from schemas.errors import DamagedRecord, NewerFormat
from schemas.evolution import HEADER_BYTES, is_known, is_newer
from schemas.records import ALL_ZONES, OTHER_ZONES, Control, DeadLetter, Entry, Event, Presence
from streams.topics.marks import Mark
from streams.worker.model_cache import ModelCache, UnknownModel

KEPT_KEY_BYTES = 256
KEPT_VALUE_BYTES = 4096

_ENGINE_NAMES = {False: "live", True: "replayed"}


class Batch(NamedTuple):
    entries: list[Entry]
    dead: list[DeadLetter]
    newer: list[tuple[ConsumerRecord, NewerFormat]]  # those of the dead letters that a later release wrote


@dataclass
class Rewind:
    """The state from just before the first record that was left out. A release that can read it starts there."""

    state: bytes
    headers: list[bytes] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)
    last_us: int = 0  # when the broker appended the latest of them


@dataclass
class _Saved:
    next_offset: int
    engines: dict[str, Tree]
    rewind: Tree | None = None
    skipped_switch: int | None = None
    topic_id: str = ""
    last_ms: int | None = None
    since_ms: int = 0
    count: int = 0
    switches_id: str = ""


def _name_fields(next_offset: int, engines: list[tuple[Tree, list[bytes]]]) -> Tree:
    named = [{"assigned": assigned, "zones": zones} for assigned, zones in engines]
    return {"next_offset": next_offset, "engines": dict(zip(("live", "replayed"), named, strict=True))}


_FORMAT = SavedFormat("its checkpoint", [_name_fields])


class Partition:
    def __init__(self, number: int, models: ModelCache, first_model: str) -> None:
        self.number, self._models = number, models
        self.mark = Mark(0)
        self.count = 0
        """The number of partitions among which its zones were shared out. 0 until that is known."""
        self.switches_id = ""
        """The id of the switches topic that its models came from."""
        self.lost_models: set[str] = set()
        """Those that its saved zones ran, and that the broker no longer holds."""
        # Replays have an engine of their own, so nothing that is meant for live zones can reach them.
        self.engines = {replayed: Engine(models.get(first_model), models.get) for replayed in (False, True)}
        self.rewind: Rewind | None = None
        self.skipped_switch: int | None = None
        """The offset of the first model switch that could not be made here. A worker that can make it does so."""

    @property
    def next_offset(self) -> int:
        return self.mark.offset

    @property
    def assigned(self) -> Assignments:
        """Of the live zones."""
        return self.engines[False].assigned

    @property
    def presence(self) -> list[Presence]:
        """The changes that came with the events of the last `process`."""
        return [change for engine in self.engines.values() for change in engine.presence]

    @property
    def sees_somebody(self) -> bool:
        return any(zone.actors for engine in self.engines.values() for zone in engine.zones.values())

    def models(self) -> set[str]:
        return {model for engine in self.engines.values() for model in engine.assigned.values()}

    def has_zone(self, key: bytes) -> bool:
        return any(key.decode(errors="replace") in engine.zones for engine in self.engines.values())

    def ends_of_all_zones(self) -> list[Control]:
        return [Control(zone, "end", replayed=kind) for kind, engine in self.engines.items() for zone in engine.zones]

    async def decode(self, records: Sequence[ConsumerRecord]) -> Batch:
        """Changes nothing. It waits only for a model that is not yet in the table."""
        entries, dead, newer = batch = Batch([], [], [])
        for record in records:
            value = record.value or b""
            try:
                entry = decode_entry(value, record.timestamp * 1000)
                if type(entry) is Control and entry.kind == "model":
                    await self._models.require(entry.model)
                entries.append(entry)
            except (DamagedRecord, NewerFormat) as error:
                key, kept = (record.key or b"")[:KEPT_KEY_BYTES], value[:KEPT_VALUE_BYTES]
                dead.append(DeadLetter(str(error), self.number, record.offset, key, kept, len(value)))
                if isinstance(error, NewerFormat):
                    newer.append((record, error))
        return batch

    def leave_out(self, record: ConsumerRecord) -> None:
        """Note one of a batch's `newer` records, before the batch is processed."""
        value, zone = record.value or b"", (record.key or b"").decode(errors="replace")[:MAX_NAME_LENGTH]
        if not is_newer(value):  # so the record can be read, but the model that it names cannot
            self.skip_switch(record.offset)
            return
        rewind = self.rewind = self.rewind or Rewind(self.save())
        rewind.last_us = record.timestamp * 1000
        if value[:HEADER_BYTES] not in rewind.headers:
            rewind.headers.append(value[:HEADER_BYTES])
        if zone not in rewind.zones:
            rewind.zones.append(zone)

    def skip_switch(self, offset: int) -> None:
        if self.skipped_switch is None:
            self.skipped_switch = offset

    def forget_rewind(self, deleted_before_us: int) -> None:
        """Once the broker has deleted what was left out, there is nothing to go back for."""
        if self.rewind and self.rewind.last_us < deleted_before_us:
            self.rewind = None

    def process(self, entries: Sequence[Entry], next_offset: int) -> list[Event]:
        self.feed(entries, self.mark._replace(offset=next_offset))
        return self.collect()

    def feed(self, entries: Sequence[Entry], mark: Mark) -> None:
        """As an engine's. `mark` is the place after the entries."""
        self.mark = mark
        for replayed, engine in self.engines.items():
            engine.feed([entry for entry in entries if entry.replayed is replayed])

    def collect(self) -> list[Event]:
        return [event for engine in self.engines.values() for event in engine.collect()]

    def save(self) -> bytes:
        rewind, engines = fields_of(self.rewind) if self.rewind else None, self._save_zones(lambda _: True)
        place = self.mark.topic_id, self.mark.last_ms, self.mark.since_ms
        saved = _Saved(self.next_offset, engines, rewind, self.skipped_switch, *place, self.count, self.switches_id)
        return _FORMAT.pack(fields_of(saved))

    def zones_for(self, number: int, count: int) -> bytes:
        """The zones, and their models, that belong in that partition once there are `count`."""
        return _FORMAT.pack(fields_of(_Saved(0, self._save_zones(lambda zone: _lies_in(zone, number, count)))))

    async def regroup(self, count: int, arrivals: Sequence[bytes], old_count: int) -> None:
        """Drops the zones that have left, and takes what `zones_for` gave in other partitions. It can be repeated."""
        for engine in self.engines.values():
            for zone in {*engine.zones, *engine.assigned, *engine.last_subjects} - {ALL_ZONES}:
                if not _lies_in(zone, self.number, count):
                    engine.zones.pop(zone, None)
                    engine.assigned.pop(zone, None)
                    engine.last_subjects.pop(zone, None)
        for state in arrivals:
            await self._add_zones(from_fields(_Saved, _FORMAT.unpack(state)), with_default=self.number >= old_count)
        self.count = count

    def _save_zones(self, chosen: Callable[[str], bool]) -> dict[str, Tree]:
        return {
            _ENGINE_NAMES[replayed]: {
                "assigned": {zone: model for zone, model in engine.assigned.items() if not zone or chosen(zone)},
                "last_subjects": {zone: number for zone, number in engine.last_subjects.items() if chosen(zone)},
                "zones": list(map(engine.save_zone, filter(chosen, engine.zones))),
            }
            for replayed, engine in self.engines.items()
        }

    async def restore(self, state: bytes) -> list[Event]:
        """Rewinds if this release can read what was left out, and then gives an end for each open event there."""
        await self._load(state)
        if not (rewind := self.rewind) or not any(map(is_known, rewind.headers)):
            return []
        # With all their records these zones may find other events, which would leave the open ones without an end.
        ends = [
            Control(zone, "silence", replayed=replayed)
            for replayed, engine in self.engines.items()
            for zone in engine.zones
            if zone in rewind.zones or ALL_ZONES in rewind.zones
        ]
        events = self.process(ends, self.next_offset)
        await self._load(rewind.state)
        return events

    async def _load(self, state: bytes) -> None:
        saved = from_fields(_Saved, _FORMAT.unpack(state))
        self.skipped_switch, self.count, self.switches_id = saved.skipped_switch, saved.count, saved.switches_id
        self.rewind = from_fields(Rewind, saved.rewind) if saved.rewind else None
        for engine in self.engines.values():
            engine.assigned = Assignments({ALL_ZONES: engine.assigned[ALL_ZONES]})
            engine.zones.clear()
            engine.last_subjects.clear()
        await self._add_zones(saved, with_default=True)
        self.mark = Mark(saved.next_offset, saved.topic_id, saved.last_ms, saved.since_ms)

    async def _add_zones(self, saved: _Saved, with_default: bool) -> None:
        for replayed, engine in self.engines.items():
            tree = saved.engines[_ENGINE_NAMES[replayed]]
            for zone, model in tree["assigned"].items():
                # To 0.1, a switch of the other zones looked like one of a single zone.
                if zone != OTHER_ZONES and (zone or with_default) and await self._has_model(model):
                    engine.assigned[zone] = model
            engine.last_subjects |= tree.get("last_subjects", {})
            for zone in tree["zones"]:
                if await self._has_model(model_of_saved_zone(zone)):
                    engine.restore_zone(zone)

    async def _has_model(self, model_id: str) -> bool:
        try:
            if model_id not in self.lost_models:
                await self._models.require(model_id)
        except UnknownModel:
            self.lost_models.add(model_id)
        return model_id not in self.lost_models


def _lies_in(zone: str, number: int, count: int) -> bool:
    return partition_of(zone.encode(), count) == number
