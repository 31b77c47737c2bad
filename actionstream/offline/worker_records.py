"""What a worker would publish for an input, with no broker."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from actionstream.inputs.opening import FileInput, Input
from actionstream.offline.recognizing import engine_for
from schemas.model_file import Model
from schemas.records import WINDOW_US, Entry, Event, Presence, Status
from streams.alerts.evaluator import in_order

Record = Event | Presence | Status
_TIMES = {Event: ("start_us", "end_us", "detected_us", "decided_us"), Presence: ("time_us",), Status: ("time_us",)}


def worker_records(source: Input, model: Model | None, start_us: int, status_us: int = WINDOW_US) -> Iterator[Record]:
    """Videos have no date of their own, so they begin at `start_us`.

    After its first, a zone has a status about every `status_us`. The engine is faster with fewer.
    """
    by_us = start_us - source.origin_us if isinstance(source, FileInput) else 0
    for record in _records(source, model, status_us):
        times = {name: time_us + by_us for name in _TIMES[type(record)] if (time_us := getattr(record, name))}
        yield replace(record, **times) if by_us else record


def _records(source: Input, model: Model | None, status_us: int) -> Iterator[Record]:
    engine = engine_for(source, model)

    def step_of(entry: Entry) -> int:
        return entry.appended_us // (status_us if entry.zone in engine.zones else WINDOW_US)

    for batch in source.batches():
        for _, group in groupby(batch, key=step_of):
            events = engine.process(entries := list(group))
            yield from in_order(engine.presence, events)
            for name in dict.fromkeys(entry.zone for entry in entries):
                if name in engine.zones and engine.zones[name].join.cameras:
                    yield engine.status(name)
    events = engine.finish()
    yield from in_order(engine.presence, events)
