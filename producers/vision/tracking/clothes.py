"""The colour of a person's clothes, which tells people apart after they cross. It never leaves the camera."""

import math

import cv2
import numpy as np

from producers.vision.box import Box
from producers.vision.picture import LIGHTLESS

_TRUNK = (0.2, 0.6)  # of the body's height, from the top
_HUE_LEVELS = 12  # of U or V count as much as a brightness that differs by a factor of e


def colour_of(mask: np.ndarray, picture: np.ndarray) -> np.ndarray:
    box = Box.around(mask)
    first, last = (box.top + int(each * box.height) for each in _TRUNK)
    at = Box(box.left, first, box.right, last + 1).at
    luma, blue, red = (cv2.mean(plane[at], mask[at])[0] for plane in picture)
    return np.array([math.log(max(luma - LIGHTLESS, 1)), blue / _HUE_LEVELS, red / _HUE_LEVELS])


def difference(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.abs(one - other).sum())
