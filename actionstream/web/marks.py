"""Marks of stored events. They are the marks of `actionstream mark`, so `retrain` reads them too."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException

from actionstream.marking.listing import remove_mark
from actionstream.web.history import stored_events
from actionstream.web.model_catalog import ModelCatalog
from actionstream.web.silhouette_buffer import SilhouetteBuffer
from actionstream.web.store import EventStore, Selection, as_event
from schemas.errors import UserError
from schemas.labels import Label
from schemas.marks import MARK_SUFFIX, Mark, read_mark
from schemas.model_file import Model
from schemas.records import SECOND_US, Event, Features
from schemas.settings import Settings
from streams.recordings.past import past_records

LONGEST_EVENT_US = 600 * SECOND_US  # one that began earlier is not looked for

_Key = tuple[str, int, int | None, str | None]


class Marks:
    def __init__(
        self, settings: Settings, store: EventStore, buffer: SilhouetteBuffer, catalog: ModelCatalog, folder: Path
    ) -> None:
        self._settings, self._store, self._catalog, self.folder = settings, store, catalog, folder
        self._buffer, self._changing = buffer, threading.Lock()

    def all(self) -> dict[_Key, Mark]:
        try:
            return _read(self.folder, self.folder.stat().st_mtime_ns)
        except FileNotFoundError:
            return {}

    def of(self, event: dict[str, Any], marks: dict[_Key, Mark] | None = None) -> Mark | None:
        key = event["zone"], event["start_us"], event["end_us"], event["action"]
        return (self.all() if marks is None else marks).get(key)

    def add(self, event_id: str, action: str | None, ask_broker: bool) -> Mark:
        """`action` is what really happened; None if the event was right."""
        from actionstream.marking.adding import add_mark  # slow to import

        row, stored = self._store.clip(event_id)
        history = _StoredHistory(
            self._store, self._buffer, self._catalog, stored, self._settings if ask_broker else None
        )
        event = as_event(row)
        with self._changing:
            self.folder.mkdir(parents=True, exist_ok=True)
            mark = add_mark(
                self.folder, history, event.zone, event.start_us, event.end_us, action or event.action, event
            )
            _read.cache_clear()
            return mark

    def remove(self, event_id: str) -> None:
        with self._changing:
            if mark := self.of(self._store.clip(event_id)[0]):
                remove_mark(self.folder, mark.id)
                _read.cache_clear()


class _StoredHistory:
    """The store outlives the broker's records, but holds only a second before an event, where a mark wants several."""

    input: str | None = None
    origin_us = 0
    labels: list[Label] | None = None

    def __init__(
        self,
        store: EventStore,
        buffer: SilhouetteBuffer,
        catalog: ModelCatalog,
        stored: list[Features],
        broker: Settings | None,
    ) -> None:
        self._store, self._catalog, self._stored, self._broker = store, catalog, stored, broker
        self._buffer = buffer

    def events(self, from_us: int, to_us: int) -> list[Event]:
        return stored_events(self._store, Selection(from_us=from_us - LONGEST_EVENT_US, to_us=to_us))

    def records(self, zone: str, from_us: int, to_us: int) -> list[Features]:
        def has_all(records: list[Features]) -> bool:
            return bool(records) and _keys(records) >= _keys(self._stored)

        replayed = any(record.replayed for record in self._stored)
        recent = [each for each in self._buffer.between(zone, from_us, to_us) if each.replayed == replayed]
        if has_all(recent):  # the in-memory broker is slow to search
            return recent
        if self._broker and not replayed:
            with suppress(UserError, KafkaException):
                if has_all(found := past_records(self._broker, zone, from_us, to_us)):
                    return found
        if not self._stored:
            raise UserError("no silhouettes of this event are left, so a model cannot learn from it")
        return self._stored

    def model(self, id: str) -> Model:
        return self._catalog.model(id)


def _keys(records: list[Features]) -> set[tuple[str, int]]:
    return {(each.camera, each.start_us) for each in records}


@lru_cache(maxsize=1)
def _read(folder: Path, _modified_ns: int) -> dict[_Key, Mark]:
    """A file that is no mark is left out here. Retraining names it."""
    marks = []
    for path in folder.glob(f"[!.]*{MARK_SUFFIX}"):
        with suppress(UserError):
            marks.append(read_mark(path))
    return {(each.input or each.zone, each.start_us, each.end_us, each.reported): each for each in marks}
