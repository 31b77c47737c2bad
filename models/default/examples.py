"""Draws training examples: a few seconds of one camera, augmented, with each tick's target."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from models.default.augment import mirrored, varied
from models.default.options import DefaultOptions
from models.engine import SUBJECT_GONE_US
from models.features import TICK_US, TICKS_PER_WINDOW, FeatureMemory, tick_features
from models.method import Take
from models.views import view_position
from schemas.frames import Frames
from schemas.labels import OTHER
from schemas.records import SECOND_US, Features

EXAMPLE_US = 8 * SECOND_US
DELAY_TICKS = 2  # a tick is scored for the moment this long before it, so it sees a little of what follows
LEAST_DRAWN_TICKS, MOST_DRAWN_TICKS = 45_000, 330_000  # at an effort of 1
DRAWS_PER_TICK = 16  # of the user's data, between those bounds
IDLE_SHARE = 0.25  # of the ticks come from background takes
REHEARSAL_SHARE = 0.4  # or this many, when they show the starter's actions
# Beside the starter, a few examples are learnt from far fewer draws. Only with less rehearsal do false events rise.
LEAST_REHEARSED_TICKS = 15_000
TICKS_PER_LABEL, FEWEST_LABELS = 1400, 5
LEAST_DRAWS_PER_TICK = 4


@dataclass(frozen=True)
class Example:
    ticks: np.ndarray  # packed features
    actions: np.ndarray  # per tick: an index into the actions, or -1 for none
    views: np.ndarray  # per tick: the view's position, or NaN


@dataclass(frozen=True)
class Stretch:
    """One camera's unbroken view of the subject."""

    records: list[Features]
    labels: np.ndarray  # rows of start_us, end_us, action, facing_deg, in order of start


class PieceSampler:
    """Draws pieces of the stretches: short actions as often as long ones, and unlabelled time by its length."""

    def __init__(self, stretches: list[Stretch]) -> None:
        self.ranges: list[tuple[Stretch, float, float]] = []
        odds = []
        for stretch in stretches:
            first_us, last_us = stretch.records[0].start_us, stretch.records[-1].end_us
            self.ranges.append((stretch, first_us, last_us))
            odds.append((last_us - first_us) / SECOND_US / 30)
            for start_us, end_us in stretch.labels[:, :2]:
                seen_from_us, seen_to_us = max(first_us, start_us), min(last_us, end_us)
                self.ranges.append((stretch, seen_from_us, seen_to_us))
                odds.append(min(1, (seen_to_us - seen_from_us) / min(SECOND_US, end_us - start_us + 1)))
        self._odds = np.cumsum(odds)

    def draw(self, rng: np.random.Generator) -> tuple[Stretch, Frames]:
        while True:
            stretch, start_us, end_us = self.ranges[np.searchsorted(self._odds, rng.uniform(0, self._odds[-1]))]
            from_us = rng.uniform(start_us, end_us) - EXAMPLE_US * rng.uniform(0.3, 0.8)
            if rng.random() < 0.3:  # input may begin in mid-action
                first_us = stretch.records[0].start_us
                from_us = max(from_us, rng.uniform(first_us, (first_us + end_us) / 2))
            first, last = (bisect_left(stretch.records, at, key=_start) for at in (from_us, from_us + EXAMPLE_US))
            frames = Frames.of(stretch.records[first : max(last, first + 1)])
            if len(frames):
                return stretch, frames


class ExampleSampler:
    def __init__(self, takes: Sequence[Take], actions: list[str], views: int, options: DefaultOptions) -> None:
        self.views, self.options = views, options
        own = [stretch for take in takes if not take.background for stretch in _stretches(take, actions)]
        self._own = PieceSampler(own)
        self._background = PieceSampler(
            [stretch for take in takes if take.background for stretch in _stretches(take, actions)]
        )
        ticks = sum(len(stretch.records) for stretch in own) * TICKS_PER_WINDOW
        labels = sum(len(take.labels) for take in takes if not take.background)
        wanted, self._share = _plan(ticks, labels, options.keep_starter)
        self.wanted_ticks = options.effort * wanted
        self._background_ticks_due = 0.0

    def draw(self, rng: np.random.Generator) -> Example:
        background = self._background_ticks_due > 0 and bool(self._background.ranges)
        example = self._example(*(self._background if background else self._own).draw(rng), rng)
        self._background_ticks_due += len(example.ticks) * (self._share - background)
        return example

    def _example(self, stretch: Stretch, frames: Frames, rng: np.random.Generator) -> Example:
        origin_us, speed = frames.times_us[0], np.exp(rng.normal(0, 0.15))
        frames = replace(frames, times_us=((frames.times_us - origin_us) / speed).astype(int))
        frames = varied(frames, self.options, rng)
        mirror = rng.random() < self.options.mirror
        start_us = -int(rng.integers(TICK_US))
        count = int(frames.times_us[-1] - start_us) // TICK_US + 1
        ticks = tick_features(mirrored(frames) if mirror else frames, start_us, count, FeatureMemory())

        times_us = origin_us + np.maximum(0, start_us + (np.arange(count) - DELAY_TICKS + 0.5) * TICK_US) * speed
        actions, facings = np.full(count, -1), np.full(count, np.nan)
        starts_us, ends_us, labelled, _ = stretch.labels.T
        near = (starts_us <= times_us[-1]) & (ends_us > times_us[0]) & (labelled >= 0)
        for label_start_us, label_end_us, action, facing_deg in stretch.labels[near]:
            during = (times_us >= label_start_us) & (times_us < label_end_us)
            actions[during], facings[during] = action, facing_deg
        azimuth_deg = stretch.records[0].azimuth_deg
        views = view_position(facings, np.nan if azimuth_deg is None else azimuth_deg, self.views)
        return Example(ticks, actions, -views % self.views if mirror else views)


def _plan(ticks: int, labels: int, keep_starter: bool) -> tuple[int, float]:
    """For so much of the user's data: how many ticks to draw, and the share of them from background takes."""
    wanted = min(MOST_DRAWN_TICKS, LEAST_DRAWN_TICKS + DRAWS_PER_TICK * ticks)
    if not keep_starter:
        return wanted, IDLE_SHARE
    enough = LEAST_REHEARSED_TICKS + TICKS_PER_LABEL * max(labels, FEWEST_LABELS) + LEAST_DRAWS_PER_TICK * ticks
    return min(wanted, enough), max(REHEARSAL_SHARE, LEAST_REHEARSED_TICKS / enough)


def _start(record: Features) -> int:
    return record.start_us


def _stretches(take: Take, actions: list[str]) -> list[Stretch]:
    rows = [
        (
            take.time_us(each.start_s),
            take.time_us(each.end_s),
            -1 if each.action == OTHER else actions.index(each.action),
            each.facing_deg,
        )
        for each in take.labels
    ]
    labels = np.array(rows, float).reshape(-1, 4)
    by_camera: dict[str, list[list[Features]]] = {}
    for window in take.windows:
        for view in window.views:
            stretches = by_camera.setdefault(view.camera, [])
            last = stretches[-1][-1] if stretches else None
            if not last or view.start_us - last.end_us >= SUBJECT_GONE_US or view.track().id != last.track().id:
                stretches.append([])
            stretches[-1].append(view)
    return [
        Stretch(records, labels[(labels[:, 0] < records[-1].end_us) & (labels[:, 1] > records[0].start_us)])
        for stretches in by_camera.values()
        for records in stretches
        if any(record.frame_count for record in records)
    ]
