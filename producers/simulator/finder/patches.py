"""What a finder adds to a silhouette, and what hides parts of it."""

from collections.abc import Iterator

import cv2
import numpy as np

from producers.simulator import skeleton as sk
from producers.simulator.camera import SHIFT, Camera
from producers.simulator.finder.spells import spells

_HOLDING_SHARE = 0.25  # of tracks take in something at the hand
_LOW_M = 1.1  # with the neck below this, the body shades the floor more
_TRAIL_REACH_M = 1.4  # further from the body, it is dropped
_CORNERS = np.arange(6) * np.pi / 3

type Patch = tuple[np.ndarray, np.ndarray]
"""Something that joins the silhouette: its polygon at each tick, and whether it shows then."""


class Trail:
    """Where the room behind somebody is dark or was never seen, their mask stays after they have moved on."""

    def __init__(self, starts: list[int], joints: np.ndarray, camera: Camera, rng: np.random.Generator) -> None:
        self._starts, self._places, self._camera, self._rng = sorted(starts), joints[:, sk.PELVIS], camera, rng
        self._mask = self._sticky = np.zeros(camera.size[::-1], np.uint8)
        self._start = self._grows_until = self._end = 0

    def added_to(self, picture: np.ndarray, tick: int) -> np.ndarray:
        if self._starts and tick >= self._starts[0]:
            rng = self._rng
            del self._starts[0]
            self._mask, self._sticky = np.zeros_like(picture), blotches(self._camera, rng.uniform(0.3, 0.65), rng)
            self._start, self._grows_until = tick, tick + int(rng.integers(1, 7))
            self._end = tick + int(rng.integers(6, 40))
        if tick >= self._end or np.linalg.norm(self._places[tick] - self._places[self._start]) > _TRAIL_REACH_M:
            self._end = 0
            return picture
        if tick < self._grows_until:
            self._mask |= picture & self._sticky
        return picture | self._mask


def blotches(camera: Camera, level: float, rng: np.random.Generator) -> np.ndarray:
    """255 where smooth noise is above the level."""
    rows = int(rng.integers(7, 18))
    return np.uint8(255) * (cv2.resize(rng.random((rows, rows * 3 // 2)), camera.size) > level)


def _in_picture(points: np.ndarray, camera: Camera) -> np.ndarray:
    return (camera.project(points)[0].reshape(len(points), -1, 2) * (1 << SHIFT)).astype(np.int32)


def _facing_camera(camera: Camera) -> np.ndarray:
    """The corners of an upright patch whose radius is 1."""
    return np.outer(np.cos(_CORNERS), sk.turned(sk.FRONT, camera.azimuth_deg + 90)) + np.outer(np.sin(_CORNERS), sk.UP)


def held(joints: np.ndarray, camera: Camera, rng: np.random.Generator) -> Patch:
    """A tool, or the arm of somebody else, which makes an arm look longer."""
    wrists, elbows = joints[:, [sk.L_WRIST, sk.R_WRIST]], joints[:, [sk.L_ELBOW, sk.R_ELBOW]]
    side = np.linalg.norm((wrists - joints[:, :1]) * [1, 0, 1], axis=2).max(axis=0).argmax()
    along = sk.unit((wrists - elbows)[:, side] * [1, rng.uniform(0, 1), 1]) * rng.uniform(0.15, 0.5)
    ring = _facing_camera(camera) * rng.uniform(0.03, 0.07)
    points = wrists[:, side, None] + ring + along[:, None] * (along @ ring.T > 0)[..., None]
    return _in_picture(points, camera), spells(rng, len(joints), 0.15 * (rng.random() < _HOLDING_SHARE), 8)


def speck(joints: np.ndarray, camera: Camera, trouble: float, rng: np.random.Generator) -> Patch:
    """A change of light some way off, which stretches the box and adds little to the area."""
    low = joints[:, sk.NECK, 1] < _LOW_M
    during = spells(rng, len(joints), 0.01 * trouble, 3) | (low & spells(rng, len(joints), 0.04 * trouble, 5))
    centres = joints[:, sk.PELVIS] + 0.5 * sk.wander(rng, len(joints), 3, 8)
    return _in_picture(centres[:, None] + _facing_camera(camera) * rng.uniform(0.04, 0.14), camera), during


def surroundings(joints: np.ndarray, camera: Camera, trouble: float, rng: np.random.Generator) -> Iterator[Patch]:
    """Shadows, chairs and bedding that join the silhouette."""
    count, low = len(joints), joints[:, sk.NECK, 1] < _LOW_M
    for on_floor in (True, True, False):
        during = spells(rng, count, 0.025 * trouble, 7) | (low & spells(rng, count, 0.11 * trouble * on_floor, 8))
        # It stays where it was when its spell began, or follows the body.
        source = np.maximum.accumulate(np.where(during & (rng.random() < 0.5), 0, np.arange(count)))
        centres = joints[source, rng.choice([sk.PELVIS, sk.NECK, sk.L_KNEE, sk.R_ANKLE])]
        centres = centres + rng.uniform(0.1, 0.3) * sk.wander(rng, count, 3, 12)[source]
        if on_floor and rng.random() < 0.25:  # a reflection in the floor
            centres = centres - sk.turned(sk.FRONT, camera.azimuth_deg) * rng.uniform(0.2, 0.7)
        reach = (rng.uniform(0.12, 0.4) + 0.1 * sk.wander(rng, count, 6, 3)).clip(0.03)[..., None]
        if on_floor:
            points = centres[:, None] * [1, 0, 1] + 1.3 * reach * sk.turned(sk.FRONT, np.degrees(_CORNERS))
        else:
            points = centres[:, None] + reach * _facing_camera(camera)
        yield _in_picture(points, camera), during


def unhidden(joints: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """255 where nothing stands between the camera and the person."""
    view, u = np.full(camera.size[::-1], 255, np.uint8), rng.uniform
    for _ in range(rng.choice(3, p=[0.58, 0.3, 0.12])):
        place = joints[rng.integers(len(joints)), sk.PELVIS] * [1, 0, 1] + sk.UP * u(0.1, 0.95)
        ((x, top),), ((zoom,),) = camera.project(place)
        left, right, bottom = x + zoom * u(-1.3, 0.3), x + zoom * u(0.4, 1.3), top + zoom * u(0.2, 1.6)
        if rng.random() < 0.5:
            left, right = 2 * x - right, 2 * x - left
        if rng.random() < 0.12:  # a door frame or a cupboard
            top, bottom = 0, len(view)
        hidden = np.s_[max(int(top), 0) : max(int(bottom), 0), max(int(left), 0) : max(int(right), 0)]
        view[hidden] = 0
        if rng.random() < 0.25:  # not in front, but the colour of the clothes, so that only patches show
            view[hidden] = 255 * (cv2.resize(rng.random((20, 30)), camera.size) > u(0.45, 0.7))[hidden]
    return view
