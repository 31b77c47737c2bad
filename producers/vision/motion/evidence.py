"""What motion and the background say of a whole picture, for a finder that decides by other means who is there."""

from typing import NamedTuple

import cv2
import numpy as np

from producers.vision.box import Box
from producers.vision.masks import above, area, grown
from producers.vision.motion.changes import ChangeDetector
from producers.vision.motion.flow import Flow
from producers.vision.motion.foreground import Foreground
from producers.vision.motion.ghosts import ghost_pixels
from producers.vision.motion.shadows import Shadows
from producers.vision.picture import BLACK, LIGHTLESS, distance, square

# Contrast falls with the light, so the least change that counts does too. Subtraction alone could not bear so little.
_LEAST_NOISE, _NOISE_A_LEVEL = (2.5, 6.0), 1 / 16  # its range in levels, and its share of the mean brightness
_MOVED_LIMIT, _FAINT_LIMIT = 1.1, 0.7  # times the background's limits
_LIGHTEST_BLACK = 32  # Y
_RECENT_S = 0.5
_EVERYWHERE = 0.5  # of the picture: when more has moved, it was the light or the camera
_CAMERA_SPEED = 0.04  # picture heights a second, in the median pixel


class Evidence(NamedTuple):
    picture: np.ndarray
    previous: np.ndarray
    room: np.ndarray  # the background's picture
    contrast: np.ndarray  # of the picture with the room, in levels
    # Masks:
    allowed: np.ndarray  # the camera may look here
    known: np.ndarray  # the room has been seen here
    changed: np.ndarray  # differs from the known room, and is no shadow
    faint: np.ndarray  # differs from it at all
    uncovered: np.ndarray  # is not known, and differs from the person who hid it
    moved: np.ndarray  # since the previous picture
    recent: np.ndarray  # on or beside what moved lately

    @property
    def unchanged(self) -> np.ndarray:
        return self.known & ~self.faint

    def ghosts(self, mask: np.ndarray) -> np.ndarray:
        """The part of a mask that has changed because something left it."""
        return ghost_pixels(self.picture, self.room, self.changed, mask)


class MotionModel:
    def __init__(self, picture: np.ndarray, allowed: np.ndarray) -> None:
        self._changes = ChangeDetector(picture, allowed, _least_noise(picture))
        self._allowed, self._picture = allowed, picture
        self._history = np.zeros_like(allowed)  # 255 where it has just moved, fading to 0
        self._shadows = Shadows()
        self._shadows.black = _black(picture)
        self.flow = Flow()
        self.camera_moves = False

    @property
    def disturbed(self) -> bool:
        """Whether the view differs from the background as a whole."""
        return bool(self._changes.disturbed_s)

    @property
    def rebuilds(self) -> int:
        return self._changes.rebuilds

    def moved(self, picture: np.ndarray) -> np.ndarray:
        """The mask of what has moved since the last update."""
        moved = above(distance(picture, self._picture), _MOVED_LIMIT * self._changes.background.noise)
        return cv2.medianBlur(moved & self._allowed, 3)

    def update(
        self, picture: np.ndarray, moved: np.ndarray, people: np.ndarray, boxes: list[Box], elapsed_s: float
    ) -> Evidence:
        """`people` and `boxes` say where they were in the previous picture."""
        previous, self._picture = self._picture, picture
        differs = self._changes.update(picture, previous, people, boxes, elapsed_s)
        if self._changes.restarted:
            self.forget(grown(people, 3))
        background, changed = self._changes.background, np.zeros_like(moved)
        if area(moved & ~people) > _EVERYWHERE * moved.size:
            moved = np.zeros_like(moved)
        self._history = cv2.subtract(self._history, 255 * elapsed_s / _RECENT_S) | moved
        self.camera_moves = differs is None and self._speed(picture, previous) > _CAMERA_SPEED * elapsed_s
        known = faint = contrast = changed
        if differs is not None:
            known = ~background.guessed
            contrast, limit = (
                distance(picture, background.picture),
                cv2.convertScaleAbs(background.limit, alpha=_FAINT_LIMIT),
            )
            faint = cv2.compare(cv2.blur(contrast, (3, 3)), limit, cv2.CMP_GT)
            box = Box.around(cv2.erode(differs, square(2)))
            if box.area:
                foreground = Foreground(box.grown(3, 3, moved.shape), background, self._shadows, 0, previous)
                foreground.mark(picture[:, *foreground.box.at].copy(), changed, np.zeros_like(moved))
        recent = grown(above(self._history, 0), 2)
        masks = self._allowed, known, changed & known, faint & known, faint & ~known, moved, recent
        return Evidence(picture, previous, background.picture, contrast, *masks)

    def forget(self, where: np.ndarray) -> None:
        """The background shows a person there, so the room is not known."""
        background = self._changes.background
        background.guessed = background.guessed | where

    def learn(self, seen: Evidence, people: np.ndarray, left: np.ndarray, hidden: np.ndarray, elapsed_s: float) -> None:
        """Learn the room where it is not hidden. Unknown room, and ghosts where people have `left`, are taken now."""
        if self.disturbed:
            return
        background, clear = self._changes.background, ~grown(people | seen.moved, 2)
        uncovered = (background.guessed | grown(seen.ghosts(seen.changed & clear & left), 1)) & clear
        if area(uncovered):
            background.replace(seen.picture, uncovered)
        self._shadows.black = _black(background.picture)
        background.min_limit = _least_noise(seen.picture)
        background.match_exposure(seen.picture, seen.previous, hidden)
        background.learn(seen.picture, hidden, np.zeros_like(hidden), elapsed_s)

    def _speed(self, picture: np.ndarray, previous: np.ndarray) -> float:
        """How far the median pixel has moved, in picture heights."""
        flow = self.flow.backwards(picture[0], previous[0])[::8, ::8]
        return float(np.median(np.hypot(flow[..., 0], flow[..., 1]))) / len(picture[0])


def _black(picture: np.ndarray) -> float:
    """Many cameras lift black in dim light. Measured from true black, a dark body would then pass for a shadow."""
    return min(max(int(picture[0, ::4, ::4].min()) - 1, LIGHTLESS), _LIGHTEST_BLACK)


def _least_noise(picture: np.ndarray) -> float:
    least, most = _LEAST_NOISE
    return min(max((cv2.mean(picture[0])[0] - BLACK) * _NOISE_A_LEVEL, least), most)
