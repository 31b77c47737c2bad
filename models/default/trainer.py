"""Trains the default method."""

import statistics
from collections.abc import Sequence

import numpy as np

from models.default.examples import Example, Examples
from models.default.fitting import Learner
from models.default.loss import Loss, class_weights
from models.default.recipe import Recipe
from models.features import FEATURE_VERSION, unpack_ticks
from models.method import Progress, Take
from schemas.labels import OTHER
from schemas.model_file import Model

VIEWS = 8
DRAWING_SHARE = 0.45  # of the time, for the progress bar


def fit(takes: Sequence[Take], recipe: Recipe, progress: Progress, pool=None) -> Model:
    labels = [label for take in takes for label in take.labels if label.action != OTHER]
    actions = sorted({label.action for label in labels})
    views = VIEWS if any(_has_views(take) for take in takes) else 1
    rng = np.random.default_rng(recipe.seed)
    source = Examples(takes, actions, views, recipe)

    wanted = recipe.effort * min(400_000, 60_000 + 8 * source.ticks)
    pool, drawn = (pool, 1e9) if pool else ([], 0)
    while drawn < wanted:
        pool.append(source.draw(rng))
        drawn += len(pool[-1].ticks)
        progress(DRAWING_SHARE * min(1, drawn / wanted))

    typical = unpack_ticks(np.concatenate([example.ticks for example in pool[:200]])).mean(0)
    learner = Learner(1 + views * len(actions), typical, recipe, rng)
    weights = class_weights(pool, len(actions))
    order = np.concatenate([rng.permutation(len(pool)) for _ in range(int(recipe.reuse))])
    batch_of = np.cumsum([len(pool[index].ticks) for index in order]) // recipe.batch
    batches = np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)
    for number, indices in enumerate(batches):
        batch = [pool[index] for index in indices]
        ticks = unpack_ticks(np.concatenate([example.ticks for example in batch]))
        lengths = np.array([len(example.ticks) for example in batch])
        learner.step(ticks, lengths, Loss(batch, weights, views, recipe).gradient, number / len(batches))
        progress(DRAWING_SHARE + (1 - DRAWING_SHARE) * (number + 1) / len(batches))

    lengths_s = [
        statistics.median(each.end_s - each.start_s for each in labels if each.action == action) for action in actions
    ]
    segmenter = {
        "start_evidence": [min(6.0, max(3.0, 3.3 * length_s)) for length_s in lengths_s],
        "end_evidence": [min(20.0, max(5.0, 5 * length_s)) for length_s in lengths_s],
        "most_per_tick": 3.0,
        "caution": -1.0,
        "slack": 0.3,
        "lone_doubt": 0.8,
        "delay_ticks": recipe.delay,
    }
    settings = {"views": views, "spans": recipe.spans, "segmenter": segmenter}
    return Model("default", actions, learner.rounded(), settings, feature_version=FEATURE_VERSION)


def _has_views(take: Take) -> bool:
    return any(label.facing_deg is not None for label in take.labels) and any(
        view.azimuth_deg is not None for window in take.windows for view in window.views
    )
