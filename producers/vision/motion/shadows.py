"""Tells bodies from changes of light.

A shadow or a patch of light keeps the room's hue and texture, and cloth keeps neither. Hue decides at once. For grey
clothes in a grey room, texture decides: it is too faint to judge one pixel, so it is pooled over pixels and seconds to
learn which ratios of brightness are light and which are cloth. The floor and the space above it learn separately.
"""

import math

import cv2
import numpy as np

from producers.vision.picture import LIGHTLESS, square

_STEP = 0.04  # of brightness ratio, per bin
_BINS = 50
_SAME = round(1 / _STEP)  # the bin of unchanged brightness
_RATIOS = (np.arange(_BINS) + 0.5) * _STEP
_DARKEST, _BRIGHTEST = round(0.36 / _STEP), round(1.8 / _STEP)  # bins of the ratios that light can have
_USUAL = ((0.72, 1.08), (0.6, 1.08))  # what counts as light without evidence: above the floor, and on it
_PRIOR = np.array([np.where((low < _RATIOS) & (high > _RATIOS), 1.0, -1.0) for low, high in _USUAL])
_PRIOR_WEIGHT = 80  # votes for each bin
_MEMORY_S = 6.0  # time constant of the votes
_MIN_PIXELS = 10  # fewer are not worth a vote
_TEXTURE = (2.5, 24.5)  # levels between neighbours in the room: less is noise, and more is an edge
_PICTURE_EDGE = 24  # levels between neighbours in the picture
_MAX_VOTING = 8  # levels: stronger texture gets no stronger vote
# With these, a vote is positive where about a third of the room's texture shows; compression removes some of it.
_NOISE_PENALTY, _FLATNESS_PENALTY = 0.25, 0.22


class Shadows:
    def __init__(self) -> None:
        self._evidence = np.zeros((2, _BINS))
        self._bands = list(_USUAL)
        self.black: float = LIGHTLESS  # the level of Y that has no light

    def range_of_light(self, room: np.ndarray, floor: int) -> list[np.ndarray]:
        """The darkest and brightest that light could make these pixels of Y. The floor starts at that row."""
        floor = min(max(floor, 0), len(room))
        zones = [
            (rows, band) for rows, band in zip((room[:floor], room[floor:]), self._bands, strict=True) if len(rows)
        ]
        return [
            np.concatenate([cv2.convertScaleAbs(rows, None, b[end], self.black * (1 - b[end])) for rows, b in zones])
            for end in (0, 1)
        ]

    def learn(self, now: np.ndarray, room: np.ndarray, same_hue: np.ndarray, floor: int, elapsed_s: float) -> None:
        """From Y of a picture and of the room, and the mask of what has changed without a change of hue."""
        self._evidence *= math.exp(-elapsed_s / _MEMORY_S)
        pixels = np.flatnonzero(cv2.erode(same_hue, square(3), borderValue=0))
        if len(pixels) < _MIN_PIXELS:
            return
        width = now.shape[1]
        around = pixels + np.array([[1], [width], [-1], [-width]])
        now, room = (np.maximum(each.take(around) - np.float32(LIGHTLESS), 1) for each in (now, room))
        ratios = now.sum(0) / room.sum(0)
        seen, expected = now[:2] - now[2:], room[:2] - room[2:]
        contrast = np.abs(expected)
        textured = (contrast > _TEXTURE[0]) & (contrast < _TEXTURE[1]) & (np.abs(seen) < _PICTURE_EDGE)
        expected = np.clip(expected * ratios, -_MAX_VOTING, _MAX_VOTING) * textured
        agreement = expected * seen.clip(-_MAX_VOTING, _MAX_VOTING)
        votes = (agreement - _NOISE_PENALTY * np.abs(agreement) - _FLATNESS_PENALTY * expected**2).sum(0)
        bins = np.minimum((ratios / _STEP).astype(int), _BINS - 1) + _BINS * (pixels >= floor * width)
        self._evidence += np.bincount(bins, votes, 2 * _BINS).reshape(2, _BINS)
        for zone, scores in enumerate(self._evidence + _PRIOR_WEIGHT * _PRIOR):
            darker = scores[_SAME - 1 : _DARKEST - 1 : -1].cumsum().argmax() + 1
            brighter = scores[_SAME:_BRIGHTEST].cumsum().argmax() + 1
            self._bands[zone] = (float(1 - darker * _STEP), float(1 + brighter * _STEP))
