"""The body network's features: where a person is, how they lie in the picture, and their joints.

The worker computes them from a record's silhouettes and joints, for a whole batch at once. `measure` gives a row for
each tick, in whole numbers. `describe` fills the ticks in which nothing was seen, and compares each with earlier ones.
Both use only exactly rounded arithmetic, so the result does not depend on the batch.
"""

from collections.abc import Sequence

import numpy as np

from models.features import TICK_US, TICKS_PER_WINDOW
from schemas.frames import BOX_UNITS, MASK_SHAPE, Frames, PackedFrames, last_box, restored_rows
from schemas.joints import JOINTS, unpack_joints
from schemas.records import Features

LAGS = (1, 2, 4, 8, 16)  # ticks back to the rows that each is compared with
REACH = LAGS[-1]
GRID_SHAPE = (8, 6)

# The columns of a row. Lengths are in BOX_UNITS of the picture's height, and so are shares and flags.
LEFT, TOP, RIGHT, BOTTOM, X, Y, SIZE = range(7)  # the box, the centre of the silhouette, and the root of its area
SPREAD_X, SPREAD_Y, SLANT = range(7, 10)
EDGES = slice(10, 14)  # whether the box touches the picture's left, top, right and bottom
GRID = slice(14, 14 + GRID_SHAPE[0] * GRID_SHAPE[1])
NEIGHBOUR = slice(GRID.stop, GRID.stop + 4)  # the box of the nearest other person
FRAME_AGE = NEIGHBOUR.stop  # in ticks
POSE = slice(FRAME_AGE + 1, FRAME_AGE + 1 + 2 * len(JOINTS))  # x and y of each joint
POSE_X, POSE_Y, HAS_POSE, POSE_AGE = range(POSE.stop, POSE.stop + 4)  # the first two: X and Y when the finder looked
COLUMNS = POSE_AGE + 1
EMPTY_HISTORY = np.zeros((REACH, COLUMNS), np.int16)

WIDTH = 156
IS_SEEN, IS_POSED, NEARNESS = 0, 1, 102  # the features for a recent silhouette, for joints, and for another person
SIDEWAYS_STEPS = [66, 67, 68, 76, 77, 78]  # how far the box's left and right have moved in 2, 4 and 8 ticks
LARGEST = 127  # features run from minus this to this

OTHER_SIDE = [0, *(np.arange(len(JOINTS) - 1) ^ 1) + 1]  # of each joint

_OLDEST_TICKS = 240
_EDGE = 0.015  # picture heights
_NO_BOX = (0.0, 0.0, 0.0, 0.0)
_CELL_PIXELS = 64
_HEAD, _SHOULDERS, _WRISTS, _HIPS, _ANKLES = 0, slice(1, 3), slice(5, 7), slice(7, 9), slice(11, 13)


def _byte_table(power: int) -> bytes:
    """For each byte of eight pixels, the sum of their places in it, raised to this power."""
    return bytes(sum(place**power for place in range(8) if byte & 128 >> place) for byte in range(256))


def _mask_weights() -> list[np.ndarray]:
    """For the powers 0 to 2: what takes the sums of a mask's bytes to its moments, which are all below 2^24."""
    down, column = np.indices((MASK_SHAPE[0], GRID_SHAPE[1])).reshape(2, -1)
    across, one, zero = 8 * column, np.ones_like(down), np.zeros_like(down)
    cell = down * GRID_SHAPE[0] // MASK_SHAPE[0] * GRID_SHAPE[1] + column
    by_power = [
        [one, across, down, across**2, down**2, across * down, np.eye(cell.max() + 1)[cell]],  # and the cells' counts
        [zero, one, zero, 2 * across, zero, down],
        [zero, zero, zero, one, zero, zero],
    ]
    return [np.column_stack(weights).astype(np.float32) for weights in by_power]


_BYTE_TABLES, _MASK_WEIGHTS = [_byte_table(power) for power in range(3)], _mask_weights()


