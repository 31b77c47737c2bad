"""Groups the patches of a mask into bodies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from producers.vision.box import Box

_SPECK = 1 / 8000  # of the picture's area
_MAX_PARTS = 24


@dataclass(slots=True, eq=False)
class Body:
    box: Box
    area: float
    outlines: list[np.ndarray]
    alone: bool = False  # nothing else in the mask

    def continues_in(self, part: "Body") -> bool:
        """Whether a smaller patch is a main piece of this body, cut off by camouflage or by something in front."""
        across, down = self.box.gaps(part.box)
        size = max(self.box.height, self.box.width)
        narrower, shorter = min(self.box.width, part.box.width), min(self.box.height, part.box.height)
        stacked = -across > 0.4 * narrower and -0.5 * shorter < down < 0.9 * size and part.area > 0.04 * self.area
        stacked &= max(self.box.width, part.box.width) < 2.5 * max(self.box.height, part.box.height)
        return stacked or (0.02 * self.area < part.area < 0.45 * self.area and max(across, down) < 0.04 * size)

    def ends_in(self, part: "Body") -> bool:
        """Whether a small patch is near enough to be a hand or a foot."""
        gap = max(self.box.gaps(part.box))
        least = 0.04 if part.box.top > self.box.top + 0.55 * self.box.height else 0.01  # floors are full of specks
        return least * self.area < part.area < 0.12 * self.area and gap < 0.22 * max(self.box.height, self.box.width)

    def joined(self, part: "Body") -> "Body":
        return Body(self.box.joined(part.box), self.area + part.area, self.outlines + part.outlines)

    def moves(self, moved: np.ndarray) -> bool:
        return cv2.countNonZero(moved[self.box.at]) > max(3, 0.01 * self.area)

    def paint(self, box: Box) -> np.ndarray:
        """Its filled outlines in that box of the picture."""
        canvas = np.zeros((box.height, box.width), np.uint8)
        return cv2.drawContours(canvas, self.outlines, -1, 255, cv2.FILLED, offset=(-box.left, -box.top))

    def cut(self, mask: np.ndarray) -> np.ndarray:
        """Its own pixels of the mask, in its box."""
        return mask[self.box.at] if self.alone else self.paint(self.box) & mask[self.box.at]


def find_bodies(mask: np.ndarray, box: Box, known: list[Box]) -> list[Body]:
    """The bodies in a box of the mask, largest first. Patches that lie in different known boxes stay apart."""
    outlines, _ = cv2.findContours(mask[box.at], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=box[:2])
    areas = ((cv2.contourArea(outline) + cv2.arcLength(outline, True) / 2 + 1, outline) for outline in outlines)
    parts = [Body(Box.around(outline), area, [outline]) for area, outline in areas if area >= _SPECK * mask.size]
    parts = sorted((part for part in parts if not _is_sliver(part.box, len(mask))), key=lambda part: -part.area)
    del parts[_MAX_PARTS:]
    bodies = []
    while parts:
        body = parts.pop(0)
        while parts and (found := _take(parts, body, body.continues_in, known)):
            body = reduce(Body.joined, found, body)
        bodies.append(reduce(Body.joined, _take(parts, body, body.ends_in, known), body))
    if bodies:
        bodies[0].alone = len(bodies[0].outlines) == len(outlines)
    return bodies


def _is_sliver(box: Box, rows: int) -> bool:
    """An edge of the room that has slipped a little."""
    return box.width > (3 if box.height <= rows // 40 else 9) * box.height


def _take(parts: list[Body], body: Body, belongs: Callable[[Body], bool], known: list[Box]) -> list[Body]:
    found = [part for part in parts if belongs(part) and not _apart(body.box, part.box, known)]
    parts[:] = [part for part in parts if part not in found]
    return found


def _apart(one: Box, other: Box, known: list[Box]) -> bool:
    if len(known) < 2:
        return False
    homes = [max(known, key=box.likeness) for box in (one, other)]
    return homes[0] != homes[1] and min(one.likeness(homes[0]), other.likeness(homes[1])) > 0.3
