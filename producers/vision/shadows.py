"""Tells bodies from changes of light.

A shadow or a patch of light keeps the room's hue and texture, and cloth keeps neither. Hue decides at once. For grey
clothes in a grey room, texture decides: it is too faint to judge one pixel, so it is pooled over pixels and seconds to
learn which ratios of brightness are light and which are cloth. The floor and the space above it learn separately.
"""

import cv2
import numpy as np

from producers.vision.background import ZERO, Background
from producers.vision.box import Box
from producers.vision.picture import square

_STEP = 0.04  # of brightness ratio, per bin
_BINS = 50
_SAME = round(1 / _STEP)
_RATIOS = (np.arange(_BINS) + 0.5) * _STEP
_DARKEST, _BRIGHTEST = round(0.36 / _STEP), round(1.8 / _STEP)
_USUAL = ((0.72, 1.08), (0.6, 1.08))  # what counts as light without evidence: above the floor, and on it
_PRIOR = np.array([np.where((low < _RATIOS) & (high > _RATIOS), 1.0, -1.0) for low, high in _USUAL])
_PRIOR_WEIGHT = 150
_MEMORY_S = 4.0


class Shadows:
    def __init__(self) -> None:
        self._evidence = np.zeros((2, _BINS))
        self._bands = list(_USUAL)

    def bodies(
        self, picture: np.ndarray, background: Background, changed: np.ndarray, box: Box, floor: int, elapsed_s: float
    ) -> np.ndarray:
        """The changed pixels of the box that are no shadow. The floor starts at row `floor`. Learns if time passed."""
        at = (slice(None), *box.at)
        now, known = picture[at] - ZERO, background.picture[at] - ZERO
        ratio = now[0] / np.maximum(known[0], 1)
        tints = np.abs(now[1:] - known[1:] * np.minimum(ratio, 1.5))
        tint, step = tints[0] + tints[1], np.abs(now[0] - known[0])
        tinted = cv2.compare(tint - 0.04 * step, 0.55 * background.noise, cv2.CMP_GT)
        split = min(max(floor - box.top, 0), box.height)
        if elapsed_s:
            self._learn(now[0], known[0], ratio, changed & ~tinted & ~background.guessed[box.at], split, elapsed_s)
        lit = np.empty_like(changed)
        for rows, (low, high) in zip((slice(split), slice(split, None)), self._bands, strict=True):
            if lit[rows].size:
                cv2.inRange(ratio[rows], low, high, lit[rows])
        body = cv2.medianBlur(changed & (tinted | ~lit), 3)
        # A pixel on the outline mixes body and room: keep it if it is nearer to the body.
        contrast = step + tint
        solid = cv2.compare(contrast, 0.42 * cv2.dilate(contrast, square(3)), cv2.CMP_GT)
        return body & (solid | cv2.erode(body, square(3)))

    def _learn(
        self, now: np.ndarray, known: np.ndarray, ratio: np.ndarray, grey: np.ndarray, split: int, elapsed_s: float
    ) -> None:
        self._evidence *= np.exp(-elapsed_s / _MEMORY_S)
        inside = cv2.erode(grey, square(3), borderValue=0) & cv2.compare(
            cv2.morphologyEx(ratio, cv2.MORPH_GRADIENT, square(3)), 0.2, cv2.CMP_LT
        )
        pixels = np.flatnonzero(inside)
        width = now.shape[1]
        neighbours = np.array([[1], [width]])
        seen, expected = (each.take(pixels + neighbours) - each.take(pixels - neighbours) for each in (now, known))
        ratios = ratio.take(pixels)
        textured = (np.abs(expected) >= 3) & (np.abs(expected) < 24)  # neither noise nor an edge
        expected = (expected * ratios).clip(-8, 8) * textured
        agreement = expected * seen.clip(-8, 8)
        # Positive where more than a third of the room's texture shows; compression wipes some of it out.
        votes = (agreement - 0.25 * np.abs(agreement) - 0.22 * expected**2).sum(0)
        bins = (ratios / _STEP).astype(int).clip(0, _BINS - 1) + _BINS * (pixels >= split * width)
        self._evidence += np.bincount(bins, votes, 2 * _BINS).reshape(2, _BINS)
        for zone, scores in enumerate(self._evidence + _PRIOR_WEIGHT * _PRIOR):
            darker = scores[_SAME - 1 : _DARKEST - 1 : -1].cumsum().argmax() + 1
            brighter = scores[_SAME:_BRIGHTEST].cumsum().argmax() + 1
            self._bands[zone] = (float(1 - darker * _STEP), float(1 + brighter * _STEP))