def measure_records(records: Sequence[Features]) -> np.ndarray:
    """(records, TICKS_PER_WINDOW, COLUMNS) for each record's first track."""
    tracks = [record.track() for record in records]
    frames, (pose_tracks, pose_offsets_us, poses) = PackedFrames.of(tracks), unpack_joints(tracks)
    frame_ticks, pose_ticks = (
        numbers * TICKS_PER_WINDOW + np.minimum(offsets_us // TICK_US, TICKS_PER_WINDOW - 1)
        for numbers, offsets_us in ((frames.tracks, frames.offsets_us), (pose_tracks, pose_offsets_us))
    )
    last, aspects = _last_of_each(frame_ticks), np.repeat([record.aspect for record in records], TICKS_PER_WINDOW)
    rows = _measure(
        frames.boxes[last], restored_rows(frames.masks[last]), frame_ticks[last], poses, pose_ticks, aspects
    )
    rows = rows.reshape(len(records), -1, COLUMNS)
    if shared := [at for at, record in enumerate(records) if len(record.tracks) > 1]:
        centres = rows[shared, :, X : Y + 1].max(axis=1)
        rows[shared, :, NEIGHBOUR] = _nearest_boxes([records[at] for at in shared], centres)[:, None]
    return rows


def _nearest_boxes(records: Sequence[Features], centres: np.ndarray) -> np.ndarray:
    """Of each record's other tracks. Everybody's record holds the same ones, so each is unpacked once."""
    others = {id(track): track for record in records for track in record.tracks[1:]}
    numbers = {key: number for number, key in enumerate(others, 1)}
    boxes = np.array([_NO_BOX, *(last_box(track) or _NO_BOX for track in others.values())])
    choices = np.zeros((len(records), max(len(record.tracks) for record in records)), int)
    for row, record in zip(choices, records, strict=True):
        row[1 : len(record.tracks)] = [numbers[id(track)] for track in record.tracks[1:]]
    corners, sizes = boxes[choices, :2], boxes[choices, 2:]
    offsets: np.ndarray = (corners + sizes / 2) * BOX_UNITS - centres[:, None]
    distances = np.where(sizes[..., 0] > 0, np.abs(offsets).sum(axis=2), np.inf)
    nearest = boxes[choices[np.arange(len(records)), distances.argmin(axis=1)]]
    return in_units(np.hstack([nearest[:, :2], nearest[:, :2] + nearest[:, 2:]]))


def measure(
    frames: Frames, frame_ticks: np.ndarray, poses: np.ndarray, pose_ticks: np.ndarray, aspects: np.ndarray
) -> np.ndarray:
    """A row for each of `aspects`, from the last frame and the last pose in its tick. Without them it holds zeros."""
    last = _last_of_each(frame_ticks)
    masks = np.packbits(frames.masks[last], axis=2)
    return _measure(frames.boxes[last], masks, frame_ticks[last], poses, pose_ticks, aspects)


def _last_of_each(ticks: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(ticks, append=-1))


def _measure(
    boxes: np.ndarray,
    masks: np.ndarray,
    ticks: np.ndarray,
    poses: np.ndarray,
    pose_ticks: np.ndarray,
    aspects: np.ndarray,
) -> np.ndarray:
    """`masks` have eight pixels a byte."""
    rows, (left, top, width, height) = np.zeros((len(aspects), COLUMNS), np.int16), boxes.T.astype(float)
    moments, cells = _moments_and_cells(masks)
    pixels = np.maximum(moments[:, 0], 1)
    x, y, xx, yy, xy = moments[:, 1:].T / pixels
    pixel_width, pixel_height = width / MASK_SHAPE[1], height / MASK_SHAPE[0]
    spread_x, spread_y = np.sqrt(xx - x * x + 1), np.sqrt(yy - y * y + 1)
    values = [
        *(left, top, left + width, top + height),
        *(left + (x + 0.5) * pixel_width, top + (y + 0.5) * pixel_height),
        np.sqrt(pixels * pixel_width * pixel_height) + 1 / BOX_UNITS,
        *(spread_x * pixel_width, spread_y * pixel_height, (xy - x * y) / (spread_x * spread_y)),
        *(left < _EDGE, top < _EDGE, left + width > aspects[ticks] - _EDGE, top + height > 1 - _EDGE),
    ]
    rows[ticks, : GRID.start] = in_units(np.array(values)).T
    rows[ticks, GRID] = cells * (BOX_UNITS / _CELL_PIXELS)
    rows[pose_ticks, POSE] = in_units(poses[:, :, :2].reshape(-1, 2 * len(JOINTS)))
    rows[pose_ticks, HAS_POSE] = 1
    return rows


def _moments_and_cells(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The masks stay packed, as a cell is one byte wide. Unpacking them would cost six times as much."""
    data = masks.tobytes()
    counts, places, squares = (
        np.frombuffer(data.translate(table), np.uint8).astype(np.float32).reshape(-1, len(weights)) @ weights
        for table, weights in zip(_BYTE_TABLES, _MASK_WEIGHTS, strict=True)
    )
    moments, cells = counts[:, : places.shape[1]], counts[:, places.shape[1] :]
    return (moments + places + squares).astype(float), cells


def in_units(values: np.ndarray) -> np.ndarray:
    return np.rint(values * BOX_UNITS).clip(-32767, 32767).astype(np.int16)


def mirrored(rows: np.ndarray) -> np.ndarray:
    """As from a mirrored picture. Left and right joints swap their names."""
    grid = np.arange(GRID.start, GRID.stop).reshape(GRID_SHAPE)
    joints = np.arange(POSE.start, POSE.stop).reshape(-1, 2)
    order = np.arange(COLUMNS)
    order[GRID], order[POSE] = grid[:, ::-1].ravel(), joints[OTHER_SIDE].ravel()
    for box in (LEFT, EDGES.start, NEIGHBOUR.start):
        order[[box, box + 2]] = box + 2, box
    rows = rows[:, order]
    rows[:, [LEFT, RIGHT, X, SLANT, NEIGHBOUR.start + LEFT, NEIGHBOUR.start + RIGHT, *joints[:, 0]]] *= -1
    return rows


def describe(rows: np.ndarray, lengths: np.ndarray, histories: np.ndarray) -> np.ndarray:
    """(ticks, WIDTH) float32 holding whole numbers, for several tracks' rows laid end to end.

    `histories`, shaped (tracks, *EMPTY_HISTORY.shape), holds each track's last rows, and is updated.
    """
    track_of, ends = np.repeat(np.arange(len(lengths)), lengths), np.cumsum(lengths)
    at, firsts = np.arange(len(rows)) + REACH * (track_of + 1), ends - lengths + REACH * np.arange(len(lengths))
    kept = firsts[:, None] + np.arange(REACH)
    lined = np.empty((len(rows) + kept.size, COLUMNS), np.int16)
    lined[kept], lined[at] = histories, rows
    _carry_on(lined, at[rows[:, SIZE] == 0], 0, FRAME_AGE)
    looked = rows[:, HAS_POSE] > 0
    lined[at[looked], POSE_X : POSE_Y + 1] = lined[at[looked], X : Y + 1]
    _carry_on(lined, at[~looked], POSE.start, POSE_AGE)
    lined.take(kept + lengths[:, None], axis=0, out=histories, mode="clip")

    seen = np.cumsum(lined[:, SIZE] > 0)
    known = seen[at - 1] - seen[at - REACH] + (lined[at - REACH, SIZE] > 0)  # earlier ticks that have a silhouette
    before = lined.take(at - np.minimum(np.array(LAGS)[:, None], known), axis=0).transpose(2, 0, 1)
    features = np.vstack(_features(_floats(lined.take(at, axis=0).T), before, known), dtype=np.float32)
    features *= np.float32(LARGEST) / (1 + np.abs(features))
    return np.rint(features, out=features).T


def _floats(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns, np.float32)


def _carry_on(lined: np.ndarray, missing: np.ndarray, first: int, age: int) -> None:
    """In the `missing` rows, repeat the columns from `first` of the row before, and count up the column `age`."""
    source = np.arange(len(lined))
    source[missing] = 0
    source = np.maximum.accumulate(source)[missing]
    lined[missing, first:age] = lined[source, first:age]
    lined[missing, age] = np.minimum(lined[source, age] + (missing - source), _OLDEST_TICKS)


def _features(now: np.ndarray, earlier: np.ndarray, known: np.ndarray) -> list[np.ndarray]:
    """From (COLUMNS, ticks) and (COLUMNS, LAGS, ticks).

    Each is about 1 when it is large. Lengths are in units of the person's recent size.
    """
    before = _floats(earlier[: SIZE + 1])
    unit = (now[SIZE] + before[SIZE, 1] + before[SIZE, 2] + before[SIZE, 3] + before[SIZE, 4]) / 5 + 1
    left, top, right, bottom, x, y, size = now[: SIZE + 1]
    lag_gains = np.float32(4) / np.sqrt(np.array(LAGS, np.float32))[:, None]
    outline = [
        (size > 0) & (now[FRAME_AGE] <= REACH),
        now[HAS_POSE],
        (right - left) / unit - 1,
        (bottom - top) / unit - 2,
        2 * (2 * x - left - right) / unit,
        2 * (2 * y - top - bottom) / unit,
        4 * (size / unit - 1),
        4 * now[SPREAD_X] / unit - 1,
        4 * now[SPREAD_Y] / unit - 2,
        now[SLANT : GRID.stop] / BOX_UNITS,
        *(top / BOX_UNITS * 2 - 1, bottom / BOX_UNITS * 2 - 1, unit / BOX_UNITS * 4 - 1),
        ((now[: SIZE + 1, None] - before) / unit * lag_gains).reshape(-1, len(known)),
        now[FRAME_AGE] / 4,
        known / REACH,
    ]
    return [*outline, *_neighbour(now, _floats(earlier[NEIGHBOUR, 2]), unit), _pose(now, earlier[:, 2:], unit)]


def _neighbour(now: np.ndarray, was: np.ndarray, unit: np.ndarray) -> list[np.ndarray]:
    left, top, right, bottom = now[NEIGHBOUR]
    there, apart = bottom > top, ((left + right) / 2 - now[X]) / unit
    near = there / (1 + apart * apart / 4)  # somebody far off counts as nobody
    retreat = (left + right - was[LEFT] - was[RIGHT]) / unit * np.sign(apart) * (was[BOTTOM] > was[TOP])
    return [
        2 * near,
        near * apart,
        near * (bottom - now[BOTTOM]) / unit,
        near * (top - now[TOP]) / unit,
        near * retreat,
    ]


def _pose(now: np.ndarray, earlier: np.ndarray, unit: np.ndarray) -> np.ndarray:
    joints, centre = now[POSE].reshape(len(JOINTS), 2, -1), now[POSE_X : POSE_Y + 1]
    shoulders, hips = (joints[pair].sum(0) / 2 for pair in (_SHOULDERS, _HIPS))
    trunk = shoulders - hips
    length = np.sqrt(trunk[0] * trunk[0] + trunk[1] * trunk[1]) + 1
    values = [
        ((joints - centre) / unit * 1.5).reshape(2 * len(JOINTS), -1),
        ((joints[_WRISTS] - joints[_SHOULDERS]) / unit * 2).reshape(4, -1),
        ((joints[_ANKLES] - joints[_HIPS]) / unit).reshape(4, -1),
        trunk / length * 2,
        length / unit * 3 - 2,
        (now[X : Y + 1] - centre) / unit * 3,
        now[POSE_AGE] / 8,
    ]
    was = _floats(earlier[POSE.start + 1 : POSE.start + 2 * _HIPS.stop : 2])
    drop = (joints[: _HIPS.stop, 1, None] - was) / unit * _floats(earlier[HAS_POSE])
    drops = np.stack([2 * drop[_HEAD], drop[_SHOULDERS].sum(0), drop[_HIPS].sum(0)], axis=1)
    return np.vstack([*values, *drops]) * now[HAS_POSE]
