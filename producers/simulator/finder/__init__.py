"""What a camera's finder reports of a performance, with the faults that real finders have, straight to body rows.

The faults were modelled on the learned finder's output for real rooms. Silhouettes are cut by furniture, lose parts,
take in shadows and chairs, leave a trail, lag and drop out. Joints come a few times a second, and are often wrong on
the floor. In a dim room all of this is worse.
"""

from typing import NamedTuple

import cv2
import numpy as np

from models.body_features import NEIGHBOUR, SIZE, in_units, measure
from models.default.body_trainer import BodyExample
from models.features import TICK_US
from producers.sighting import Silhouette
from producers.simulator import skeleton as sk
from producers.simulator.camera import SHIFT, Camera
from producers.simulator.finder.joints import looks_at, noisy_poses
from producers.simulator.finder.patches import Trail, blotches, held, speck, surroundings, unhidden
from producers.simulator.finder.spells import spells
from producers.simulator.performance import Performance
from schemas.frames import MASK_SHAPE, Frames
from schemas.records import SECOND_US

TICK_S = TICK_US / SECOND_US
_LOST_PARTS = [range(13, 22), range(13, 22), range(7, 13), range(7, 13), range(4, 7), range(13)]  # of Body.solids
_NEAREST_M = 0.6  # to the camera; nearer, the finder sees no person
_LEAST_PIXELS = 25
_STRAY_SHARE = 0.14  # of tracks end on something that is not the person
_STRAY_TICKS = 20  # how long a track may stay on it
_DIM_SHARE = 0.22  # of cameras
_LATE_SHARE = 0.12  # of people are found only as they begin a movement
_TRAIL_SHARE, _DIM_TRAIL_SHARE = 0.13, 0.55  # of movements leave a part of the silhouette where they began


class _Faults(NamedTuple):
    trouble: float  # multiplies the chances of most faults
    dim: bool
    lost: int  # from this tick the body fades away, and leaves scraps
    trails: list[int]  # the ticks at which one begins


def observe(show: Performance, camera: Camera, other: np.ndarray | None, rng: np.random.Generator) -> BodyExample:
    """`other` is where somebody else stands at each pose. The performance is played a little slower or faster."""
    step_s = TICK_S * np.exp(rng.normal(0, 0.1))
    ticks_s = np.arange(step_s, show.duration_s, step_s)
    at = (ticks_s - rng.uniform(0, 0.08, len(ticks_s))) * sk.RATE
    joints, trouble = sk.sampled(show.joints, at), rng.uniform(0, 1.6) * (rng.random() < 0.85)
    present = show.present[at.astype(int)] & (camera.depths_m(joints[:, sk.PELVIS]) > _NEAREST_M)
    present &= ~spells(rng, len(at), 0.01 * trouble, 3)
    labels: list[tuple[str, float, float]] = [
        (each.action, each.start_s / step_s, each.end_s / step_s) for each in show.labels
    ]
    lost, dim, onsets = _when_lost(labels, len(at), rng), rng.random() < _DIM_SHARE, _onsets(labels, rng)
    if onsets and rng.random() < _LATE_SHARE:
        present[: onsets[rng.integers(len(onsets))] + rng.integers(4)] = False
    present[lost + _STRAY_TICKS :], joints[lost:] = False, joints[lost - 1]
    trails = [onset for onset in onsets if rng.random() < (_DIM_TRAIL_SHARE if dim else _TRAIL_SHARE)]
    frames, ticks = _silhouettes(show, joints, camera, present, _Faults(trouble, dim, lost, trails), rng)
    looks = looks_at(joints[ticks], trouble + dim, rng)
    looks = looks[ticks[looks] < lost]
    poses = noisy_poses(joints[ticks[looks]], frames.boxes[looks], camera, trouble, rng)
    rows = measure(frames, ticks, poses, ticks[looks], np.full(len(at), camera.size[0] / camera.size[1]))
    if other is not None:
        rows[:, NEIGHBOUR] = _box_of(sk.sampled(other, at), camera, rng) * (rows[:, SIZE, None] > 0)
    return BodyExample(rows, [(action, start, min(end, lost)) for action, start, end in labels])


def _onsets(labels: list[tuple[str, float, float]], rng: np.random.Generator) -> list[int]:
    """About the tick at which each movement begins. A fall's label begins only near its landing."""
    return [max(round(start - rng.uniform(*(3, 9) if action == "fall" else (-3, 3))), 0) for action, start, _ in labels]


