"""What the empty room looks like, and how far each pixel may stray from that."""

import copy

import cv2
import numpy as np

from producers.vision.picture import BLACK, NEUTRAL, distance, flat, square

ZERO = np.array([BLACK - 4, NEUTRAL, NEUTRAL], np.float32)[:, None, None]  # of light; below black, so ratios exist
GUESS_LIMIT = 24  # a guessed pixel may be wrong by this much
_MIN_LIMIT = 11
_NOISE_LIMITS = 4.0  # times the median difference between frames
_LEARN_S = 3.0
_RESTLESS_S = 4.0
_SHAKY_S = 20.0
_SAMPLES = 700


class Background:
    def __init__(self, picture: np.ndarray) -> None:
        self._mean = picture.astype(np.float32)
        self.picture = picture.copy()
        self.guessed = np.zeros(picture.shape[1:], np.uint8)  # where a subject has hidden the room so far
        self.noise = float(_MIN_LIMIT)  # the limit of a steady pixel
        self._restlessness = np.zeros(picture.shape[1:], np.float32)
        self._age_s = self._shaky_until_s = 0.0
        step = max(1, round((picture[0].size / _SAMPLES) ** 0.5))
        self._grid = np.s_[..., step // 2 :: step, step // 2 :: step]
        self.render()

    def changed(self, picture: np.ndarray) -> np.ndarray:
        return cv2.compare(distance(picture, self.picture), self.limit, cv2.CMP_GT)

    def level(self, picture: np.ndarray, previous: np.ndarray, hidden: np.ndarray) -> None:
        """Follow the exposure, white balance and noise of the whole picture, judging by what is not hidden."""
        free = hidden[self._grid] == 0
        if free.mean() < 0.1:
            return
        now, before, known = ((each[self._grid] - ZERO)[:, free] for each in (picture, previous, self._mean))
        gain = _median(now[0] / np.maximum(known[0], 1))
        error = np.abs(now[0] - gain * known[0])
        # Sums, because learning keeps sums: a median would slowly fade whatever a still subject hides.
        agreeing = (error <= 4 * _median(error) + 1).astype(np.float32)
        now_sum, known_sum = now @ agreeing, known @ agreeing
        gain = float(np.clip(now_sum[0] / max(known_sum[0], 1), 0.05, 20))
        offsets = ZERO[:, 0, 0] * (1 - gain) + (now_sum - gain * known_sum) / agreeing.sum()
        self._mean *= gain
        self._mean += offsets[:, None, None]
        flicker = np.abs(now - before).sum(0)
        misfit = np.abs(now - gain * known).sum(0)
        self.noise = max(_MIN_LIMIT, _NOISE_LIMITS * min(_median(misfit), 2 * _median(flicker) + 2))

    def learn(self, picture: np.ndarray, hidden: np.ndarray, undecided: np.ndarray, elapsed_s: float) -> None:
        """Move towards the picture wherever it is not hidden. Under an undecided body, learn only the unrest."""
        self._age_s += elapsed_s
        free = cv2.bitwise_not(hidden)
        span_s = self._age_s + elapsed_s  # a young background is a plain average
        cv2.accumulateWeighted(
            cv2.min(distance(picture, self.picture), cv2.add(self.limit, self.limit)),
            self._restlessness,
            min(elapsed_s / min(span_s, _RESTLESS_S), 0.5),
            free | undecided,
        )
        rate = min(elapsed_s / min(span_s, _LEARN_S), 0.5)
        cv2.accumulateWeighted(flat(picture), flat(self._mean), rate, np.concatenate([free] * 3))
        self.render()

    def replace(self, picture: np.ndarray, where: np.ndarray, guessed: bool = False) -> None:
        for plane, known in zip(picture, self._mean, strict=True):
            cv2.accumulateWeighted(plane, known, 1, where)
        self.guessed = self.guessed | where if guessed else self.guessed & ~where
        self.render()

    def turned(self, turn: np.ndarray, picture: np.ndarray) -> "Background":
        """As a camera sees it that has turned. What has come into view is taken from the picture."""
        moved, size = copy.deepcopy(self), picture.shape[:0:-1]
        moved._mean[:] = picture
        for before, after in zip(self._mean, moved._mean, strict=True):
            cv2.warpAffine(before, turn, size, after, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_TRANSPARENT)
        moved.guessed = cv2.warpAffine(self.guessed, turn, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
        moved._shaky_until_s = self._age_s + _SHAKY_S
        moved.render()
        return moved

    def render(self) -> None:
        cv2.convertScaleAbs(flat(self._mean), flat(self.picture))
        # Edges shimmer with the least shake or compression.
        self.edges = cv2.morphologyEx(self.picture[0], cv2.MORPH_GRADIENT, square(3))
        shimmer = 0.5 if self._age_s < self._shaky_until_s else 0.2
        restless = cv2.convertScaleAbs(self._restlessness, alpha=2.5)
        self.limit = cv2.max(cv2.convertScaleAbs(self.edges, alpha=shimmer, beta=self.noise), restless)
        cv2.max(self.limit, self.guessed & GUESS_LIMIT, self.limit)


def _median(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
