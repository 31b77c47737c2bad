"""Finds a subject who was in the picture that the background was taken from, and guesses what they hide."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from producers.vision.background import GUESS_LIMIT
from producers.vision.box import Box
from producers.vision.picture import distance, flat, square

_STRIDE = 4  # columns between the samples of a row


def ghostliness(picture: np.ndarray, room: np.ndarray, mask: np.ndarray, box: Box) -> float:
    """The share of the mask's outline that is an edge in the room and not in the picture.

    Near 0 for something that came in, near 1 for something that left, and near a half for something that shifted.
    """
    box = box.grown(2, 2, mask.shape)
    part = mask[box.at]
    outline = (part & ~cv2.erode(part, square(3))) > 0
    now, before = (
        cv2.morphologyEx(flat(each[:, *box.at]), cv2.MORPH_GRADIENT, square(3))
        .reshape(3, *part.shape)[:, outline]
        .sum(0, np.float32)
        for each in (picture, room)
    )
    gone, come = np.count_nonzero(before > 1.5 * now + 4), np.count_nonzero(now > 1.5 * before + 4)
    return gone / (gone + come + 1)


def uncover(room: np.ndarray, seed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The room as it would be with nobody in it, and the mask of what stands out from that and touches the seed."""
    rows = len(seed)
    moved = Box.around(seed)
    plain = _row_medians(room, max(round(0.3 * rows), round(2.5 * cv2.countNonZero(seed) / moved.height)))
    standing = cv2.medianBlur(cv2.compare(distance(room, plain), GUESS_LIMIT, cv2.CMP_GT), 3)
    standing = cv2.medianBlur(standing & ~_open_ground(room, standing), 3)
    reach = moved.grown(round(0.2 * rows), rows, room.shape)
    found = _touching(standing & _filled(reach, seed.shape), seed)
    below = max(Box.around(found).bottom - moved.top, moved.height)
    if moved.height > 0.8 * below:  # the legs moved too, so nothing of the body lies far from the seed
        reach = moved.grown(below // 12, below // 8, room.shape)
    else:  # at most a head and shoulders lie above moving hands
        reach = moved.grown(below // 2, rows, room.shape)._replace(top=max(moved.top - round(0.55 * below), 0))
    hidden = cv2.dilate(_touching(found & _filled(reach, seed.shape), seed), square(3))
    return _bridge(room, plain, hidden), hidden


def left_behind(mask: np.ndarray, stirred: np.ndarray, box: Box) -> np.ndarray | None:
    """What a body that has lately moved from head to foot did not take along. None if it has not moved so."""
    own = stirred[box.at] & cv2.dilate(mask[box.at], square(5))
    rows = np.flatnonzero(np.count_nonzero(own, axis=1) >= 3)
    if len(rows) < 0.6 * box.height or rows[-1] < 0.85 * box.height:
        return None
    hull = cv2.fillConvexPoly(np.zeros_like(own), cv2.convexHull(cv2.findNonZero(own)), 255)
    rest = np.zeros_like(mask)
    rest[box.at] = mask[box.at] & ~cv2.dilate(hull, square(3))
    return rest


def _open_ground(room: np.ndarray, standing: np.ndarray) -> np.ndarray:
    """Smooth stretches that are mostly plain room: what stands out in them is light or shade, for it has no outline."""
    edges = cv2.morphologyEx(flat(room), cv2.MORPH_GRADIENT, square(3)).reshape(room.shape).sum(0, np.uint16)
    count, labels = cv2.connectedComponents((edges < 0.6 * GUESS_LIMIT).view(np.uint8), connectivity=4)
    plain = np.bincount(labels[standing > 0], minlength=count) < 0.5 * np.bincount(labels.ravel())
    plain[0] = False
    return (plain * np.uint8(255)).take(labels)


def _bridge(room: np.ndarray, plain: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """For each hidden pixel, the middle value of the room to its left, the room to its right and the plain room."""
    width = hidden.shape[1]
    gap, columns = cv2.dilate(hidden, square(3)) > 0, np.arange(width, dtype=np.int16)
    left = np.maximum.accumulate(np.where(gap, -1, columns), axis=1)
    right = np.minimum.accumulate(np.where(gap, width, columns)[:, ::-1], axis=1)[:, ::-1]
    y, x = np.nonzero(hidden)
    middle = plain[:, y, x]
    one, other = (
        np.where((side >= 0) & (side < width), room[:, y, side % width], middle) for side in (left[y, x], right[y, x])
    )
    guess = room.copy()
    guess[:, y, x] = middle.clip(np.minimum(one, other), np.maximum(one, other))
    return guess


def _filled(box: Box, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape, np.uint8)
    mask[box.at] = 255
    return mask


def _touching(mask: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """The patches of the mask that touch the seed, or lie just above or below one that does."""
    bridged = cv2.morphologyEx(mask | seed, cv2.MORPH_CLOSE, np.ones((len(mask) // 30 * 2 + 1, 3), np.uint8))
    count, labels = cv2.connectedComponents(bridged)
    touched = np.zeros(count, np.uint8)
    touched[labels[(seed & bridged) > 0]] = 255
    return mask & touched.take(labels)


def _row_medians(room: np.ndarray, reach: int) -> np.ndarray:
    """Walls, floors and their edges run across the picture, and so outvote a person, who is narrow."""
    _, rows, columns = room.shape
    samples = cv2.resize(flat(room), (columns // _STRIDE, 3 * rows), interpolation=cv2.INTER_AREA)
    half = min(reach // _STRIDE, (samples.shape[1] - 1) // 2, 127)
    windows = np.ascontiguousarray(sliding_window_view(samples, 2 * half + 1, axis=1).transpose(2, 0, 1))
    median = np.zeros_like(windows[0])
    for bit in 128, 64, 32, 16, 8, 4, 2, 1:  # bit by bit, which is far faster than sorting every window
        below = (windows < median + np.uint8(bit)).view(np.uint8).sum(0, np.uint8)
        median += (below <= half) * np.uint8(bit)
    median = cv2.copyMakeBorder(median, 0, 0, half, half, cv2.BORDER_REPLICATE)
    return cv2.resize(median, (columns, 3 * rows)).reshape(room.shape)
