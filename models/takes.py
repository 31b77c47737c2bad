"""Labelled input, joined as the engine joins it, for training and evaluation."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from models.engine import Engine
from models.join import Join
from models.method import Take, Window
from schemas.errors import UserError
from schemas.labels import Label
from schemas.model_file import Model
from schemas.records import SECOND_US, Entry, Event, Features


def make_take(name: str, entries: Iterable[Entry], labels: list[Label], origin_us: int | None = None) -> Take:
    join, windows, zone, end_us = Join(), [], None, 0
    for entry in entries:
        if not isinstance(entry, Features):
            windows += join.flush() if entry.kind != "model" else []
            continue
        if zone is None:
            zone, origin_us = entry.zone, entry.start_us if origin_us is None else origin_us
        elif entry.zone != zone:
            raise UserError(f"{name} holds the zones {zone} and {entry.zone}, but labels describe one zone")
        windows += join.add(entry)
        if entry.state != "ended":
            end_us = max(end_us, entry.end_us)
    if origin_us is None:
        raise UserError(f"{name} holds no records")
    duration_s = max(0, end_us - origin_us) / SECOND_US
    return Take(name, name.partition("_")[0], origin_us, duration_s, windows + join.flush(), labels)


def select_cameras(take: Take, names: Collection[str]) -> Take:
    windows = (Window(start_us, [v for v in views if v.camera in names]) for start_us, views in take.windows)
    return replace(take, windows=[window for window in windows if window.views])


def run_take(model: Model, take: Take) -> list[Event]:
    engine = Engine(model)
    return engine.process_joined(take.name, take.windows)