def _when_lost(labels: list[tuple[str, float, float]], count: int, rng: np.random.Generator) -> int:
    """The tick from which a track is on something else, or `count`. Somebody who sits down may merge with the sofa."""
    moments = [rng.uniform(4, count)] if rng.random() < _STRAY_SHARE else []
    for action, start, end in labels:
        if action in ("sit_down", "lie_down") and rng.random() < _STRAY_SHARE:
            moments.append(start + (end - start) * rng.uniform(0.5, 1.1))
    lost = min(int(min(moments, default=count)), count)
    return count if any(action == "fall" and lost > start - _STRAY_TICKS for action, start, _ in labels) else lost


def _silhouettes(
    show: Performance,
    joints: np.ndarray,
    camera: Camera,
    present: np.ndarray,
    faults: _Faults,
    rng: np.random.Generator,
) -> tuple[Frames, np.ndarray]:
    """The frames, and their ticks."""
    count, (width, height), (trouble, dim, lost, _) = len(joints), camera.size, faults
    corners, _ = camera.outlines(show.body.solids(joints))
    part_count = corners.shape[1]
    drawn = np.ones((count, part_count), bool)
    for parts in _LOST_PARTS:
        drawn[spells(rng, count, 0.004 * trouble, 4), parts.start : parts.stop] = False
    extras = [
        held(joints, camera, rng),
        speck(joints, camera, trouble, rng),
        *surroundings(joints, camera, trouble, rng),
    ]
    patches, shown = (np.stack(each, axis=1) for each in zip(*extras, strict=True))
    fading = lost + rng.integers(0, 8, part_count) + _STRAY_TICKS * (rng.random(part_count) < 0.15)
    drawn &= np.arange(count)[:, None] < fading
    shown[lost:, :-1] &= rng.random() < 0.5
    shown[lost:, -1] = rng.random() < 0.7
    lagging, frozen = spells(rng, count, 0.03 * trouble, 3), spells(rng, count, 0.015 * trouble, 1)
    frozen[1:lost] |= np.abs(np.diff(joints[:lost], axis=0)).max(axis=(1, 2)) < 0.004
    lagging[lost:] = False
    open_view, trail = unhidden(joints, camera, rng), Trail(faults.trails, joints, camera, rng)
    if dim and rng.random() < 0.6:  # dark clothes vanish before dark furniture
        open_view &= blotches(camera, rng.uniform(0.2, 0.42), rng)
    kernel = np.ones((rng.integers(1, 5),) * 2, np.uint8)
    found: dict[int, Silhouette] = {}
    for tick in np.flatnonzero(present).tolist():
        if frozen[tick] and tick - 1 in found:
            found[tick] = found[tick - 1]
            continue
        picture = np.zeros((height, width), np.uint8)
        polygons = [*corners[tick, drawn[tick]], *patches[tick, shown[tick]]]
        for polygon in [*polygons, *corners[max(tick - 1, 0)]] if lagging[tick] else polygons:
            cv2.fillConvexPoly(picture, polygon, 255, cv2.LINE_8, SHIFT)
        picture = trail.added_to(cv2.dilate(picture, kernel) & open_view, tick)
        if cv2.countNonZero(picture) >= _LEAST_PIXELS and (silhouette := Silhouette.cut(picture, None, height)):
            found[tick] = silhouette
    ticks, boxes = np.array(list(found), int), np.array([each.box for each in found.values()]).reshape(-1, 4)
    masks = np.array([each.mask for each in found.values()], np.uint8).reshape(-1, *MASK_SHAPE)
    return Frames(ticks * TICK_US, boxes, masks, masks[:, :0]), ticks


def _box_of(places: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """Of somebody who stands at these places, as body rows hold it."""
    (feet, zoom), (head, _) = camera.project(places), camera.project(places + sk.UP * rng.uniform(1.3, 1.9))
    half = zoom[:, 0] * (0.27 + 0.07 * sk.wander(rng, len(places), 1, 4)[:, 0])
    box = np.column_stack([feet[:, 0] - half, head[:, 1], feet[:, 0] + half, feet[:, 1]]).clip(0, camera.size * 2)
    return in_units(box / camera.size[1]) * (box[:, 2] > box[:, 0])[:, None]
