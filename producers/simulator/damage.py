"""The flaws of real silhouettes: fat, thin, ragged and holed outlines, shadows, and furniture."""

from dataclasses import replace

import cv2
import numpy as np

from producers.simulator import skeleton as sk
from producers.simulator.body import SHOES, Solids

CLEAR_GREY = 60  # a part that is darker than this is close to the colour of the wall
_SLACK = 16


class Damage:
    """One camera's flaws. `amount` runs from 0, for none, to 1."""

    def __init__(self, rng: np.random.Generator, amount: float, size: tuple[int, int], around: np.ndarray) -> None:
        """`around` is the figure's first place on the floor."""
        self._rng, self._amount, u = rng, amount, rng.uniform
        width, height = size
        self.greys = u(CLEAR_GREY + 25, 215, 5)
        if rng.random() < 0.25 * amount:
            self.greys[rng.integers(5)] = u(0.5, 0.8) * CLEAR_GREY
        self._level = CLEAR_GREY * (0.5 + amount * u(-0.3, 0.12))
        self._blur = int(rng.choice([3, 3, 5]))
        # Positive where the figure is harder to tell from what lies behind it.
        self._wall = _noise(rng, width, height, u(2, 10)) * u(0, 13) * amount
        if rng.random() < 0.15 * amount:  # a rail, a skirting board or the horizon
            top = rng.integers(height)
            self._wall[top : top + round(height * u(0.02, 0.08))] += u(15, 40)
        self._flicker = _noise(rng, width + _SLACK, height + _SLACK, u(1.5, 4)) * u(0, 10) * amount
        self._shadow = sk.turned(sk.FRONT, u(0, 360)) * u(0, 0.6) if rng.random() < 0.4 * amount else None
        self._furniture = None
        if rng.random() < 0.12 * amount:  # a stool or a bag, which is not part of the background
            place = around + rng.normal(0, 0.15, 3) * [1, 0, 1] + sk.UP * u(0.15, 0.55)
            self._furniture = place + rng.normal(0, [0.13, 0.04, 0.13], (3, 3))

    def with_extras(self, solids: Solids) -> Solids:
        extras = []
        if self._shadow is not None:
            feet = solids.centres[:, np.flatnonzero(np.array(solids.materials) == SHOES), 0] * [1, 0, 1]
            extras.append((np.concatenate([feet, feet.mean(axis=1, keepdims=True) + self._shadow], axis=1), 0.035))
        if self._furniture is not None:
            extras.append((np.tile(self._furniture, (len(solids.centres), 1, 1)), 0.06))
        for centres, radius in extras:
            solids = replace(
                solids,
                centres=np.concatenate([solids.centres, centres[:, None]], axis=1),
                radii=np.vstack([solids.radii, [radius] * 3]),
                stretch=np.concatenate([solids.stretch, 0 * centres[:, None]], axis=1),
                materials=[*solids.materials, SHOES],
            )
        return solids

    def mask(self, drawn: np.ndarray, left: int, top: int) -> np.ndarray:
        """The silhouette of the part of the picture at (left, top)."""
        if not self._amount:
            return cv2.threshold(drawn, 0, 255, cv2.THRESH_BINARY)[1]
        rows, columns = drawn.shape
        contrast = cv2.blur(np.minimum(drawn, CLEAR_GREY), (self._blur, self._blur))
        down, across = divmod(int(self._rng.random() * _SLACK**2), _SLACK)
        needed = self._wall[top : top + rows, left : left + columns] + self._level
        needed += self._flicker[down : down + rows, across : across + columns]
        return (contrast > np.maximum(needed, 1)).view(np.uint8) * np.uint8(255)


def _noise(rng: np.random.Generator, width: int, height: int, grain: float) -> np.ndarray:
    return cv2.resize(rng.standard_normal((int(height / grain), int(width / grain)), np.float32), (width, height))
