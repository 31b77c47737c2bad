"""One partition of the features topic: its zones, and how far they have read."""

from collections.abc import Sequence

from aiokafka import ConsumerRecord

from models.assignments import Assignments
from models.engine import Engine
from models.state import pack, unpack
from schemas.codec import decode_entry
from schemas.errors import DamagedRecord
from schemas.records import Control, DeadLetter, Entry, Event
from streams.worker.shelf import Shelf

STATE_VERSION = 1
KEPT_KEY_BYTES = 256
KEPT_VALUE_BYTES = 4096


class Partition:
    def __init__(self, number: int, shelf: Shelf, first_model: str) -> None:
        self.number, self._shelf = number, shelf
        self.next_offset = 0
        # Replays have an engine of their own, so nothing that is meant for live zones can reach them.
        self.engines = {replayed: Engine(shelf.get(first_model), shelf.get) for replayed in (False, True)}

    async def decode(self, records: Sequence[ConsumerRecord]) -> tuple[list[Entry], list[DeadLetter]]:
        """Changes nothing. It waits only for a model that the table has yet to see."""
        entries, dead = [], []
        for record in records:
            value = record.value or b""
            try:
                entry = decode_entry(value, record.timestamp * 1000)
                if type(entry) is Control and entry.kind == "model":
                    await self._shelf.require(entry.model)
                entries.append(entry)
            except DamagedRecord as error:
                key, kept = (record.key or b"")[:KEPT_KEY_BYTES], value[:KEPT_VALUE_BYTES]
                dead.append(DeadLetter(str(error), self.number, record.offset, key, kept, len(value)))
        return entries, dead

    def process(self, entries: list[Entry], next_offset: int) -> list[Event]:
        self.next_offset = next_offset
        events = []
        for replayed, engine in self.engines.items():
            events += engine.process([entry for entry in entries if entry.replayed is replayed])
        return events

    def save(self) -> bytes:
        engines = [[each.assigned, list(map(each.save_zone, each.zones))] for each in self.engines.values()]
        return pack([STATE_VERSION, self.next_offset, engines])

    async def restore(self, state: bytes) -> None:
        version, *parts = unpack(state)
        if version != STATE_VERSION:
            raise DamagedRecord(f"its checkpoint has format {version}, which needs a newer actionstream")
        self.next_offset, engines = parts
        for engine, (assigned, zones) in zip(self.engines.values(), engines, strict=True):
            engine.assigned = Assignments(assigned)
            for zone in zones:
                engine.restore_zone(zone)
            for model in {*assigned.values(), *(zone.model for zone in engine.zones.values())}:
                await self._shelf.require(model)
