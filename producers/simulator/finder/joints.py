"""When a finder gives joints, and how wrong they are."""

import numpy as np

from models.body_features import OTHER_SIDE
from producers.simulator import skeleton as sk
from producers.simulator.camera import Camera
from producers.simulator.finder.spells import spells

_LIMBS = [
    *(sk.L_SHOULDER, sk.R_SHOULDER, sk.L_ELBOW, sk.R_ELBOW, sk.L_WRIST, sk.R_WRIST),
    *(sk.L_HIP, sk.R_HIP, sk.L_KNEE, sk.R_KNEE, sk.L_ANKLE, sk.R_ANKLE),
]
_JOINT_NOISE_M = np.array([2, 2, 2, 3.5, 3.5, 5, 5, 2.5, 2.5, 3.5, 3.5, 5, 5])[:, None] / 100
_LOOK_AFTER_M = (0.12, 0.03)  # so much movement brings a look after 2 ticks, or after 5


def looks_at(joints: np.ndarray, trouble: float, rng: np.random.Generator) -> np.ndarray:
    """The frames that have joints."""
    steps_m = np.linalg.norm(np.diff(joints, axis=0, prepend=joints[:1]), axis=2).mean(axis=1)
    low = joints[:, sk.NECK, 1] < 0.8
    failing = spells(rng, len(joints), 0.02 * trouble, 8) | (low & spells(rng, len(joints), 0.1 * trouble, 10))
    failing |= rng.random(len(joints)) < 0.1 * trouble + 0.2 * trouble * low
    looks, waited, moved_m, patience = [], 1000, 0.0, rng.uniform(0.6, 1.6)
    for frame, (step_m, fails) in enumerate(zip(steps_m.tolist(), failing.tolist(), strict=True)):
        waited, moved_m = waited + 1, moved_m + step_m
        due = 2 if moved_m > _LOOK_AFTER_M[0] else 5 if moved_m > _LOOK_AFTER_M[1] else 14
        if waited >= due * patience - 0.5 and not fails:
            looks.append(frame)
            waited, moved_m = 0, 0.0
    return np.array(looks, int)


def noisy_poses(
    joints: np.ndarray, boxes: np.ndarray, camera: Camera, trouble: float, rng: np.random.Generator
) -> np.ndarray:
    """(looks, 13, 2), in picture heights. `boxes` are the silhouettes'."""
    count, spine = len(joints), sk.unit(joints[:, sk.NECK] - joints[:, sk.PELVIS])
    points = np.concatenate(
        [(joints[:, sk.NECK] + rng.uniform(0.08, 0.16) * spine)[:, None], joints[:, _LIMBS]], axis=1
    )
    pixels, zoom = camera.project(points)
    poses, metre = pixels.reshape(count, 13, 2) / camera.size[1], zoom.reshape(count, 13, 1) / camera.size[1]
    low = (joints[:, sk.NECK, 1] < 0.8)[:, None, None]
    corner, extent = boxes[:, None, :2], boxes[:, None, 2:]
    inside = poses.clip(corner, corner + extent)
    hidden = np.abs(inside - poses).sum(axis=2, keepdims=True) > 0.1 * metre
    poses += (inside - poses) * rng.uniform(0, 1, (count, 1, 1))  # it guesses hidden joints too near
    noise = rng.normal(size=poses.shape) * (0.4 + 0.5 * trouble) * (1 + low + 2 * hidden) + rng.normal(0, 0.6, (13, 2))
    poses += noise * _JOINT_NOISE_M * metre
    for swapped in np.flatnonzero(rng.random(count) < 0.15):
        poses[swapped] = poses[swapped, OTHER_SIDE]
    chances = (0.03 + 0.17 * low[:, 0, 0] + 0.4 * hidden.mean(axis=(1, 2))) * trouble
    for wrong in np.flatnonzero(rng.random(count) < chances):  # some other pose, turned any way, within the box
        shape = poses[rng.integers(count)] @ [1, 1j] * np.exp(1j * rng.normal(0, rng.choice([0.4, 2])))
        shape = np.column_stack([shape.real, shape.imag])
        shape = (shape - shape.mean(axis=0)) / (np.ptp(shape, axis=0) + 1e-3) * rng.uniform(0.4, 1, 2)
        poses[wrong] = corner[wrong] + extent[wrong] * (0.5 + shape + rng.normal(0, 0.08, 2))
    return poses
