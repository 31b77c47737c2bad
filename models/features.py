"""The default method's features: what a camera computes for each 125 ms tick.

A grid is laid over the subject, centred on the silhouette and scaled by its size. Each cell holds how much of it the
silhouette gains and loses, and how much fuller it is than usual: none of these says much about the person's build.
Coarser grids hold the shape itself and the motion inside the outline, and a few numbers give the travel and extent
that centring hides. Frames are averaged in each tick, so the frame rate matters little.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from schemas.frames import MASK_SHAPE, Frames
from schemas.records import SECOND_US, WINDOW_US

FEATURE_VERSION = 1
TICKS_PER_WINDOW = 2
TICK_US = WINDOW_US // TICKS_PER_WINDOW

ROWS, COLUMNS = 16, 12
CELLS = ROWS * COLUMNS
# A tick, in order. Cells take four bits each, and scalars eight.
UNUSUAL = slice(0, CELLS)
MOVING = slice(CELLS, 3 * CELLS + CELLS // 2)  # gained, lost, inside
SHAPE = slice(MOVING.stop, MOVING.stop + CELLS // 2)
GRID_VALUES = SHAPE.stop
SCALARS = 12
WIDTH = GRID_VALUES + SCALARS
GRID_BYTES = GRID_VALUES // 2
TICK_BYTES = GRID_BYTES + SCALARS
RECORD_BYTES = TICKS_PER_WINDOW * TICK_BYTES

SIZE_SMOOTHING_S = 1.0
USUAL_TICKS = 12
SUBPIXELS = 16


def _edges(cells: int, reach: float, bend: float) -> np.ndarray:
    """In units of the subject's size. Cells grow towards the rim, where only limbs go."""
    even = np.linspace(-1, 1, cells + 1)
    return reach * even * (1 - bend + bend * even**2)


def _grid(down: np.ndarray, across: np.ndarray) -> tuple[int, np.ndarray]:
    """The count of row edges, and a matrix that takes a _placement to all edges, in subpixels."""
    matrix = np.zeros((4, len(down) + len(across)))
    matrix[0, : len(down)], matrix[1, : len(down)] = 1, down
    matrix[2, len(down) :], matrix[3, len(down) :] = 1, across
    return len(down), matrix * SUBPIXELS


_FINE = _grid(_edges(2 * ROWS, 2.0, 0.2) - 0.1, _edges(2 * COLUMNS, 1.6, 0.45))
_INSIDE = _grid(np.linspace(-1.5, 1.2, 13), _edges(8, 0.7, 0.2))
_HALVE_ROWS = np.repeat(np.eye(ROWS, dtype=np.float32), 2, axis=1) / 2
_HALVE_COLUMNS = np.repeat(np.eye(COLUMNS, dtype=np.float32), 2, axis=0) / 2
_MOMENTS = np.array([np.ones(MASK_SHAPE), *np.indices(MASK_SHAPE) + 0.5], np.float32).reshape(3, -1).T.copy()
_MOTIONS = [round(2 * math.atanh(min(126, max(0, byte - 128)) / 127), 2) for byte in range(256)]


class LastFrame(NamedTuple):
    """Where the subject was. Lengths are in picture heights."""

    time_us: int
    x: float
    y: float
    size: float  # the root of the silhouette's area, smoothed
    box: list[float]


@dataclass(slots=True)
class FeatureMemory:
    """What carries on from one record of a track to the next."""

    frame: LastFrame | None = None
    mask: np.ndarray | None = None  # of the last frame
    row: np.ndarray | None = None  # the last frame's values, which a tick without frames repeats
    usual: np.ndarray | None = None  # each cell's running mean fill


def window_features(frames: Frames, start_us: int, memory: FeatureMemory) -> bytes:
    """What a record holds for one track. `memory` carries on from that track's previous record."""
    return tick_features(frames, start_us, TICKS_PER_WINDOW, memory).tobytes()


def tick_features(frames: Frames, start_us: int, ticks: int, memory: FeatureMemory) -> np.ndarray:
    """(ticks, TICK_BYTES) uint8. A tick without frames repeats the frame before it."""
    times_us = frames.times_us.tolist()
    rows = np.zeros((1 + len(times_us), WIDTH), np.float32)
    if times_us:
        _describe(frames, times_us, memory, rows[1:])
    rows[0] = rows[min(1, len(times_us))] if memory.row is None else memory.row
    shares, first = np.zeros((ticks, len(rows)), np.float32), 0
    for tick in range(ticks):
        last = bisect_left(times_us, start_us + (tick + 1) * TICK_US)
        shares[tick, min(first + 1, last) : last + 1] = 1 / max(1, last - first)
        first = last
    means = shares @ rows

    filled = means[:, UNUSUAL]
    means[:, SHAPE] = (filled[:, ::2] + filled[:, 1::2]) / 2
    usual = filled[0].copy() if memory.usual is None else memory.usual
    for tick_filled in filled:
        tick_filled -= usual
        usual = usual + tick_filled / USUAL_TICKS
    memory.row, memory.usual = rows[-1], usual
    # A cell has only 16 levels. These curves give most of them to small movements.
    filled[:] = filled / (np.abs(filled) + 0.4) * 0.7 + 7.1 / 15
    np.sqrt(means[:, MOVING], out=means[:, MOVING])
    grid = (np.minimum(means[:, :GRID_VALUES], 1) * 15 + 0.4).astype(np.uint8)
    packed = np.empty((ticks, TICK_BYTES), np.uint8)
    packed[:, :GRID_BYTES] = grid[:, :GRID_BYTES] << 4 | grid[:, GRID_BYTES:]
    packed[:, GRID_BYTES:] = np.tanh(means[:, GRID_VALUES:]) * 127 + 128.5
    return packed


