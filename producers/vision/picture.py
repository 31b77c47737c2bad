"""Any decoded frame as a picture: small, upright, with square pixels, as uint8 planes Y, U and V in video range."""

import copy
import math
from functools import cache
from typing import NamedTuple, Self

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange

from producers.vision.box import Box

BLACK = 16  # Y
NEUTRAL = 128  # U and V of any grey
LIGHTLESS = BLACK - 4  # below black, so that ratios of brightness exist
ZERO = np.array([[LIGHTLESS], [NEUTRAL], [NEUTRAL]], np.float32)
_WORKING_SIDE = 190  # about the shorter side of a picture; a limb is then a few pixels wide
_MIN_SIDE = 32  # pixels
_SAME_ASPECT = 0.02  # relative difference that rounding a frame's size can cause
_PLANAR = {f"yuv{full}{sampling}p" for full in ("", "j") for sampling in (420, 422, 444)}


class Shrinker:
    """Shrinks the frames of one view to the size that suits its first frame."""

    def __init__(self, frame: av.VideoFrame, rotation_deg: int, pixel_aspect: float) -> None:
        self._turns = round(rotation_deg / 90) % 4
        self._stored_aspect = frame.width * pixel_aspect / frame.height
        self.aspect = 1 / self._stored_aspect if self._turns % 2 else self._stored_aspect
        # An even factor makes linear resizing average four pixels, at a fraction of the cost of averaging all.
        factor = max(1, 2 * round(min(frame.width, frame.height) / _WORKING_SIDE / 2))
        rows = max(frame.height // factor, _MIN_SIDE, math.ceil(_MIN_SIDE / self._stored_aspect))
        self._stored = (rows, round(rows * self._stored_aspect))
        self.whole = Box(0, 0, *(self._stored if self._turns % 2 else self._stored[::-1]))

    def doubled(self) -> Self:
        finer = copy.copy(self)
        finer._stored, finer.whole = (2 * self._stored[0], 2 * self._stored[1]), self.whole.doubled()
        return finer

    def fits(self, frame: av.VideoFrame, rotation_deg: int, pixel_aspect: float) -> bool:
        """Whether the frame can show the same view, perhaps at another size."""
        aspect = frame.width * pixel_aspect / frame.height
        return round(rotation_deg / 90) % 4 == self._turns and abs(aspect / self._stored_aspect - 1) < _SAME_ASPECT

    def shrink(self, frame: av.VideoFrame, box: Box, planes: int = 3) -> np.ndarray:
        """That box of the frame's picture."""
        rows, columns = self._stored
        layout = frame.format.name
        full_range = layout in _PLANAR and ("j" in layout or frame.color_range == ColorRange.JPEG)
        if layout not in _PLANAR:
            frame = frame.reformat(columns, rows, "yuv444p", interpolation="AREA", dst_color_range=ColorRange.MPEG)
        left, top, right, bottom = box
        part = np.empty((planes, bottom - top, right - left), np.uint8)
        for index in range(planes):
            plane, target = VideoPlane(frame, index), part[index]
            height, width = plane.height, plane.width
            source = np.ndarray((height, width), np.uint8, plane, strides=(plane.line_size, 1))
            down, across = height // rows, width // columns
            if self._turns or height % rows or width % columns:
                target[:] = np.rot90(cv2.resize(source, (columns, rows)), self._turns)[box.at]
                continue
            source = source[top * down : bottom * down, left * across : right * across]
            if down == across == 4:  # OpenCV halves very fast
                source = cv2.resize(source, None, fx=0.5, fy=0.5)
            cv2.resize(source, target.shape[::-1], target)
        if full_range:
            cv2.convertScaleAbs(part[0], part[0], 219 / 255, BLACK)
        return part


class Frame(NamedTuple):
    """A decoded frame, as a finder gets it. Only the boxes that are read cost anything."""

    source: av.VideoFrame
    shrinker: Shrinker
    damaged: bool = False  # in small places: look for people in it, but do not learn the room from it
    late: bool = False  # the machine is not keeping up, so spend less on it

    @property
    def whole(self) -> Box:
        return self.shrinker.whole

    def read(self, box: Box, planes: int = 3) -> np.ndarray:
        """That box of the working picture."""
        return self.shrinker.shrink(self.source, box, planes)

    def read_detail(self, box: Box) -> np.ndarray:
        """The same box with twice as many rows and columns, if the frame has them."""
        if self.source.width * self.source.height < 2 * self.whole.area:
            return self.read(box)
        return self.shrinker.doubled().shrink(self.source, box.doubled())


def flat(picture: np.ndarray) -> np.ndarray:
    """The planes one below the other, so that one call to OpenCV covers them all."""
    return picture.reshape(-1, picture.shape[2])


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The difference in colour at each pixel, summed over the planes."""
    _, rows, columns = one.shape
    planes = cv2.absdiff(one.reshape(-1, columns), other.reshape(-1, columns))
    return cv2.add(cv2.add(planes[:rows], planes[rows:-rows]), planes[-rows:])


@cache
def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def to_bgr(picture: np.ndarray) -> np.ndarray:
    luma, blue, red = picture
    luma = cv2.addWeighted(luma, 255 / 219, luma, 0, -BLACK * 255 / 219)
    return cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2BGR)
