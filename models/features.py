"""The default method's features: what a camera computes for each 125 ms tick.

A grid is laid over the subject, centred on the silhouette and scaled by its size. Each cell holds how much of it the
silhouette fills, gains and loses, and how much the picture moves inside the outline. A few numbers give the travel
and extent that centring hides. Averaging over ticks makes frame rates stop mattering.
"""

import math
import os
from functools import cache

import numpy as np

from models.method import State
from schemas.frames import Frames
from schemas.records import SECOND_US, WINDOW_US, Features

FEATURE_VERSION = 1
TICKS_PER_WINDOW = 2
TICK_US = WINDOW_US // TICKS_PER_WINDOW

ROWS, COLUMNS = 16, 12
CELLS = ROWS * COLUMNS
GRID_VALUES = 3 * CELLS + CELLS // 2  # four bits each
GRID_BYTES = GRID_VALUES // 2
SCALARS = 12  # eight bits each
TICK_BYTES = GRID_BYTES + SCALARS
RECORD_BYTES = TICKS_PER_WINDOW * TICK_BYTES
WIDTH = GRID_VALUES + SCALARS

SIZE_SMOOTHING_S = 1.0
SUBPIXELS = 16


def _edges(cells: int, reach: float, bend: float) -> np.ndarray:
    """In units of the subject's size. Cells grow towards the rim, where only limbs go."""
    even = np.linspace(-1, 1, cells + 1, dtype=np.float32)
    return reach * even * (1 - bend + bend * even**2)


_FINE_ROWS, _FINE_COLUMNS = _edges(2 * ROWS, 2.0, 0.2) - np.float32(0.1), _edges(2 * COLUMNS, 1.6, 0.45)
_INNER_ROWS, _INNER_COLUMNS = np.linspace(-1.5, 1.2, 13, dtype=np.float32), _edges(8, 0.7, 0.2)
_POOL_ROWS = np.repeat(np.eye(ROWS, dtype=np.float32), 2, axis=1) / 2
_POOL_COLUMNS = np.repeat(np.eye(COLUMNS, dtype=np.float32), 2, axis=0) / 2
SCENE = int(os.environ.get("X_SCENE", 1))


def new_memory() -> State:
    return {}


def record_features(record: Features, memory: State) -> bytes:
    """`memory` carries on from the camera's previous record."""
    return tick_features(Frames.of([record]), record.start_us, TICKS_PER_WINDOW, memory).tobytes()


def tick_features(frames: Frames, start_us: int, ticks: int, memory: State) -> np.ndarray:
    """(ticks, TICK_BYTES) uint8. A tick without frames repeats the frame before it."""
    held = memory.get("row")
    rows = _frame_features(frames, memory) if len(frames) else np.zeros((0, WIDTH), np.float32)
    if held is None:
        held = rows[0] if len(rows) else np.zeros(WIDTH, np.float32)
    rows = np.concatenate([held[None], rows])
    memory["row"] = rows[-1]
    bounds = np.searchsorted(frames.times_us, start_us + TICK_US * np.arange(ticks + 1))[:, None]
    index = np.arange(len(rows))
    share = ((index > np.minimum(bounds[:-1], bounds[1:] - 1)) & (index <= bounds[1:])).astype(np.float32)
    means = (share / share.sum(1, keepdims=True)) @ rows
    # Square roots spend the few levels on small movements.
    np.sqrt(means[:, CELLS:GRID_VALUES], out=means[:, CELLS:GRID_VALUES])
    grid = (np.minimum(means[:, :GRID_VALUES], 1) * 15 + 0.4).astype(np.uint8)
    scalars = (np.tanh(means[:, GRID_VALUES:]) * 127 + 128.5).astype(np.uint8)
    return np.concatenate([grid[:, :GRID_BYTES] << 4 | grid[:, GRID_BYTES:], scalars], axis=1)


def unpack_ticks(packed: np.ndarray) -> np.ndarray:
    """(ticks, WIDTH) float32 holding whole numbers: 0 to 15 for cells, -127 to 127 for the rest."""
    values = np.empty((len(packed), WIDTH), np.float32)
    grid = packed[:, :GRID_BYTES]
    values[:, :GRID_BYTES] = grid >> 4
    values[:, GRID_BYTES:GRID_VALUES] = grid & 15
    values[:, GRID_VALUES:] = packed[:, GRID_BYTES:] - np.float32(128)
    return values


def has_features(record: Features) -> bool:
    return record.feature_version == FEATURE_VERSION and len(record.features) == RECORD_BYTES


