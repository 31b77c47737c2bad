"""Groups the patches of a mask into bodies."""

from dataclasses import dataclass

import cv2
import numpy as np

from producers.vision.box import Box

_SPECK = 1 / 8000  # of the picture's area
_MAX_PARTS = 24


@dataclass(slots=True)
class Body:
    box: Box
    area: float
    outlines: list[np.ndarray]

    def owns(self, part: "Body") -> bool:
        """Whether a smaller patch is a piece of this body, cut off by camouflage or by something in front."""
        across, down = self.box.gaps(part.box)
        size = max(self.box.height, self.box.width)
        if part.area < 0.12 * self.area and max(across, down) < (0.25 if part.area > 0.01 * self.area else 0.05) * size:
            return True  # a hand or a foot
        narrower, shorter = min(self.box.width, part.box.width), min(self.box.height, part.box.height)
        if -across > 0.4 * narrower and -0.5 * shorter < down < 0.9 * size and part.area > 0.04 * self.area:
            return True  # one above the other
        return part.area < 0.45 * self.area and max(across, down) < 0.04 * size

    def moves(self, moved: np.ndarray) -> bool:
        return cv2.countNonZero(moved[self.box.at]) > max(3, 0.01 * self.area)

    def paint(self, shape: tuple[int, ...]) -> np.ndarray:
        return cv2.drawContours(np.zeros(shape, np.uint8), self.outlines, -1, 255, cv2.FILLED)


def find_bodies(mask: np.ndarray, box: Box, known: list[Box]) -> list[Body]:
    """The bodies in a box of the mask, largest first. Patches that lie in different known boxes stay apart."""
    outlines, _ = cv2.findContours(mask[box.at], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=box[:2])
    areas = ((cv2.contourArea(outline) + cv2.arcLength(outline, True) / 2 + 1, outline) for outline in outlines)
    parts = [Body(Box.around(outline), area, [outline]) for area, outline in areas if area >= _SPECK * mask.size]
    bodies = sorted(parts, key=lambda part: -part.area)[:_MAX_PARTS]
    at = 0
    while at < len(bodies) - 1:
        body = bodies[at]
        for index in range(at + 1, len(bodies)):
            part = bodies[index]
            if body.owns(part) and not _apart(body.box, part.box, known):
                bodies[at] = Body(body.box.joined(part.box), body.area + part.area, body.outlines + part.outlines)
                del bodies[index]
                break
        else:
            at += 1
    return bodies


def _apart(one: Box, other: Box, known: list[Box]) -> bool:
    if len(known) < 2:
        return False
    homes = [max(known, key=box.likeness) for box in (one, other)]
    return homes[0] != homes[1] and min(one.likeness(homes[0]), other.likeness(homes[1])) > 0.3
