"""Finds a subject who was in the picture that the background was taken from, and guesses what they hide."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from producers.vision.background import GUESS_LIMIT
from producers.vision.box import Box
from producers.vision.picture import distance, flat, square

BAKED, GHOST = 0.3, 0.75  # the ghostliness of a body that is also, or only, in the background
_STRIDE = 4  # columns between the samples of a row


def ghostliness(
    picture: np.ndarray, room: np.ndarray, mask: np.ndarray, box: Box, skip: np.ndarray | None = None
) -> float:
    """The share of the mask's outline that is an edge in the room and not in the picture.

    Near 0 for something that came in, near 1 for something that left, and near a half for something that shifted.
    """
    box = box.grown(2, 2, mask.shape)
    part = mask[box.at]
    outline = (part & ~cv2.erode(part, square(3))) > 0
    if skip is not None:
        outline &= cv2.dilate(skip[box.at], square(5)) == 0
    now, before = (
        cv2.morphologyEx(flat(each[:, *box.at]), cv2.MORPH_GRADIENT, square(3))
        .reshape(3, *part.shape)[:, outline]
        .sum(0, np.float32)
        for each in (picture, room)
    )
    gone, come = np.count_nonzero(before > 1.5 * now + 4), np.count_nonzero(now > 1.5 * before + 4)
    return gone / (gone + come + 1)


def uncover(room: np.ndarray, picture: np.ndarray, seed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The room as it would be with nobody in it, and the mask of what stands out from that and touches the seed."""
    rows = len(seed)
    moved = Box.around(seed)
    close_up = moved.bottom == rows and moved.height > rows / 2
    plain = _side_medians(room, seed) if close_up else _row_medians(room, round(0.3 * rows))
    standing = cv2.medianBlur(cv2.compare(distance(room, plain), GUESS_LIMIT, cv2.CMP_GT), 3)
    # Where plain room has come to light, a body stood. The rest of the seed may be furniture that it now hides.
    revealed = seed & standing & cv2.compare(distance(picture, plain), GUESS_LIMIT, cv2.CMP_LT)
    start = revealed if cv2.countNonZero(revealed) > 0.1 * cv2.countNonZero(seed) else seed
    ground = _stretches(room)
    found = _touching(_objects(standing & _filled(moved.grown(rows // 4, rows, room.shape), seed.shape), ground), start)
    below = max(Box.around(found).bottom - moved.top, moved.height)
    if moved.height > 0.8 * below:  # the legs moved too, so nothing of the body lies far from the seed
        reach = cv2.dilate(seed, square(below // (4 if close_up else 8) * 2 + 1))
    else:  # at most a head and shoulders lie above moving hands
        top = max(moved.top - round(0.55 * below), 0)
        reach = _filled(moved.grown(below // 2, rows, room.shape)._replace(top=top), seed.shape)
    hidden = cv2.dilate(_touching(_objects(found & reach, ground), start), square(3))
    return _bridge(room, plain, hidden), hidden


def left_behind(mask: np.ndarray, stirred: np.ndarray, box: Box) -> np.ndarray:
    """What a body that has lately moved from head to foot did not take along. Nothing if it has not moved so."""
    rest = np.zeros_like(mask)
    own = stirred[box.at] & cv2.dilate(mask[box.at], square(5))
    rows = np.flatnonzero(np.count_nonzero(own, axis=1) >= 3)
    if len(rows) < 0.6 * box.height or rows[-1] < 0.85 * box.height:
        return rest
    hull = cv2.fillConvexPoly(np.zeros_like(own), cv2.convexHull(cv2.findNonZero(own)), 255)
    feet = box.height // 6 + 2  # planted ones do not move
    rest[box.at] = mask[box.at] & ~cv2.dilate(hull, np.ones((feet, 5), np.uint8), anchor=(2, feet - 2))
    return rest


def _stretches(room: np.ndarray) -> np.ndarray:
    """Labels of the smooth stretches between edges; 0 on edges."""
    edges = cv2.morphologyEx(flat(room), cv2.MORPH_GRADIENT, square(3)).reshape(room.shape).sum(0, np.uint16)
    return cv2.connectedComponents((edges < 0.6 * GUESS_LIMIT).view(np.uint8), connectivity=4)[1]


def _objects(mask: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """The mask without the stretches that run far out of it: those are light, shade or furniture."""
    sizes = np.bincount(stretches.ravel())
    open_ground = np.bincount(stretches[mask > 0], minlength=len(sizes)) < 0.65 * sizes
    open_ground[0] = False
    dropped = mask & (open_ground * np.uint8(255)).take(stretches)
    rest = mask & ~dropped
    return rest & (
        cv2.morphologyEx(rest, cv2.MORPH_OPEN, square(3)) | ~cv2.dilate(dropped, square(5))
    )  # and their edges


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


def _side_medians(room: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """For a person who fills much of each row: the median of the half of the row that lies farthest from them."""
    columns = seed.shape[1]
    farthest = np.abs(np.arange(columns) - np.nonzero(seed)[1].mean()).argsort(kind="stable")[columns // 2 :]
    return np.sort(room[:, :, farthest], kind="stable")[:, :, [columns // 4] * columns].copy()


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
    # Outstretched arms win their rows near the body, but neither the whole row nor the rows around.
    across = np.sort(samples, axis=1, kind="stable")[:, samples.shape[1] // 2, None]
    around = np.concatenate([cv2.medianBlur(plane, rows // 16 * 2 + 1) for plane in np.split(median, 3)])
    median = median.clip(np.minimum(across, around), np.maximum(across, around))
    return cv2.resize(median, (columns, 3 * rows)).reshape(room.shape)
