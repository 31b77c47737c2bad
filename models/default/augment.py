"""Makes one camera's silhouettes look like another person, camera or room."""

import cv2
import numpy as np

from models.default.options import DefaultOptions
from schemas.frames import MASK_SHAPE, Frames

ROWS, COLUMNS = MASK_SHAPE


def mirrored(frames: Frames) -> Frames:
    boxes = frames.boxes.copy()
    rights: np.ndarray = boxes[:, 0] + boxes[:, 2]
    boxes[:, 0] = -rights
    return Frames(frames.times_us, boxes, frames.masks[:, :, ::-1], frames.motion[:, :, ::-1])


def varied(frames: Frames, options: DefaultOptions, rng: np.random.Generator) -> Frames:
    frames = _slower_camera(frames, rng)
    boxes = frames.boxes.copy()
    boxes[:, ::2] *= np.exp(rng.normal(0, 0.1))
    bend, lean = rng.normal(0, 0.07), rng.normal(0, 0.04)
    masks, motion = (_warped(pictures, bend, lean) for pictures in (frames.masks, frames.motion))
    if rng.random() < 0.5:
        masks = _other_girth(masks, rng)
    if rng.random() < 0.12 * options.damage:
        _hide_legs(masks, motion, boxes, rng)
    if rng.random() < 0.4 * options.damage:
        _blotch(masks, rng)
    if (chance := rng.random()) < 0.2:
        motion[:] = 0  # as from a camera that delivers silhouettes
    elif chance < 0.6:
        motion &= _patches(len(motion), motion.shape[1:], 3, 0.3, rng) > rng.uniform(0.2, 0.55)
    return Frames(frames.times_us, boxes, masks, motion)


def _slower_camera(frames: Frames, rng: np.random.Generator) -> Frames:
    if rng.random() > 0.25:
        return frames
    slots = (frames.times_us - frames.times_us[0]) * rng.uniform(5, 15) // 1e6
    return frames[np.unique(slots, return_index=True)[1]]


def _warped(pictures: np.ndarray, bend: float, lean: float) -> np.ndarray:
    """Longer or shorter legs, as a camera's height gives too, and a slight lean."""
    count, rows, columns = pictures.shape
    down = (np.arange(rows) + 0.5) / rows
    source_rows = np.clip((down + bend * np.sin(np.pi * down) / 2) * rows, 0, rows - 1).astype(int)
    source_columns = np.rint(np.arange(columns) + lean * 3 * columns * (down[:, None] - 0.5)).astype(int)
    source = source_rows[:, None] * columns + np.clip(source_columns, 0, columns - 1)
    by_pixel = cv2.transpose(pictures.reshape(count, -1))  # so that a pixel of all the frames is taken at once
    return cv2.transpose(by_pixel.take(source.ravel(), axis=0)).reshape(pictures.shape)


def _other_girth(masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    change, reach = (cv2.dilate, 6) if rng.random() < 0.65 else (cv2.erode, 4)
    kernel = np.ones((rng.integers(1, 3), rng.integers(2, reach)), np.uint8)
    return change(masks.reshape(-1, COLUMNS), kernel).reshape(masks.shape)


def _hide_legs(masks: np.ndarray, motion: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> None:
    edge = np.median(boxes[:, 1] + boxes[:, 3] * rng.uniform(0.4, 0.9))
    visible = np.clip((edge - boxes[:, 1]) / boxes[:, 3], 0.2, 1)
    boxes[:, 3] *= visible
    for pictures in (masks, motion):
        rows = pictures.shape[1]
        pictures[:] = pictures[np.arange(len(pictures))[:, None], (visible[:, None] * np.arange(rows)).astype(int)]


def _blotch(masks: np.ndarray, rng: np.random.Generator) -> None:
    """Clothes the colour of the wall, and shadows at the feet."""
    if rng.random() < 0.7:
        top = rng.integers(0, ROWS - 16)
        band = masks[:, top : top + rng.integers(16, 40)]
        band &= _patches(len(masks), band.shape[1:], 8, rng.uniform(0.05, 0.4), rng) > rng.uniform(0.25, 0.55)
    if rng.random() < 0.5:
        floor = masks[:, -rng.integers(4, 10) :]
        floor |= _patches(len(masks), floor.shape[1:], 10, rng.uniform(0.05, 0.4), rng) > rng.uniform(0.45, 0.7)


def _patches(count: int, shape: tuple[int, ...], grain: int, flicker: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise from 0 to 1 that mostly stays put."""
    rows, columns = shape
    coarse = (rows // grain + 2, columns // grain + 2)
    noise = (1 - flicker) * rng.random(coarse, np.float32) + flicker * rng.random((count, *coarse), np.float32)
    return cv2.resize(noise.reshape(-1, coarse[1]), (columns, count * rows)).reshape(count, rows, columns)