def amount_of_motion(views: list[Features]) -> float:
    """The share of the silhouette that changes per second, in the median view."""
    speeds = sorted(view.features[-1] for view in views if has_features(view))
    return round(2 * math.atanh(min(126, max(0, speeds[len(speeds) // 2] - 128)) / 127), 2) if speeds else 0.0


def _frame_features(frames: Frames, memory: State) -> np.ndarray:
    count = len(frames)
    # Row 0 is the frame before these; the very first frame stands in for its own predecessor.
    times_us = np.concatenate([[memory.get("time_us", frames.times_us[0])], frames.times_us])
    boxes = np.concatenate([memory.get("box", frames.boxes[:1]), frames.boxes])
    masks = np.concatenate([memory.get("mask", frames.masks[:1]), frames.masks], dtype=np.float32)
    step_s = np.maximum(np.diff(times_us) / SECOND_US, 0.03).astype(np.float32)

    area, x, y, left, right, top, bottom = _measure(masks, boxes)
    size = _smooth(np.sqrt(area[1:]), step_s, memory.get("size"))
    memory.update(time_us=int(times_us[-1]), box=boxes[-1:], mask=frames.masks[-1:], size=float(size[-1]))

    # Both frames are seen through the same grid, so a flaw in one place of a mask changes only that place.
    across, down = x[1:, None] + size[:, None] * _FINE_COLUMNS, y[1:, None] + size[:, None] * _FINE_ROWS
    now = _resample(masks[1:], boxes[1:], across, down)
    if not SCENE:
        across, down = x[:-1, None] + size[:, None] * _FINE_COLUMNS, y[:-1, None] + size[:, None] * _FINE_ROWS
    change = now - _resample(masks[:-1], boxes[:-1], across, down)
    filled, net, gained = (_POOL_ROWS @ grid @ _POOL_COLUMNS for grid in (now, change, np.maximum(change, 0)))
    rate = (0.1 / step_s)[:, None, None]
    across, down = x[1:, None] + size[:, None] * _INNER_COLUMNS, y[1:, None] + size[:, None] * _INNER_ROWS
    inner = _resample(frames.motion.astype(np.float32), boxes[1:], across, down)

    pace = 1 / (size * step_s)
    changed = np.maximum(np.abs(change) - 0.25, 0).sum((1, 2)) / (now.sum((1, 2)) + 1) / step_s
    scalars = [
        np.diff(x) * pace / 4,
        np.abs(np.diff(x)) * pace / 4,
        np.diff(x) * pace,
        np.diff(y) * pace / 1.5,
        np.diff(top) * pace / 3,
        np.diff(bottom) * pace / 3,
        np.diff(right - left) * pace / 6,
        (right - left)[1:] / size / 1.5 - 0.8,
        (y - top)[1:] / size - 1.1,
        (bottom - y)[1:] / size - 1.2,
        (np.sqrt(area[1:]) / size - 1) * 5,
        changed / 2,
    ]
    grids = [filled, gained * rate, np.maximum(gained - net, 0) * rate, inner]
    return np.concatenate([*(grid.reshape(count, -1) for grid in grids), np.stack(scalars, 1)], axis=1)


def _measure(masks: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Area, centroid and the four extremes, in picture heights."""
    _, rows, columns = masks.shape
    by_column, by_row = np.ones(rows, np.float32) @ masks, masks @ np.ones(columns, np.float32)
    total = by_row.sum(1) + 1
    measures = []
    for profile, origin, extent in ((by_column, boxes[:, 0], boxes[:, 2]), (by_row, boxes[:, 1], boxes[:, 3])):
        cells, used = profile.shape[1], profile > 0
        centre = profile @ (np.arange(cells, dtype=np.float32) + 0.5) / total
        places = np.array([centre, used.argmax(1), cells - used[:, ::-1].argmax(1)], np.float32)
        measures.append(origin + extent * places / cells)
    (x, left, right), (y, top, bottom) = measures
    return total * boxes[:, 2] * boxes[:, 3] / (rows * columns), x, y, left, right, top, bottom


def _smooth(sizes: np.ndarray, step_s: np.ndarray, level: float | None) -> np.ndarray:
    smoothed, level = [], level or float(sizes[0])
    for size, step in zip(sizes.tolist(), step_s.tolist(), strict=True):
        level += (size - level) * min(1, step / SIZE_SMOOTHING_S)
        level = min(max(level, size / 1.15), size * 1.5)  # somebody walking into the picture grows quickly
        smoothed.append(level)
    return np.array(smoothed, np.float32)


def _resample(pictures: np.ndarray, boxes: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Each picture's mean between the given edges, which are in picture heights."""
    _, rows, columns = pictures.shape
    across = (across - boxes[:, 0:1]) * (columns / boxes[:, 2:3])
    down = (down - boxes[:, 1:2]) * (rows / boxes[:, 3:4])
    above = _pixels_before(down, rows) @ pictures
    corners = (above[:, 1:] - above[:, :-1]) @ _pixels_before(across, columns).transpose(0, 2, 1)
    areas = np.diff(down)[:, :, None] * np.diff(across)[:, None, :]
    return np.diff(corners) / np.maximum(areas, 0.25)


def _pixels_before(edges: np.ndarray, pixels: int) -> np.ndarray:
    return _ramps(pixels).take((edges * SUBPIXELS + 0.5).astype(np.intp), axis=0, mode="clip")


@cache
def _ramps(pixels: int) -> np.ndarray:
    """For each place of an edge, the share of every pixel that lies before it."""
    places = np.arange(pixels * SUBPIXELS + 1)[:, None] / SUBPIXELS
    return np.clip(places - np.arange(pixels), 0, 1).astype(np.float32)
