"""Reads the landmark network's points. They are in the pixels of the makers' crop, whatever size it was given."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from producers.vision.pose.networks import LANDMARK_SIDE

_EARS, _LIMB_JOINTS, _HIPS, _REACH = [7, 8], [11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28], 33, 34
_USED = [*_EARS, *_LIMB_JOINTS, _HIPS]

# On quick crops, which are smaller than it was trained on, the points are too wide apart, too high, and tilted.
# These undo that. They were measured against the makers' heaviest network.
_SCALES, _SHIFTS, _TILT = (0.85, 0.98), (0, 7), cmath.exp(1j * math.radians(5.8))
_SEARCH_PIXELS = 20  # how far from its point a peak of a heat map is sought
_POINT_WEIGHT = 0.1  # against about 4 for a clear peak: a hidden joint has none, and keeps its point


class Landmarks(NamedTuple):
    joints: np.ndarray  # x, y, depth and visibility, in the order of `Person.joints`
    hips: np.ndarray  # x and y
    reach: np.ndarray  # the point above the head that gives the body's direction and size


def read_landmarks(output: np.ndarray, heat_logits: np.ndarray, quick: bool) -> Landmarks:
    raw = output.reshape(-1, 5)
    points, up = raw[_USED, :2], complex(*(raw[_REACH, :2] - raw[_HIPS, :2]))
    if quick:
        points, up = (points - LANDMARK_SIDE / 2) * _SCALES + _SHIFTS + LANDMARK_SIDE / 2, up * _TILT
        points = _refined(points, heat_logits[..., _USED])
    values = np.c_[points, raw[_USED, 2], sigmoid(raw[_USED, 3])]
    head, limbs, hips = values[: len(_EARS)].mean(0), values[len(_EARS) : -1], values[-1, :2]
    return Landmarks(np.vstack([head, limbs]), hips, hips + np.array([up.real, up.imag]))


def _refined(points: np.ndarray, heat_logits: np.ndarray) -> np.ndarray:
    """Each point moves to the centre of the heat near it."""
    cells = np.arange(len(heat_logits))[:, None] * (LANDMARK_SIDE / len(heat_logits))
    across, down = np.exp(-0.5 * ((cells - points.T[:, None]) / _SEARCH_PIXELS) ** 2).astype(np.float32)
    heat = sigmoid(heat_logits) ** 2
    columns, rows = np.einsum("yxj,yj->xj", heat, down) * across, np.einsum("yxj,xj->yj", heat, across) * down
    sums = np.c_[(columns * cells).sum(0), (rows * cells).sum(0)]
    return (sums + _POINT_WEIGHT * points) / (rows.sum(0)[:, None] + _POINT_WEIGHT)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
