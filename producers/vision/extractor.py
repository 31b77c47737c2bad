"""One camera's frames to sightings."""

from collections.abc import Sequence
from itertools import count
from typing import Literal

import av
import cv2
import numpy as np

from producers.sighting import Person, Sighting, Silhouette
from producers.vision.body import Body, Found
from producers.vision.box import Box
from producers.vision.finders import DEFAULT_FINDER, FINDERS
from producers.vision.finders.silhouettes import SilhouetteFinder
from producers.vision.picture import Frame, Shrinker, to_bgr
from producers.vision.smear import is_smeared
from schemas.errors import UserError
from schemas.records import SECOND_US

Polygon = Sequence[Sequence[float]]
_SHORTEST_STEP_S = 1e-3  # finders divide by the step
_LONGEST_STEP_S = 0.5  # an outage is no evidence that anything kept still


class Extractor:
    """Give it one camera's frames in time order. Polygons are corners (x, y) from 0 to 1 in the upright picture."""

    def __init__(
        self,
        input: Literal["video", "silhouettes"] = "video",
        include: Sequence[Polygon] = (),
        exclude: Sequence[Polygon] = (),
        finder: str | None = None,
    ) -> None:
        name = finder or DEFAULT_FINDER
        if name not in FINDERS:
            raise UserError(f"there is no finder named {name!r}: choose one of {', '.join(sorted(FINDERS))}")
        self._make_finder = SilhouetteFinder if input == "silhouettes" else FINDERS[name]
        self._include, self._exclude = include, exclude
        self._track_ids = count(1)
        self._frame: Frame | None = None
        self._subject: Body | None = None
        self._boxes: list[Box] = []  # of the bodies that were last found
        self._last_whole: tuple[Frame, list[Box]] | None = None
        self._time_us = 0
        self.aspect = 4 / 3  # width over height of the upright picture

    def update(
        self,
        time_us: int,
        frame: av.VideoFrame,
        rotation_deg: int = 0,
        pixel_aspect: float = 1.0,
        damaged: bool = False,
        concealed: bool = False,
        late: bool = False,
    ) -> Sighting | None:
        """None if the finder skips this frame. The rotation is anticlockwise, as PyAV gives it.

        The last three arguments are those of a `Picture`.
        """
        if self._frame and self._frame.shrinker.fits(frame, rotation_deg, pixel_aspect):
            shrinker = self._frame.shrinker
        else:  # another view, so the finder starts again
            shrinker = Shrinker(frame, rotation_deg, pixel_aspect)
            self.aspect, self._shape = shrinker.aspect, (shrinker.whole.height, shrinker.whole.width)
            self._finder = self._make_finder(self._draw_polygons(), self._track_ids)
            self._last_whole, self._boxes = None, []
        self._frame = Frame(frame, shrinker, damaged, late)
        if not damaged:
            self._last_whole = self._frame, self._boxes
        elif not (concealed and self._last_whole) or is_smeared(
            self._frame, self._last_whole[0], self._last_whole[1] + self._boxes
        ):
            self._subject = None
            return Sighting("abstaining", damaged=True)
        elapsed_s = min(max((time_us - self._time_us) / SECOND_US, _SHORTEST_STEP_S), _LONGEST_STEP_S)
        self._time_us = time_us
        found = self._finder.update(self._frame, elapsed_s)
        return None if found is None else self._to_sighting(found)

    @property
    def frame(self) -> Frame | None:
        """The latest, as finders get it."""
        return self._frame

    def mask(self, width: int, height: int) -> np.ndarray:
        """The subject in the latest frame: 255 on 0."""
        if not self._subject:
            return np.zeros((height, width), np.uint8)
        mask = np.zeros(self._shape, np.uint8)
        mask[self._subject.box.at] = self._subject.mask
        return cv2.threshold(cv2.resize(mask, (width, height)), 255 // 2, 255, cv2.THRESH_BINARY)[1]

    def picture(self, width: int, height: int) -> np.ndarray:
        """The latest frame as finders see it, in BGR."""
        if not self._frame:
            return np.zeros((height, width, 3), np.uint8)
        return cv2.resize(to_bgr(self._frame.read(self._frame.whole)), (width, height))

    def _to_sighting(self, found: Found) -> Sighting:
        self._subject, self._boxes = None, [body.box for body in found.bodies]
        if found.doubtful:
            return Sighting("abstaining", crowded=found.crowded)
        seen = [(body, silhouette) for body in found.bodies if (silhouette := self._cut(body, found.moved))]
        if not seen:
            return Sighting("empty")
        self._subject = seen[0][0]
        people = tuple(Person(body.track, silhouette, body.joints) for body, silhouette in seen)
        return Sighting("person", people, found.crowded)

    def _cut(self, body: Body, moved: np.ndarray | None) -> Silhouette | None:
        box = body.box
        return Silhouette.cut(body.mask, None if moved is None else moved[box.at], self._shape[0], box.left, box.top)

    def _draw_polygons(self) -> np.ndarray:
        allowed = np.full(self._shape, 0 if self._include else 255, np.uint8)
        for polygons, value in ((self._include, 255), (self._exclude, 0)):
            for polygon in polygons:
                cv2.fillPoly(allowed, [np.rint(np.array(polygon) * self._shape[::-1] - 0.5).astype(np.int32)], value)
        return allowed
