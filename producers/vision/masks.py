"""Operations on masks of the whole working picture: uint8, 255 on 0."""

from collections.abc import Iterable

import cv2
import numpy as np

from producers.vision.box import Box
from producers.vision.picture import square

HALF = 127  # of a soft mask, which runs from 0 to 255

area = cv2.countNonZero


def above(values: np.ndarray, limit: float) -> np.ndarray:
    return cv2.threshold(values, limit, 255, cv2.THRESH_BINARY)[1]


def grown(mask: np.ndarray, pixels: float) -> np.ndarray:
    """By at least one pixel on every side."""
    reach, result, box = max(1, int(pixels)), np.zeros_like(mask), Box.around(mask)
    if box.area:  # most masks cover little of the picture
        at = box.grown(reach, reach, mask.shape).at
        cv2.dilate(mask[at], square(2 * reach + 1), result[at])
    return result


def ring(mask: np.ndarray, pixels: float) -> np.ndarray:
    """What lies around the mask, clear of its blurred edge."""
    return grown(mask, pixels + 2) & ~grown(mask, 2)


def union(masks: Iterable[np.ndarray], like: np.ndarray) -> np.ndarray:
    result = np.zeros_like(like)
    for mask in masks:
        result |= mask
    return result


def share(mask: np.ndarray, within: np.ndarray) -> float:
    """The share of the mask that lies within another; 0 for an empty mask."""
    return area(mask & within) / max(area(mask), 1)


def iou(one: np.ndarray, other: np.ndarray) -> float:
    return area(one & other) / max(area(one | other), 1)


def touching(mask: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """The patches of the mask that overlap the seed."""
    return _patches(mask, mask, seed, 0)


def main_patches(mask: np.ndarray, least: float) -> np.ndarray:
    """The patches that have at least this share of the largest one's area."""
    return _patches(mask, mask, mask, least)


def main_group(mask: np.ndarray, gap: float, weights: np.ndarray) -> np.ndarray:
    """Of groups of patches that are more than `gap` pixels apart, the one with the greatest sum of weights."""
    return _patches(mask, grown(mask, gap / 2), weights, 1)


def _patches(mask: np.ndarray, joined: np.ndarray, weights: np.ndarray, least: float) -> np.ndarray:
    """The mask within those patches of `joined` that have weight, and at least a share of the greatest weight."""
    kept, box = np.zeros_like(mask), Box.around(mask)
    if box.area:
        part = mask[box.at]
        count, labels = cv2.connectedComponents(joined[box.at])
        if count == 2 and area(weights[box.at] & part):
            return mask
        sums = np.bincount(labels.ravel(), (weights[box.at] & part).ravel())
        kept[box.at] = (((sums > 0) & (sums >= least * sums.max())) * np.uint8(255)).take(labels) & part
    return kept
