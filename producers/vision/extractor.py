"""One camera's pictures to sightings."""

from collections.abc import Sequence
from typing import Literal

import av
import cv2
import numpy as np

from producers.sighting import Sighting, Silhouette
from producers.vision.picture import Shrinker, to_bgr

Polygon = Sequence[Sequence[float]]
_ZERO = np.array([16, 128, 128], np.float32)[:, None, None]


class Extractor:
    def __init__(
        self,
        input: Literal["video", "silhouettes"] = "video",
        include: Sequence[Polygon] = (),
        exclude: Sequence[Polygon] = (),
    ) -> None:
        self._input, self._include, self._exclude = input, include, exclude
        self._shrinker: Shrinker | None = None
        self.aspect = 4 / 3

    def update(self, time_us: int, frame: av.VideoFrame, rotation_deg: int = 0, pixel_aspect: float = 1.0) -> Sighting:
        fresh = not self._shrinker or not self._shrinker.fits(frame, rotation_deg, pixel_aspect)
        if fresh or not self._shrinker:
            self._shrinker = Shrinker(frame, rotation_deg, pixel_aspect)
            self.aspect = self._shrinker.aspect
        picture = self._shrinker.shrink(frame)
        if fresh:
            self._picture, self._background, self._learned_us = picture, picture - _ZERO, time_us
            self._allowed = np.full(picture.shape[1:], 0 if self._include else 255, np.uint8)
            for polygons, value in ((self._include, 255), (self._exclude, 0)):
                for polygon in polygons:
                    corners = np.rint(np.array(polygon) * picture.shape[:0:-1]).astype(np.int32)
                    cv2.fillPoly(self._allowed, [corners], value)
        moved = None
        if self._input == "silhouettes":
            body = cv2.inRange(picture[0], 126, 255)
        else:
            moved = cv2.inRange(cv2.absdiff(picture[0], self._picture[0]), 10, 255)
            body = self._subtract(time_us, picture)
        self._picture = picture
        _, labels, stats, _ = cv2.connectedComponentsWithStats(body & self._allowed)
        self._body = np.zeros_like(body)
        stats[0] = 0
        x, y, width, height, area = stats[stats[:, 4].argmax()]
        if area < body.size / 500:
            return Sighting("empty")
        near = (abs(stats[:, 0] + stats[:, 2] / 2 - x - width / 2) < width + height / 2) & (stats[:, 4] > area / 40)
        self._body = (near * np.uint8(255)).take(labels)
        return Sighting("person", Silhouette.cut(self._body, moved, len(body)))

    def _subtract(self, time_us: int, picture: np.ndarray) -> np.ndarray:
        now, known = picture - _ZERO, self._background
        gain = np.median((now[0, ::8, ::8] + 1) / np.maximum(known[0, ::8, ::8] + 1, 1))
        known *= max(gain, 0.05)
        ratio = now[0] / np.maximum(known[0], 1)
        tint = np.abs(now[1:] - known[1:] * ratio.clip(0.6, 1)).sum(0)
        changed = np.abs(now[0] - known[0]) > 14
        body = ((tint > 12) | (changed & ((ratio < 0.62) | (ratio > 1)))) * np.uint8(255)
        if time_us - self._learned_us > 200_000:
            self._learned_us = time_us
            busy = cv2.dilate(body | changed * np.uint8(255), np.ones((7, 7), np.uint8))
            known += (now - known) * np.where(busy, np.float32(0), np.float32(0.1))
        return body

    def mask(self, width: int, height: int) -> np.ndarray:
        return cv2.inRange(cv2.resize(self._body, (width, height)), 128, 255)

    def picture(self, width: int, height: int) -> np.ndarray:
        return cv2.resize(to_bgr(self._picture), (width, height))
