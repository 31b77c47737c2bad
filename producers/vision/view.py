"""Keeps the background in step with the light and the camera's aim, and says when it cannot be trusted."""

import cv2
import numpy as np

from producers.vision.aim import find_turn
from producers.vision.background import Background
from producers.vision.box import Box
from producers.vision.picture import ZERO, distance, square

_JUMP = 0.012  # of the picture: so much more change than a moment ago may be the light or the camera
_TILES = 5
_SHORTEST_UPSET_S, _LONGEST_UPSET_S = 0.3, 1.0
_RETRY_S = 1.0  # after failing to find a turn


class View:
    def __init__(self, picture: np.ndarray, allowed: np.ndarray) -> None:
        self.background = Background(picture, allowed)
        self.upset_s = 0.0  # how long the view has been beyond trust
        self.remakes = 0  # how often the room behind bodies has had to be made up
        self._allowed = allowed
        self._changed_count = 0
        self._retry_in_s = 0.0

    def check(
        self, picture: np.ndarray, previous: np.ndarray, bodies: np.ndarray, boxes: list[Box], elapsed_s: float
    ) -> np.ndarray | None:
        """The mask of what has changed in a whole picture, or None if the view as a whole has.

        `bodies` and `boxes` say where bodies were in the previous picture.
        """
        self._retry_in_s -= elapsed_s
        changed = self.background.changed(picture)
        count, gain = cv2.countNonZero(changed), 1.0
        sudden = bool(self.upset_s) or count > self._changed_count + _JUMP * changed.size
        if sudden:
            gain = self.background.level(picture, previous, cv2.dilate(bodies, square(7)))
            self.background.render()
            changed = self.background.changed(picture)
        if count > 0.003 * changed.size and self._retry_in_s <= 0:
            changed = self._follow_aim(picture, changed, bodies)
        if sudden:
            changed = self._follow_light(picture, changed, bodies, boxes, switched=not 0.87 < gain < 1.15)
        self._changed_count = cv2.countNonZero(changed)
        if self._changed_count > 0.03 * changed.size and self._widespread(changed, boxes):
            self.upset_s += elapsed_s
            return None
        self.upset_s = 0.0
        return changed

    def start_again(self, picture: np.ndarray, previous: np.ndarray, boxes: list[Box]) -> bool:
        """Take the picture as the background if an upset view has settled, or has had time to. True if so."""
        stirred = cv2.compare(distance(picture, previous), self.background.limit, cv2.CMP_GT)
        if self.upset_s < (_LONGEST_UPSET_S if self._widespread(stirred, boxes) else _SHORTEST_UPSET_S):
            return False
        self.background = Background(picture, self._allowed)
        self._changed_count, self.upset_s = 0, 1e-3
        self.remakes += 1
        return True

    def _follow_aim(self, picture: np.ndarray, changed: np.ndarray, bodies: np.ndarray) -> np.ndarray:
        """If the room's edges have slipped all over the picture, move the background after them."""
        free = self._allowed & ~cv2.dilate(bodies, square(7))
        edges = cv2.compare(self.background.edges, 2 * self.background.noise, cv2.CMP_GT) & free
        slipped = changed & edges
        count = cv2.countNonZero(slipped)
        if count < 0.08 * cv2.countNonZero(edges) or Box.around(slipped).width < changed.shape[1] / 2:
            return changed
        turn = find_turn(self.background.picture[0], picture[0], free)
        if turn is not None:
            turned = self.background.turned(turn, picture)
            left = turned.changed(picture)
            if cv2.countNonZero(left & free) < cv2.countNonZero(changed & free) - 0.5 * count:
                self.background = turned
                return left
        self._retry_in_s = _RETRY_S
        return changed

    def _follow_light(
        self, picture: np.ndarray, changed: np.ndarray, bodies: np.ndarray, boxes: list[Box], switched: bool
    ) -> np.ndarray:
        """If uneven light explains the change, take the room from the picture and relight what bodies hide."""
        free = self._outside(boxes)
        count = cv2.countNonZero(changed & free)
        if count < (0.004 if switched else 0.04) * changed.size:
            return changed
        room, limit = self.background.picture, self.background.limit
        covered = cv2.dilate(bodies, square(9))
        clear = free | (self._allowed & ~covered)
        for slack in 2, 1:  # the first round finds limbs that have moved, which would tint the light
            relit = _relight(room, picture, clear)
            misfit = cv2.compare(distance(picture, relit) // slack, limit, cv2.CMP_GT)
            clear &= free | ~cv2.dilate(misfit, square(3))
        left = cv2.countNonZero(misfit & free)
        if left > max(0.2 * count, 0.03 * changed.size * switched):
            return changed
        self.background.replace(picture, free)
        near = ~free & self._allowed
        poor = cv2.countNonZero(misfit & near & ~covered) > 0.15 * cv2.countNonZero(near & ~covered)
        self.background.replace(relit, near, guessed=poor)
        self.remakes += 1
        return self.background.changed(picture)

    def _outside(self, boxes: list[Box]) -> np.ndarray:
        """Where bodies that were in those boxes a moment ago cannot be."""
        outside = self._allowed.copy()
        for box in boxes:
            outside[box.grown(box.height // 4, box.height // 8, outside.shape).at] = 0
        return outside

    def _widespread(self, changed: np.ndarray, boxes: list[Box]) -> bool:
        """Whether there is change in more places than bodies could be."""
        outside = changed & self._outside(boxes)
        tiles = cv2.resize(outside, (_TILES, _TILES), interpolation=cv2.INTER_AREA) > 255 * 0.06
        return tiles.mean() > 0.4 and tiles.any(0).sum() >= _TILES - 1


def _relight(room: np.ndarray, picture: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The room under the picture's light, taken to vary smoothly and judged by the free pixels."""
    weights, size = free / np.float32(255), free.shape[::-1]

    def smooth(plane: np.ndarray) -> np.ndarray:
        small = cv2.resize(plane * weights, (size[0] // 6, size[1] // 6), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(small, None, 1.3) + 0.0005 * cv2.GaussianBlur(small, None, 6) + 1e-6 * small.mean()

    def per(plane: np.ndarray, unit: np.ndarray) -> np.ndarray:
        return unit * cv2.resize(smooth(plane) / (smooth(unit) + 1e-9), size)

    known, now = room - ZERO[..., None], picture - ZERO[..., None]
    known[0] = np.maximum(known[0], 1)
    luma = per(now[0], known[0])
    hues = known[1:] * (luma / known[0])
    hues *= min(np.abs(now[1:] * weights).sum() / (np.abs(hues * weights).sum() + 1), 1)  # none is left in infrared
    planes = [luma, *(hue + per(seen - hue, luma) for hue, seen in zip(hues, now[1:], strict=True))]
    return (planes + ZERO[..., None]).round().clip(0, 255).astype(np.uint8)
