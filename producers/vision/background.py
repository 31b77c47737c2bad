"""What the empty room looks like, and how far each pixel may stray from that."""

import copy
from typing import Self

import cv2
import numpy as np

from producers.vision.picture import ZERO, distance, flat, square

GUESS_LIMIT = 24  # a guessed pixel may be wrong by this much
_MIN_LIMIT = 11.0
_NOISE_LIMITS = 4.0  # times the median difference
_LEARN_S = 3.0
_RESTLESS_S = 4.0
_SHAKY_S = 20.0  # how long a camera that has turned is expected to do so again
_SAMPLES = 600


class Background:
    def __init__(self, picture: np.ndarray, allowed: np.ndarray) -> None:
        self.picture = picture.copy()
        self.guessed = np.zeros_like(allowed)  # where a subject has hidden the room so far
        self.noise = _MIN_LIMIT  # the limit of a steady pixel
        self._mean = picture.astype(np.float32)
        self._restlessness = np.zeros(allowed.shape, np.float32)
        self._excluded = ~allowed
        self._age_s = self._shaky_until_s = 0.0
        step = max(1, round((allowed.size / _SAMPLES) ** 0.5))
        self._samples = np.arange(allowed.size).reshape(allowed.shape)[step // 2 :: step, step // 2 :: step].ravel()
        if np.count_nonzero(allowed.take(self._samples)) > _SAMPLES / 4:
            self._samples = self._samples[allowed.take(self._samples) > 0]
        self.render()

    def changed(self, picture: np.ndarray) -> np.ndarray:
        return cv2.compare(distance(picture, self.picture), self.limit, cv2.CMP_GT)

    def level(self, picture: np.ndarray, previous: np.ndarray, hidden: np.ndarray) -> float:
        """Follow the exposure, white balance and noise of the picture where it is not hidden. Gives the gain."""
        samples = self._samples[hidden.take(self._samples) == 0]
        if len(samples) < _SAMPLES / 20:
            return 1.0
        takes = [(each, samples + beside) for each in (picture, self._mean) for beside in (0, 3)] + [
            (previous, samples)
        ]
        planes = np.array([each.reshape(3, -1).take(at, 1, mode="clip") for each, at in takes], np.float32)
        now, now_beside, known, known_beside, before = planes - ZERO
        misfit = np.abs(now[0] - _median(now[0] / np.maximum(known[0], 1)) * known[0])
        # Sums, because learning keeps sums: a median would slowly fade whatever a still subject hides.
        agreeing = misfit <= 4 * _median(misfit) + 1
        now_sums, known_sums = ((each * agreeing).sum(1).tolist() for each in (now, known))
        gain, count = min(max(now_sums[0] / max(known_sums[0], 1), 0.05), 20), np.count_nonzero(agreeing)
        for plane, zero, now_sum, known_sum in zip(self._mean, ZERO.ravel(), now_sums, known_sums, strict=True):
            cv2.addWeighted(
                plane, gain, plane, 0, float(zero) * (1 - gain) + (now_sum - gain * known_sum) / count, plane
            )
        # Noise differs from place to place, unlike new light, and from frame to frame, unlike a new view.
        grain = _median(np.abs(now - now_beside - gain * (known - known_beside)).sum(0)) / 2**0.5
        flicker = _median(np.abs(now - before).sum(0))
        self.noise = max(_MIN_LIMIT, _NOISE_LIMITS * min(grain, 2 * flicker + 2))
        return gain

    def learn(self, picture: np.ndarray, hidden: np.ndarray, undecided: np.ndarray, elapsed_s: float) -> None:
        """Move towards the picture wherever it is not hidden. Under an undecided body, learn only the unrest."""
        self._age_s += elapsed_s
        free = ~hidden
        young = elapsed_s / (self._age_s + elapsed_s)  # at first the background is a plain average
        unrest = cv2.min(distance(picture, self.picture), cv2.add(self.limit, self.limit))
        cv2.accumulateWeighted(unrest, self._restlessness, max(young, elapsed_s / _RESTLESS_S), free | undecided)
        for plane, known in zip(picture, self._mean, strict=True):
            cv2.accumulateWeighted(plane, known, max(young, elapsed_s / _LEARN_S), free)
        self.render()

    def replace(self, picture: np.ndarray, where: np.ndarray, guessed: bool = False) -> None:
        for plane, known in zip(picture, self._mean, strict=True):
            cv2.accumulateWeighted(plane, known, 1, where)
        self.guessed = self.guessed | where if guessed else self.guessed & ~where
        self.render()

    def turned(self, turn: np.ndarray, picture: np.ndarray) -> Self:
        """As a camera sees it that has turned. What has come into view is taken from the picture."""
        moved, size = copy.deepcopy(self), picture.shape[:0:-1]
        moved._mean[:] = picture
        for before, after in zip(self._mean, moved._mean, strict=True):
            cv2.warpAffine(before, turn, size, after, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)
        moved.guessed = cv2.warpAffine(self.guessed, turn, size, flags=cv2.INTER_NEAREST)
        moved._shaky_until_s = self._age_s + _SHAKY_S
        moved.render()
        return moved

    def render(self) -> None:
        """Bring `picture`, `guessing`, `edges` and `limit` up to date."""
        cv2.convertScaleAbs(flat(self._mean), flat(self.picture))
        self.guessing = bool(cv2.countNonZero(self.guessed))
        self.edges = cv2.morphologyEx(self.picture[0], cv2.MORPH_GRADIENT, square(3))
        shimmer = 0.7 if self._age_s < self._shaky_until_s else 0.2  # of edges, with the least shake or compression
        steady = cv2.convertScaleAbs(self.edges, alpha=shimmer, beta=self.noise)
        restless = cv2.convertScaleAbs(self._restlessness, alpha=2.5)
        self.limit = cv2.max(steady, restless) | self._excluded
        if self.guessing:  # in dim light both errors and contrast are small
            doubt = cv2.min(cv2.convertScaleAbs(self.picture[0], alpha=0.22), self.guessed & GUESS_LIMIT)
            self.limit = cv2.max(self.limit, doubt)


def _median(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
