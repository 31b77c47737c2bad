"""Trains the default method."""

import statistics
from collections.abc import Sequence

import numpy as np

from models.default.examples import Example, Examples
from models.default.fitting import Learner
from models.default.recipe import Recipe
from models.features import FEATURE_VERSION, unpack_ticks
from models.method import Progress, Take
from schemas.labels import OTHER
from schemas.model_file import Model

VIEWS = 8
DRAWING_SHARE = 0.45  # of the time, for the progress bar


def fit(takes: Sequence[Take], recipe: Recipe, progress: Progress) -> Model:
    labels = [label for take in takes for label in take.labels if label.action != OTHER]
    actions = sorted({label.action for label in labels})
    views = VIEWS if any(_has_views(take) for take in takes) else 1
    rng = np.random.default_rng(recipe.seed)
    source = Examples(takes, actions, views, recipe)

    wanted = recipe.effort * min(400_000, 60_000 + 8 * source.ticks)
    pool, drawn = [], 0
    while drawn < wanted:
        pool.append(source.draw(rng))
        drawn += len(pool[-1].ticks)
        progress(DRAWING_SHARE * min(1, drawn / wanted))

    typical = unpack_ticks(np.concatenate([example.ticks for example in pool[:200]])).mean(0)
    learner = Learner(1 + views * len(actions), typical, recipe, rng)
    weights = _class_weights(pool, len(actions))
    order = np.concatenate([rng.permutation(len(pool)) for _ in range(int(recipe.reuse))])
    batch_of = np.cumsum([len(pool[index].ticks) for index in order]) // recipe.batch
    batches = np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)
    for number, indices in enumerate(batches):
        batch = [pool[index] for index in indices]
        ticks = unpack_ticks(np.concatenate([example.ticks for example in batch]))
        ages = np.concatenate([np.arange(len(example.ticks)) for example in batch])
        learner.step(ticks, ages, _targets(batch, weights, views, recipe.smoothing), number / len(batches))
        progress(DRAWING_SHARE + (1 - DRAWING_SHARE) * (number + 1) / len(batches))

    lengths_s = [
        statistics.median(each.end_s - each.start_s for each in labels if each.action == action) for action in actions
    ]
    segmenter = {
        "start_evidence": [min(9.0, max(4.0, 5 * length_s)) for length_s in lengths_s],
        "end_evidence": [min(20.0, max(5.0, 5 * length_s)) for length_s in lengths_s],
        "most_per_tick": 3.0,
        "caution": 0.0,
        "delay_ticks": recipe.delay,
    }
    settings = {"views": views, "dilations": recipe.dilations, "segmenter": segmenter}
    return Model("default", actions, learner.rounded(), settings, feature_version=FEATURE_VERSION)


def _has_views(take: Take) -> bool:
    return any(label.facing_deg is not None for label in take.labels) and any(
        view.azimuth_deg is not None for window in take.windows for view in window.views
    )


def _class_weights(pool: list[Example], actions: int) -> np.ndarray:
    """Lifts rare actions part of the way. The last entry is for no action."""
    counts = (
        np.bincount(np.concatenate([example.actions for example in pool]) % (actions + 1), minlength=actions + 1) + 1
    )
    weights = np.sqrt(counts[:-1].mean() / counts)
    weights[-1] = 1
    return weights.astype(np.float32)


def _targets(batch: list[Example], weights: np.ndarray, views: int, smoothing: float) -> np.ndarray:
    """What each tick should score, scaled by how much it counts."""
    actions = np.concatenate([example.actions for example in batch])
    positions = np.concatenate([example.views for example in batch])
    apart = np.abs((positions[:, None] - np.arange(views) + views / 2) % views - views / 2)
    shares = np.where(np.isnan(apart), 1, np.exp(-(apart**2) / 0.5))
    by_view = np.zeros((len(actions), views, len(weights) - 1), np.float32)
    acting = np.flatnonzero(actions >= 0)
    by_view[acting, :, actions[acting]] = (shares / shares.sum(1, keepdims=True))[acting]
    targets = np.concatenate([(actions < 0)[:, None], by_view.reshape(len(actions), -1)], axis=1, dtype=np.float32)
    targets += smoothing / targets.shape[1]
    return targets * (weights[actions] / len(actions))[:, None]
