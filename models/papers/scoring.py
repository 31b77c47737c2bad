"""Descriptors to scores for each view and action, and the fusion of the cameras' scores."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from models.views import configurations

Link = Literal["distance", "sigmoid", "nearest"]


def view_scores(values: np.ndarray, weights: np.ndarray, bias: np.ndarray, link: Link) -> np.ndarray:
    """(rows, views, classes), from 0 to 1. `weights` is (views, classes, size), and `bias` (views, classes)."""
    linear = values @ weights.reshape(bias.size, -1).T + bias.ravel()
    if link == "distance":  # `linear` is the projection's distance from the action's mean, in units of its tolerance
        scores = np.exp(-0.5 * linear**2)
    elif link == "sigmoid":
        scores = 0.5 + 0.5 * np.tanh(linear / 2)
    else:  # `linear` falls with the squared distance from each class's mean
        scores = np.exp(linear - linear.max(1, keepdims=True))
        scores /= scores.sum(1, keepdims=True)
    return scores.reshape(len(values), *bias.shape)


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
