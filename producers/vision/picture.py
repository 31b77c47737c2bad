"""Any decoded frame as a picture: small, upright, with square pixels, as uint8 planes Y, U and V in video range."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

BLACK = 16  # Y
NEUTRAL = 128  # U and V of any grey
_WORKING_SIDE = 190  # about the shorter side of a picture; a limb is then a few pixels wide
_MIN_SIDE = 32
_PLANAR = {f"yuv{full}{sampling}p" for full in ("", "j") for sampling in (420, 422, 444)}


class Shrinker:
    """Shrinks the frames of one view to the size that suits its first frame."""

    def __init__(self, frame: av.VideoFrame, rotation_deg: int, pixel_aspect: float) -> None:
        self._turns = round(rotation_deg / 90) % 4
        self._stored_aspect = frame.width * pixel_aspect / frame.height
        self.aspect = 1 / self._stored_aspect if self._turns % 2 else self._stored_aspect
        # An even factor makes linear resizing average four pixels, at a fraction of the cost of averaging all.
        factor = max(1, 2 * round(min(frame.width, frame.height) / _WORKING_SIDE / 2))
        rows = max(_MIN_SIDE, frame.height // factor)
        self._stored = (rows, max(_MIN_SIDE, round(rows * self._stored_aspect)))
        self.shape = self._stored[::-1] if self._turns % 2 else self._stored

    def fits(self, frame: av.VideoFrame, rotation_deg: int, pixel_aspect: float) -> bool:
        """Whether the frame can show the same view, perhaps at another size."""
        aspect = frame.width * pixel_aspect / frame.height
        return round(rotation_deg / 90) % 4 == self._turns and abs(aspect / self._stored_aspect - 1) < 0.02

    def shrink(self, frame: av.VideoFrame, planes: int = 3) -> np.ndarray:
        rows, columns = self._stored
        if frame.format.name not in _PLANAR:
            frame = frame.reformat(columns, rows, "yuv444p", interpolation="AREA", dst_color_range=ColorRange.MPEG)
        picture = np.empty((planes, rows, columns), np.uint8)
        for target, plane in zip(picture, frame.planes, strict=False):
            source = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
            if source.shape == (4 * rows, 4 * columns):  # OpenCV halves very fast
                source = cv2.resize(source, (2 * columns, 2 * rows))
            cv2.resize(source, (columns, rows), target)
        if frame.color_range == ColorRange.JPEG or "j" in frame.format.name:
            cv2.convertScaleAbs(picture[0], picture[0], 219 / 255, BLACK)
        return np.ascontiguousarray(np.rot90(picture, self._turns, (1, 2))) if self._turns else picture


def flat(picture: np.ndarray) -> np.ndarray:
    """The planes one below the other, so that one call to OpenCV covers them all."""
    return picture.reshape(-1, picture.shape[2])


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The difference in colour at each pixel, summed over the planes."""
    luma, blue, red = cv2.absdiff(flat(one), flat(other)).reshape(one.shape)
    return cv2.add(cv2.add(luma, blue), red)


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def to_bgr(picture: np.ndarray) -> np.ndarray:
    luma, blue, red = picture if len(picture) == 3 else (picture[0], *np.full((2, *picture.shape[1:]), NEUTRAL, "u1"))
    luma = cv2.addWeighted(luma, 255 / 219, luma, 0, -BLACK * 255 / 219)
    return cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2BGR)
