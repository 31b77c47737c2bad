"""Marks bodies and motion in one box of the picture. This runs for every frame, so all else is worked out once."""

import cv2
import numpy as np

from producers.vision.background import Background
from producers.vision.box import Box
from producers.vision.picture import LIGHTLESS, NEUTRAL, distance, square
from producers.vision.shadows import Shadows

_SOLID = 0.4
_STILL_PIXELS = 4
_GRAINY = 18  # with more noise than this, detail is traded for steadiness


class Focus:
    def __init__(self, box: Box, background: Background, shadows: Shadows, floor: int, previous: np.ndarray) -> None:
        self.box, self._marked = box, False
        self._room, self._previous = (each[:, *box.at].copy() for each in (background.picture, previous))
        self._limit, noise = background.limit[box.at].copy(), background.noise
        self._grainy = noise > _GRAINY
        if self._grainy:
            self._room, self._previous = _smooth(self._room), _smooth(self._previous)
            noise = max(noise / 3.5, _GRAINY / 1.5)
            self._limit[self._limit < 255] -= np.uint8(min(background.noise - noise, 255))  # 255 is excluded
        self._motion_limit, self._tint_limit = 1.3 * noise, 0.7 * noise
        self._darkest, self._brightest = shadows.range_of_light(self._room[0], floor - box.top)
        # Under more or less light, U and V lie on a line through grey.
        self._hue = (self._room[1:] - np.float32(NEUTRAL)) / np.maximum(self._room[0] - np.float32(LIGHTLESS), 4)
        self._hue_at_zero = NEUTRAL - LIGHTLESS * self._hue

    def mark(self, part: np.ndarray, mask: np.ndarray, moved: np.ndarray) -> bool:
        """Write this box of the two masks, given this box of the new picture. False if the last masks still hold."""
        at, part = self.box.at, _smooth(part) if self._grainy else part
        cv2.threshold(distance(part, self._previous), self._motion_limit, 255, cv2.THRESH_BINARY, moved[at])
        if self._marked and cv2.countNonZero(moved[at]) < _STILL_PIXELS:
            return False
        self._previous, self._marked = part, True
        contrast = distance(part, self._room)
        # A pixel on the outline mixes body and room: it must have a fair share of the contrast beside it.
        limit = np.maximum(self._limit, cv2.convertScaleAbs(cv2.dilate(contrast, square(3)), alpha=_SOLID))
        unlit = (part[0] < self._darkest) | (part[0] > self._brightest)
        self.changed, self.tinted = contrast > limit, self._tint(part) > self._tint_limit
        body = cv2.medianBlur(-(self.changed & (self.tinted | unlit)).view(np.uint8), 3)
        # The outline of dark clothes is as dim as a shadow.
        np.bitwise_or(body, cv2.dilate(body, square(3)) * self.changed, mask[at])
        return True

    def _tint(self, part: np.ndarray) -> np.ndarray:
        planes = part.astype(np.float32)
        errors = planes[1:]
        errors -= self._hue * planes[0]
        errors -= self._hue_at_zero
        np.abs(errors, errors)
        return np.add(errors[0], errors[1], planes[0])


def _smooth(part: np.ndarray) -> np.ndarray:
    return np.array([cv2.blur(plane, (3, 3)) for plane in part])