def unpack_ticks(packed: np.ndarray) -> np.ndarray:
    """(ticks, WIDTH) float32 holding whole numbers: 0 to 15 for cells, -127 to 127 for scalars."""
    values = np.empty((len(packed), WIDTH), np.float32)
    grid = packed[:, :GRID_BYTES]
    values[:, :GRID_BYTES] = grid >> 4
    values[:, GRID_BYTES:GRID_VALUES] = grid & 15
    values[:, GRID_VALUES:] = packed[:, GRID_BYTES:] - np.float32(128)
    return values


def motion_in(features: bytes) -> float:
    """The share of the silhouette that changes per second. It is the last tick's last scalar."""
    return _MOTIONS[features[-1]]


def _describe(frames: Frames, times_us: list[int], memory: FeatureMemory, rows: np.ndarray) -> None:
    """Fills a row for each frame, with the cells' fill where UNUSUAL will be."""
    count = len(times_us)
    # The frames, then the one before each; a track's first frame is compared with itself.
    previous = frames.masks[:1] if memory.mask is None else memory.mask
    masks = np.concatenate([frames.masks, previous, frames.masks[:-1]], dtype=np.float32)
    memory.mask = frames.masks[-1:]
    moments = (masks[:count].reshape(count, -1) @ _MOMENTS).tolist()
    measured = np.array(
        [_measure_frame(*frame, memory) for frame in zip(times_us, frames.boxes.tolist(), moments, strict=True)]
    )
    here, rate = measured[:, :4], measured[:, 8:9]

    # Both frames are seen through the same grid, so a flaw in one place of a mask changes only that place.
    fine = _resample(masks, np.concatenate([here, measured[:, 4:8]]), _FINE)
    now, change = fine[:count], fine[:count] - fine[count:]
    layers = np.concatenate([now, np.maximum(change, 0), np.maximum(-change, 0)], axis=1).reshape(-1, *now.shape[1:])
    rows[:, : 3 * CELLS] = (_HALVE_ROWS @ layers @ _HALVE_COLUMNS).reshape(count, -1)
    rows[:, CELLS : 3 * CELLS] *= rate * 0.1
    rows[:, 3 * CELLS : MOVING.stop] = _resample(frames.motion.astype(np.float32), here / 2, _INSIDE).reshape(count, -1)
    rows[:, GRID_VALUES:-1] = measured[:, 9:]
    changed = np.maximum(np.abs(change) - 0.25, 0).reshape(count, -1).sum(1)
    rows[:, -1] = changed * rate[:, 0] / (8 * rows[:, :CELLS].sum(1) + 2)


def _measure_frame(time_us: int, box: list[float], moments: list[float], memory: FeatureMemory) -> list[float]:
    """The grid's placement on this mask and on the one before, the frame rate, and every scalar except the last."""
    (left, top, width, height), (rows, columns), pixels = box, MASK_SHAPE, moments[0] + 1
    x, y = left + width * moments[2] / pixels / columns, top + height * moments[1] / pixels / rows
    own_size = math.sqrt(pixels * width * height / (rows * columns))
    was_us, was_x, was_y, size, was_box = memory.frame or (time_us, x, y, own_size, box)
    step_s = max((time_us - was_us) / SECOND_US, 0.03)
    size += (own_size - size) * min(1, step_s / SIZE_SMOOTHING_S)
    size = min(max(size, own_size / 1.15), own_size * 1.5)  # somebody walking into the picture grows quickly
    memory.frame = LastFrame(time_us, x, y, size, box)
    pace = 1 / (size * step_s)
    sideways = (x - was_x) * pace
    return [
        *_placement(x, y, size, box),
        *_placement(x, y, size, was_box),
        1 / step_s,
        sideways,
        sideways / 4,
        abs(sideways) / 4,
        (y - was_y) * pace / 1.5,
        (top - was_box[1]) * pace / 3,
        (top + height - was_box[1] - was_box[3]) * pace / 3,
        (width - was_box[2]) * pace / 6,
        width / size / 1.5 - 0.8,
        (y - top) / size - 1.1,
        (top + height - y) / size - 1.2,
        (own_size / size - 1) * 5,
    ]


def _placement(x: float, y: float, size: float, box: list[float]) -> tuple[float, float, float, float]:
    """The grid's centre and unit in the pixels of a mask: downwards, then across."""
    left, top, width, height = box
    down, across = MASK_SHAPE[0] / height, MASK_SHAPE[1] / width
    return (y - top) * down, size * down, (x - left) * across, size * across


def _resample(pictures: np.ndarray, placements: np.ndarray, grid: tuple[int, np.ndarray]) -> np.ndarray:
    """Each picture's mean in every cell."""
    (_, rows, columns), (split, matrix) = pictures.shape, grid
    edges = (placements @ matrix).astype(np.intp)
    above = _ramps(rows).take(edges[:, :split], axis=0, mode="clip") @ pictures
    before = _ramps(columns).take(edges[:, split:], axis=0, mode="clip")
    corners = (above[:, 1:] - above[:, :-1]) @ before.transpose(0, 2, 1)
    thinness = np.divide(SUBPIXELS, np.maximum(edges[:, 1:] - edges[:, :-1], 1), dtype=np.float32)
    return (corners[:, :, 1:] - corners[:, :, :-1]) * (thinness[:, : split - 1, None] @ thinness[:, None, split:])


@cache
def _ramps(pixels: int) -> np.ndarray:
    """For each place of an edge, the share of every pixel that lies before it."""
    places = np.arange(pixels * SUBPIXELS + 1)[:, None] / SUBPIXELS
    return np.clip(places - np.arange(pixels), 0, 1).astype(np.float32)
