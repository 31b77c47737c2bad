"""Where the events and records of a mark come from: the broker and a running site's history, or a file."""

import time
from collections.abc import Iterator
from itertools import islice
from typing import Protocol

from actionstream.inputs.opening import Input
from actionstream.offline.recognizing import engine_for
from actionstream.web.history import store_of_running_site
from actionstream.web.store import Selection, as_event
from models.registry import starter_model
from schemas.errors import UserError
from schemas.labels import Label
from schemas.model_file import Model
from schemas.records import SECOND_US, Entry, Event, Features
from schemas.settings import Settings
from streams.recordings.past import past_events, past_records
from streams.topics.model_store import fetch_model

LONGEST_US = 600 * SECOND_US  # of a mark
DECIDED_US = 3 * SECOND_US  # by then after its start, an action has been announced
LONGEST_WAIT_S = 10  # for the seconds after an event that has only just ended
ENTRIES_AT_ONCE = 32


class History(Protocol):
    input: str | None  # None for the broker
    origin_us: int  # the zero of the times that users see; 0 for the clock
    labels: list[Label] | None

    def events(self, from_us: int, to_us: int) -> list[Event]:
        """At least those of that time, each in its latest phase."""

    def records(self, zone: str, from_us: int, to_us: int) -> list[Features]: ...

    def model(self, id: str) -> Model: ...


class LiveHistory:
    """The broker's. Of a time that the broker has dropped, the page of a running site may still have the events."""

    input: str | None = None
    origin_us = 0
    labels: list[Label] | None = None

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def events(self, from_us: int, to_us: int) -> list[Event]:
        if 0 < (wait_s := to_us / SECOND_US - time.time() + 1) < LONGEST_WAIT_S:
            time.sleep(wait_s)
        stored = self._stored_events(Selection(from_us=from_us - LONGEST_US, to_us=to_us, replayed=False))
        return _latest([*stored, *past_events(self._settings, from_us)])

    def records(self, zone: str, from_us: int, to_us: int) -> list[Features]:
        with store_of_running_site(self._settings) as store:
            stored = store.silhouettes(zone, from_us, to_us) if store else []
        records = past_records(self._settings, zone, from_us, to_us)
        held = {(each.camera, each.start_us) for each in records}
        return [each for each in stored if (each.camera, each.start_us) not in held] + records

    def model(self, id: str) -> Model:
        return fetch_model(self._settings, id)

    def event(self, id: str) -> Event:
        """By its id, or the beginning of that."""
        found = [event for event in past_events(self._settings) if event.id.startswith(id)]
        found = _latest([*self._stored_events(Selection(replayed=False, id_start=id)), *found])
        if len(found) != 1:
            raise UserError(f"the broker has {len(found) or 'no'} live events whose id begins with {id}")
        return found[0]

    def _stored_events(self, wanted: Selection) -> list[Event]:
        with store_of_running_site(self._settings) as store:
            return [as_event(row) for row in store.events(wanted, -1)] if store else []


def _latest(events: list[Event]) -> list[Event]:
    return list({each.id: each for each in sorted(events, key=lambda each: each.end_us is not None)}.values())


class FileHistory:
    """Reads the file only as far as it must, and keeps only the records that a mark near `near_us` can need."""

    def __init__(self, source: Input, model: Model | None, near_s: float) -> None:
        if source.live or source.path is None:
            raise UserError(f"{source.name} is live: mark its events on the broker, or record it first")
        self.input: str | None = str(source.path.resolve())
        self.origin_us, self.labels = source.origin_us, source.labels
        self._keep_from_us = source.origin_us + round(near_s * SECOND_US) - 2 * LONGEST_US
        self._entries: Iterator[Entry] = source.entries()
        self._source, self._model = source, model
        self._engine = engine_for(source, model)
        self._events: dict[str, Event] = {}
        self._records: list[Features] = []
        self._read_until_us = 0

    def events(self, from_us: int, to_us: int) -> list[Event]:
        self._read(to_us)
        return list(self._events.values())

    def records(self, zone: str, from_us: int, to_us: int) -> list[Features]:
        self._read(to_us)
        return [each for each in self._records if each.zone == zone and from_us < each.end_us and each.start_us < to_us]

    def model(self, id: str) -> Model:
        return self._model or self._source.models.get(id) or starter_model()

    def zones(self, to_us: int) -> set[str]:
        self._read(to_us)
        return {record.zone for record in self._records}

    def _read(self, to_us: int) -> None:
        while self._read_until_us < to_us + DECIDED_US or self._has_open_event(to_us):
            batch = list(islice(self._entries, ENTRIES_AT_ONCE))
            self._events |= {
                each.id: each for each in (self._engine.process(batch) if batch else self._engine.finish())
            }
            if not batch:
                return
            for record in batch:
                if isinstance(record, Features):
                    self._read_until_us = record.start_us
                    if record.end_us > self._keep_from_us:
                        self._records.append(record)

    def _has_open_event(self, before_us: int) -> bool:
        return any(event.end_us is None and event.start_us <= before_us for event in self._events.values())
