"""Silhouettes' masks as polygons."""

from itertools import pairwise

import cv2
import numpy as np

TOLERANCE_CELLS = 0.3  # under 0.35, the least distance from an outline to a cell's centre, so no cell changes sides


def outlines_of(masks: np.ndarray) -> list[list[np.ndarray]]:
    """For each mask, polygons of (x, y) points as shares of it. A point inside an odd number of them is on the body.

    The masks are traced as one picture, since NumPy's cost for each call is larger than that of the work.
    """
    count, height, width = masks.shape
    stacked = np.zeros((count, height + 1, width), np.uint8)
    stacked[:, :height] = masks
    outlines: list[list[np.ndarray]] = [[] for _ in masks]
    if not stacked.any():
        return outlines
    # OpenCV traces the centres of the outermost pixels. At twice the size, each of those marks a corner of a cell.
    doubled = cv2.resize(stacked.reshape(-1, width), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    bounds = np.cumsum([0, *map(len, contours)])
    corners = (np.concatenate(contours)[:, 0] + 1) >> 1
    following = np.roll(corners, -1, axis=0)
    following[bounds[1:] - 1] = corners[bounds[:-1]]
    # The middles of the cells' edges follow a slope without steps.
    edges = np.flatnonzero(corners.view(np.int64) != following.view(np.int64))
    middles = (corners + following).take(edges, axis=0).astype(np.float32) / 2
    for first, last in pairwise(edges.searchsorted(bounds).tolist()):
        number = int(middles[first, 1]) // (height + 1)
        polygon = cv2.approxPolyDP(middles[first:last], TOLERANCE_CELLS, True)[:, 0]
        outlines[number].append((polygon - (0, number * (height + 1))) / (width, height))
    return outlines
