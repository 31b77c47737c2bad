"""Trains the default method. Its cost is bounded, however much data there is."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from models.default.examples import DELAY_TICKS, Example, ExampleSampler
from models.default.fitting import SPANS, Learner
from models.default.loss import Loss, class_weights
from models.default.options import DefaultOptions
from models.features import FEATURE_VERSION, unpack_ticks
from models.method import Progress, Take
from schemas.labels import OTHER
from schemas.model_file import Model

VIEWS = 8
PASSES = 6  # drawing an example costs three times as much as learning from it, so each is used again
BATCH_TICKS = 768
DRAWING_SHARE = 0.3  # of the time, for the progress bar


def fit(takes: Sequence[Take], options: DefaultOptions, progress: Progress) -> Model:
    lengths_s: dict[str, list[float]] = {}
    for label in (label for take in takes for label in take.labels if label.action != OTHER):
        lengths_s.setdefault(label.action, []).append(label.end_s - label.start_s)
    actions = sorted(lengths_s)
    views = VIEWS if any(_has_views(take) for take in takes if not take.background) else 1
    rng = np.random.default_rng(options.seed)
    sampler = ExampleSampler(takes, actions, views, options)

    wanted, pool, drawn = sampler.wanted_ticks, list[Example](), 0
    while drawn < wanted:
        pool.append(sampler.draw(rng))
        drawn += len(pool[-1].ticks)
        progress(DRAWING_SHARE * min(1, drawn / wanted))

    typical = unpack_ticks(np.concatenate([example.ticks for example in pool[:200]])).mean(0)
    learner = Learner(options.channels, 1 + views * len(actions), typical, rng)
    weights, batches = class_weights(pool, len(actions)), shuffled_batches(pool, rng)
    for number, batch in enumerate(batches):
        ticks = unpack_ticks(np.concatenate([example.ticks for example in batch]))
        lengths = np.array([len(example.ticks) for example in batch])
        learner.step(ticks, lengths, Loss(batch, weights, views).gradient, number / len(batches))
        progress(DRAWING_SHARE + (1 - DRAWING_SHARE) * (number + 1) / len(batches))

    segmenter = _segmenter_settings([statistics.median(lengths_s[action]) for action in actions])
    settings = {"views": views, "spans": SPANS, "segmenter": segmenter}
    return Model("default", actions, learner.rounded(), settings, feature_version=FEATURE_VERSION)


def _has_views(take: Take) -> bool:
    return any(label.facing_deg is not None for label in take.labels) and any(
        view.azimuth_deg is not None for window in take.windows for view in window.views
    )


def shuffled_batches(pool: list[Example], rng: np.random.Generator) -> list[list[Example]]:
    order = np.concatenate([rng.permutation(len(pool)) for _ in range(PASSES)])
    batch_of = np.cumsum([len(pool[index].ticks) for index in order]) // BATCH_TICKS
    return [[pool[index] for index in batch] for batch in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)]


def _segmenter_settings(usual_lengths_s: list[float]) -> dict[str, Any]:
    """A short action must start on less evidence, and a long one may pause without ending."""
    return {
        "start_evidence": [min(6.0, max(3.0, 3.3 * length_s)) for length_s in usual_lengths_s],
        "end_evidence": [min(20.0, max(5.0, 5 * length_s)) for length_s in usual_lengths_s],
        "most_per_tick": 3.0,
        "caution": -0.5,
        "slack": 0.3,
        "lone_doubt": 0.8,
        "delay_ticks": DELAY_TICKS,
    }
