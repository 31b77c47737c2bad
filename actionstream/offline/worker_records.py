"""What a worker would publish for an input, with no broker."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from actionstream.inputs.opening import FileInput, Input
from actionstream.offline.recognizing import engine_for
from schemas.model_file import Model
from schemas.records import WINDOW_US, Event, Presence, Status
from streams.alerts.evaluator import in_order

Record = Event | Presence | Status
_TIMES = {Event: ("start_us", "end_us", "detected_us", "decided_us"), Presence: ("time_us",), Status: ("time_us",)}


def worker_records(source: Input, model: Model | None, start_us: int) -> Iterator[Record]:
    """Videos have no date of their own, so they begin at `start_us`."""
    by_us = start_us - source.origin_us if isinstance(source, FileInput) else 0
    for record in _records(source, model):
        times = {name: time_us + by_us for name in _TIMES[type(record)] if (time_us := getattr(record, name))}
        yield replace(record, **times) if by_us else record


def _records(source: Input, model: Model | None) -> Iterator[Record]:
    engine = engine_for(source, model)
    for batch in source.batches():
        for _, group in groupby(batch, key=lambda entry: entry.appended_us // WINDOW_US):
            events = engine.process(entries := list(group))
            yield from in_order(engine.presence, events)
            for name in dict.fromkeys(entry.zone for entry in entries):
                if name in engine.zones and engine.zones[name].join.cameras:
                    yield engine.status(name)
    events = engine.finish()
    yield from in_order(engine.presence, events)
