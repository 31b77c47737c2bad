"""Any decoded frame as a small, upright picture with square pixels: uint8 planes Y, U and V, shape (3, rows, columns)."""

import av
import cv2
import numpy as np

NEUTRAL = 128  # U and V of grey
_WORKING_SIDE = 190  # about the shorter side of a picture; a limb is then a few pixels wide
_PLANAR = {f"yuv{full}{sampling}p" for full in ("", "j") for sampling in (420, 422, 444)}


class Shrinker:
    """Shrinks the frames of one camera. The first frame of each shape of view sets the picture's size."""

    def __init__(self, frame: av.VideoFrame, rotation_deg: int, pixel_aspect: float) -> None:
        self._turns = round(rotation_deg / 90) % 4
        self._stored_aspect = frame.width * pixel_aspect / frame.height
        self.aspect = 1 / self._stored_aspect if self._turns % 2 else self._stored_aspect
        # An even factor makes linear resizing average four pixels, at a fraction of the cost of averaging all.
        factor = max(1, 2 * round(min(frame.width, frame.height) / _WORKING_SIDE / 2))
        rows = max(16, frame.height // factor)
        self._stored = (rows, max(16, round(rows * self._stored_aspect)))
        self.shape = self._stored[::-1] if self._turns % 2 else self._stored

    def fits(self, frame: av.VideoFrame, rotation_deg: int, pixel_aspect: float) -> bool:
        """Whether the frame can show the same view, perhaps at another size."""
        aspect = frame.width * pixel_aspect / frame.height
        return round(rotation_deg / 90) % 4 == self._turns and abs(aspect / self._stored_aspect - 1) < 0.02

    def shrink(self, frame: av.VideoFrame, planes: int = 3) -> np.ndarray:
        rows, columns = self._stored
        if frame.format.name not in _PLANAR:
            frame = frame.reformat(columns, rows, "yuv444p", interpolation="AREA")
        picture = np.empty((planes, rows, columns), np.uint8)
        for target, plane in zip(picture, frame.planes, strict=False):
            source = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
            cv2.resize(source, (columns, rows), target, interpolation=cv2.INTER_LINEAR)
        return np.ascontiguousarray(np.rot90(picture, self._turns, (1, 2))) if self._turns else picture


def to_bgr(picture: np.ndarray) -> np.ndarray:
    luma, blue, red = picture if len(picture) == 3 else (picture[0], *np.full((2, *picture.shape[1:]), NEUTRAL, "u1"))
    return cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2BGR)
