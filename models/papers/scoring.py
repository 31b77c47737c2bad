"""Descriptors to scores for each view and action, and the fusion of the cameras' scores."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from models.views import configurations

Link = Literal["distance", "sigmoid", "nearest"]
VIEW_SHARPNESS = 0.2


def view_scores(values: np.ndarray, weights: np.ndarray, bias: np.ndarray, link: Link) -> np.ndarray:
    """(rows, views, classes), from 0 to 1. `weights` is (views, classes, size), and `bias` (views, classes)."""
    linear = (values @ weights.reshape(bias.size, -1).T).reshape(len(values), *bias.shape) + bias
    if link == "distance":  # how far the projection lies beyond the action's mean, away from the rest
        return np.exp(-0.5 * np.minimum(linear, 0) ** 2)
    if link == "sigmoid":
        return 0.5 + 0.5 * np.tanh(linear / 2)
    # Minus half the squared distance from each mean. Actions compete by their nearest view. Other views keep at
    # least half of that score, since a camera is often sure of the action and wrong about the view.
    nearest = linear.max(1, keepdims=True)
    odds = np.exp(nearest - nearest.max(2, keepdims=True))
    return odds / odds.sum(2, keepdims=True) * (0.5 + 0.5 * np.exp(VIEW_SHARPNESS * (linear - nearest)))


_configurations = lru_cache(256)(configurations)


def fuse(scores: np.ndarray, azimuths_deg: Sequence[float | None]) -> tuple[np.ndarray, np.ndarray]:
    """Per span and action, the sum over the cameras in the best configuration, and its facing (NaN if unknown).

    `scores` is (cameras, spans, views, actions). A camera with no bearing adds its own best view.
    """
    placed = [camera for camera, azimuth_deg in enumerate(azimuths_deg) if azimuth_deg is not None]
    total = np.delete(scores, placed, axis=0).max(2).sum(0)
    if not placed or scores.shape[2] == 1:
        return total + scores[placed, :, 0].sum(0), np.full(total.shape, np.nan)
    facings_deg, views = _configurations(tuple(azimuths_deg[camera] for camera in placed), scores.shape[2])
    sums = scores[placed, :, views].sum(1)
    return total + sums.max(0), facings_deg[sums.argmax(0)]
