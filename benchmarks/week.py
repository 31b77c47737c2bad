"""The engine through a simulated week: its memory and its checkpoint must be no larger at the end than at the start."""

import gc
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import batched, count
from typing import NamedTuple

import psutil

from benchmarks.table import Row, main
from models.engine import Engine
from models.registry import starter_model
from producers.simulator import ORIGIN_US, Step, perform, ring, simulate, together
from schemas.records import SECOND_US, CameraState, Control, Entry, Features

CAMERAS = ring(3, fps=10)
ZONE = "hall"
HOUR_US = 3600 * SECOND_US
DAY_US = 24 * HOUR_US
PAUSE_S = 2400  # between visits, on average
RESTART_SHARE, OFFLINE_SHARE, RENAME_SHARE = 0.3, 0.1, 0.02  # of pauses, in which one camera does so
POWER_CUT_SHARE = 0.03  # of pauses. Half of them last until the zone has been forgotten
BATCH = 512
SCRIPTS: list[list[list[Step]]] = [
    [["walk", "wave_two", "walk"]],
    [["sit_down", ("idle", 5)]],  # they vanish in mid-room, and so are remembered as hidden
    [["fall", ("idle", 4)]],
    [["clap", "bend"], ["kick", "wave_one"], ["jump", "idle"]],
]


@dataclass
class Room:
    """Its log. It is mostly empty, and each visit brings people whom no camera has numbered before."""

    chance: random.Random = field(default_factory=lambda: random.Random(0))
    now_us: int = ORIGIN_US
    names: dict[str, str] = field(default_factory=lambda: {camera.name: camera.name for camera in CAMERAS})
    runs: dict[str, int] = field(default_factory=lambda: {camera.name: 0 for camera in CAMERAS})
    numbers: Iterator[int] = field(default_factory=count)
    tracks: int = 0

    def __post_init__(self) -> None:
        groups = (together([perform(steps, seed) for seed, steps in enumerate(group)]) for group in SCRIPTS)
        logs = (simulate(shows, CAMERAS, ZONE, origin_us=0, bearings=False) for shows in groups)
        self._visits = [[record for record in log if record.state != "ended"] for log in logs]

    def until(self, end_us: int) -> Iterator[Entry]:
        while self.now_us < end_us:
            yield from self._visit(self.chance.choice(self._visits))
            yield from self._pause()

    def _visit(self, records: list[Features]) -> Iterator[Features]:
        at_us, self.tracks = self.now_us, self.tracks + 10
        for each in records:
            record = self._record(each.camera, at_us + each.start_us, at_us + each.end_us, each.state)
            tracks = [replace(t, id=self.tracks + t.id, since_us=at_us + t.since_us) for t in each.tracks]
            seen = {"person_since_us": at_us + each.person_since_us, "feature_version": each.feature_version}
            yield replace(record, tracks=tracks, aspect=each.aspect, crowded=each.crowded, **seen)
        self.now_us = (at_us + records[-1].end_us + SECOND_US - 1) // SECOND_US * SECOND_US

    def _pause(self) -> Iterator[Entry]:
        chance, camera = self.chance, self.chance.choice(CAMERAS).name
        if chance.random() < POWER_CUT_SHARE:
            yield Control(ZONE, "silence", appended_us=self.now_us + 5 * SECOND_US)
            self.now_us += HOUR_US
            if chance.random() < 0.5:
                yield Control(ZONE, "end", appended_us=self.now_us)
            self.runs = {name: next(self.numbers) for name in self.runs}
        if chance.random() < RESTART_SHARE:
            self.runs[camera] = next(self.numbers)
        if chance.random() < RENAME_SHARE:
            self.names[camera] = f"camera-{next(self.numbers)}"
        states = dict.fromkeys(self.names, "empty") | ({camera: "offline"} if chance.random() < OFFLINE_SHARE else {})
        for _ in range(1 + round(chance.expovariate(1 / PAUSE_S))):
            for name, state in states.items():
                yield self._record(name, self.now_us, self.now_us + SECOND_US, state)
            self.now_us += SECOND_US

    def _record(self, camera: str, start_us: int, end_us: int, state: CameraState) -> Features:
        name, run_id, sequence = self.names[camera], self.runs[camera], next(self.numbers)
        return Features(ZONE, name, run_id, sequence, start_us, end_us, end_us, state, appended_us=end_us)


class Day(NamedTuple):
    events: int
    busy_bytes: int  # the largest checkpoint
    empty_bytes: int  # the largest with nobody in view
    objects: int  # blocks that Python has allocated, at its end
    resident_bytes: int


def days(total: int) -> Iterator[Day]:
    engine, room = Engine(starter_model()), Room()
    for day in range(1, total + 1):
        events, largest = 0, {False: 0, True: 0}
        for entries in batched(room.until(ORIGIN_US + day * DAY_US), BATCH, strict=False):
            events += len(engine.process(entries))
            for name, zone in engine.zones.items():
                largest[bool(zone.actors)] = max(largest[bool(zone.actors)], len(engine.save_zone(name)))
        del entries
        gc.collect()
        yield Day(events, largest[True], largest[False], sys.getallocatedblocks(), psutil.Process().memory_info().rss)


def run(quick: bool = False) -> list[Row]:
    first, *later = days(3 if quick else 7)
    events = first.events + sum(day.events for day in later)
    rows = []
    for what, name, unit, size in (
        ("largest checkpoint", "busy_bytes", "KB", 1e3),
        ("largest checkpoint of the empty room", "empty_bytes", "KB", 1e3),
        ("Python's allocations", "objects", "thousand", 1e3),
        ("memory of the process", "resident_bytes", "MB", 1e6),
    ):
        start, most = getattr(first, name) / size, max(getattr(day, name) for day in later) / size
        what = f"days 2 to {1 + len(later)} ({events:,} events): {what}"
        rows.append((what, f"{most:,.1f} {unit}", f"{start:,.1f} {unit} (day 1)", f"{most / start:.2f}x"))
    return rows


if __name__ == "__main__":
    main(run)
