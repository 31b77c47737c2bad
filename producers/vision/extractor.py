"""One camera's frames to sightings."""

from collections.abc import Sequence
from typing import Literal

import av
import cv2
import numpy as np

from producers.sighting import Sighting, Silhouette
from producers.vision.bodies import find_bodies
from producers.vision.box import Box
from producers.vision.picture import Shrinker, to_bgr
from producers.vision.scene import Scene
from producers.vision.tracks import Track
from schemas.records import SECOND_US

Polygon = Sequence[Sequence[float]]
_LONGEST_STEP_S = 0.5  # an outage is no evidence that anything kept still


class Extractor:
    """Give it one camera's frames in time order. Polygons are corners (x, y) from 0 to 1 in the upright picture."""

    def __init__(
        self,
        input: Literal["video", "silhouettes"] = "video",
        include: Sequence[Polygon] = (),
        exclude: Sequence[Polygon] = (),
    ) -> None:
        self._input, self._include, self._exclude = input, include, exclude
        self._shrinker: Shrinker | None = None
        self._scene: Scene | None = None
        self._time_us = 0
        self._picture = np.zeros((1, 1, 1), np.uint8)
        self._body = self._picture[0]
        self.aspect = 4 / 3  # width over height of the upright picture

    def update(self, time_us: int, frame: av.VideoFrame, rotation_deg: int = 0, pixel_aspect: float = 1.0) -> Sighting:
        if not self._shrinker or not self._shrinker.fits(frame, rotation_deg, pixel_aspect):
            self._shrinker, self._scene = Shrinker(frame, rotation_deg, pixel_aspect), None
            self.aspect = self._shrinker.aspect
            self._allowed = self._draw_polygons(self._shrinker.shape)
            self._nothing = np.zeros_like(self._allowed)
        elapsed_s = min(max((time_us - self._time_us) / SECOND_US, 1e-3), _LONGEST_STEP_S)
        self._time_us, self._body = time_us, self._nothing
        if self._input == "silhouettes":
            self._picture = self._shrinker.shrink(frame, planes=1)
            return self._see_silhouette()
        self._picture = self._shrinker.shrink(frame)
        if not self._scene:
            self._scene = Scene(self._picture, self._allowed)
            return Sighting("empty")
        self._scene.update(self._picture, elapsed_s)
        return self._see_subject(self._scene)

    def mask(self, width: int, height: int) -> np.ndarray:
        """The subject in the latest frame: 255 on 0."""
        return cv2.inRange(cv2.resize(self._body, (width, height)), 128, 255)

    def picture(self, width: int, height: int) -> np.ndarray:
        """The latest frame as the extractor saw it, in BGR."""
        return cv2.resize(to_bgr(self._picture), (width, height))

    def _see_subject(self, scene: Scene) -> Sighting:
        subject: Track | None = scene.tracker.subject
        crowded = scene.tracker.crowded
        if scene.upset_s or (subject and subject.merged_s):
            return Sighting("abstaining", crowded=crowded)
        if not subject or subject.lost_s:
            return Sighting("empty")
        self._body = subject.body.paint(scene.mask.shape) & scene.mask
        return Sighting("person", self._cut(subject.body.box, scene.moved), crowded)

    def _see_silhouette(self) -> Sighting:
        mask = cv2.inRange(self._picture[0], 126, 255) & self._allowed
        bodies = find_bodies(mask, Box(0, 0, *mask.shape[::-1]), [])
        if not bodies or bodies[0].area < mask.size / 700:
            return Sighting("empty")
        self._body = bodies[0].paint(mask.shape) & mask
        return Sighting("person", self._cut(bodies[0].box, None))

    def _cut(self, box: Box, moved: np.ndarray | None) -> Silhouette | None:
        part = None if moved is None else moved[box.at]
        return Silhouette.cut(self._body[box.at], part, len(self._body), box.left, box.top)

    def _draw_polygons(self, shape: tuple[int, ...]) -> np.ndarray:
        allowed = np.full(shape, 0 if self._include else 255, np.uint8)
        for polygons, value in ((self._include, 255), (self._exclude, 0)):
            for polygon in polygons:
                cv2.fillPoly(allowed, [np.rint(np.array(polygon) * shape[::-1] - 0.5).astype(np.int32)], value)
        return allowed
