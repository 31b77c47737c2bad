"""One view of a room over time: keeps the background true and finds the subject in each picture."""

import cv2
import numpy as np

from producers.vision.aim import find_turn
from producers.vision.background import Background
from producers.vision.bodies import Body, find_bodies
from producers.vision.box import Box
from producers.vision.ghosts import ghostliness, left_behind, uncover
from producers.vision.picture import distance, square
from producers.vision.shadows import Shadows
from producers.vision.tracks import Track, Tracker

_UPKEEP_S = 0.4
_GUESSING_UPKEEP_S = 0.15
_JUMP = 0.012  # of the picture: so much more change than a moment ago may be the light or the camera
_TILES = 5
_LONGEST_UPSET_S = 1.0


class Scene:
    def __init__(self, picture: np.ndarray, allowed: np.ndarray) -> None:
        self.background = Background(picture)
        self.tracker = Tracker()
        self.mask = self.moved = self._nothing = np.zeros_like(allowed)  # of all bodies; since the picture before
        self.upset_s = 0.0  # how long the view has been beyond trust
        self._allowed = allowed
        self._shadows = Shadows()
        self._previous = picture
        self._changed_count = 0
        self._since_upkeep_s = 0.0
        self._guessing = False
        self._stirred_s = 0.0
        self._stirred = np.zeros_like(allowed)
        self._since_guess_s = self._since_miss_s = 1.0

    def update(self, picture: np.ndarray, elapsed_s: float) -> None:
        self._since_upkeep_s += elapsed_s
        self._since_guess_s += elapsed_s
        self._since_miss_s += elapsed_s
        due = self._since_upkeep_s >= (_GUESSING_UPKEEP_S if self._guessing else _UPKEEP_S)
        changed = self._changed(picture)
        if self.upset_s or cv2.countNonZero(changed) > self._changed_count + _JUMP * changed.size:
            changed = self._adjust(picture)
        elif due:
            changed = self._follow_aim(picture, changed)
        self._changed_count = cv2.countNonZero(changed)
        if (self.upset_s or self._changed_count > 0.04 * changed.size) and self._widespread(changed):
            self._ride_out(picture, elapsed_s)
        else:
            self.upset_s = 0.0
            self._look(picture, changed, elapsed_s, due)
            if due:
                self._upkeep(picture, changed)
        self._previous = picture

    def _changed(self, picture: np.ndarray) -> np.ndarray:
        return self.background.changed(picture) & self._allowed

    def _adjust(self, picture: np.ndarray) -> np.ndarray:
        """Explain a sudden change by the light, or else by the camera's aim."""
        self.background.level(picture, self._previous, cv2.dilate(self.mask, square(7)) | ~self._allowed)
        self.background.render()
        return self._follow_aim(picture, self._changed(picture))

    def _follow_aim(self, picture: np.ndarray, changed: np.ndarray) -> np.ndarray:
        """If the room's edges have moved all over the picture, move the background after them."""
        if self._since_miss_s < 1 or cv2.countNonZero(changed) < 0.003 * changed.size:
            return changed
        free = self._allowed & ~cv2.dilate(self.mask, square(7))
        edges = cv2.compare(self.background.edges, 2 * self.background.noise, cv2.CMP_GT) & free
        slipped = changed & edges
        count = cv2.countNonZero(slipped)
        if count < 0.08 * cv2.countNonZero(edges) or Box.around(slipped).width < changed.shape[1] / 2:
            return changed
        turn = find_turn(self.background.picture[0], picture[0], free)
        if turn is not None:
            turned = self.background.turned(turn, picture)
            left = turned.changed(picture) & self._allowed
            if cv2.countNonZero(left & free) < cv2.countNonZero(changed & free) - 0.5 * count:
                self.background, self._previous = turned, picture
                return left
        self._since_miss_s = 0.0
        return changed

    def _widespread(self, changed: np.ndarray, share: float = 0.06) -> bool:
        """Whether there is change in more places than bodies could be."""
        outside = changed.copy()
        for track in self.tracker.tracks:
            if track.alive:
                outside[track.body.box.grown(4, 4, changed.shape).at] = 0
        tiles = cv2.resize(outside, (_TILES, _TILES), interpolation=cv2.INTER_AREA) > 255 * share
        return tiles.mean() > 0.4 and tiles.any(0).sum() >= _TILES - 1

    def _ride_out(self, picture: np.ndarray, elapsed_s: float) -> None:
        """Wait for the picture to settle, then start again from it."""
        self.upset_s += elapsed_s
        stirred = cv2.compare(distance(picture, self._previous), self.background.limit, cv2.CMP_GT)
        if self.upset_s > _LONGEST_UPSET_S or (self.upset_s > 0.3 and not self._widespread(stirred)):
            self.background = Background(picture)
            self._changed_count, self.upset_s = 0, 1e-3
            if self.mask.any():
                self._guess(self.mask)

    def _look(self, picture: np.ndarray, changed: np.ndarray, elapsed_s: float, due: bool) -> None:
        bodies = self._segment(picture, changed, due)
        subject = self.tracker.subject
        seed = None
        if self._since_guess_s > 0.25 and (due or not subject or subject.age_s < 0.5):
            seed = self._find_shifted(picture, bodies)
        guessed = seed is not None and self._guess(seed)
        if guessed:
            bodies = self._segment(picture, self._changed(picture), False)
        self.tracker.update(bodies, picture, self.mask, self.moved, elapsed_s, vouched=guessed)

    def _find_shifted(self, picture: np.ndarray, bodies: list[Body]) -> np.ndarray | None:
        """The mask of moving bodies that are in the background too, if there are any."""
        moving = [body for body in bodies[:4] if body.area > 12 and body.moves(self.moved)]
        if not moving:
            return None
        mask = self.mask & ~self.background.guessed
        shifted = [body for body in moving if ghostliness(picture, self.background.picture, mask, body.box) > 0.3]
        outlines = [outline for body in shifted for outline in body.outlines]
        return cv2.drawContours(np.zeros_like(mask), outlines, -1, 255, cv2.FILLED) if shifted else None

    def _segment(self, picture: np.ndarray, changed: np.ndarray, due: bool) -> list[Body]:
        """Set the masks of bodies and of motion."""
        box = Box.around(cv2.erode(changed, square(2)))
        if not box.area:
            self.mask = self.moved = self._nothing
            return []
        box = box.grown(3, 3, changed.shape)
        subject = self.tracker.subject
        standing = subject.body.box if subject else box
        floor = standing.bottom - standing.height // 4
        self.mask, self.moved = np.zeros((2, *changed.shape), np.uint8)
        learn_s = self._since_upkeep_s if due else 0
        self.mask[box.at] = self._shadows.bodies(picture, self.background, changed[box.at], box, floor, learn_s)
        step = distance(picture[:, *box.at], self._previous[:, *box.at])
        self.moved[box.at] = cv2.compare(step, 1.3 * self.background.noise, cv2.CMP_GT)
        if self._guessing:
            self._stirred |= self.moved
        return find_bodies(self.mask, box, self.tracker.boxes)

    def _guess(self, seed: np.ndarray) -> bool:
        self._since_guess_s = 0.0
        plain, hidden = uncover(self.background.picture, seed)
        box = Box.around(hidden)
        if box.height < 0.15 * len(seed) or box.width > 2 * box.height:
            return False
        self.background.replace(plain, hidden, guessed=True)
        self._guessing = True
        return True

    def _upkeep(self, picture: np.ndarray, changed: np.ndarray) -> None:
        background, elapsed_s = self.background, self._since_upkeep_s
        self._since_upkeep_s = 0.0
        hidden, undecided = np.zeros((2, *changed.shape), np.uint8)
        for track in [track for track in self.tracker.tracks if not track.lost_s]:
            box = track.body.box
            if track.spent or self._is_ghost(track, picture):
                background.replace(picture, cv2.dilate(track.body.paint(changed.shape), square(5)))
                self.tracker.drop(track)
            elif track.alive:
                near = box.grown(box.height, box.height // 3, changed.shape).at
                darker = cv2.compare(picture[0][near], background.picture[0][near], cv2.CMP_LT)
                hidden[near] |= self.mask[near] | (changed[near] & darker)
            else:
                undecided[box.at] = self.mask[box.at]
        if self._guessing:
            self._correct_guess(picture, hidden, elapsed_s)
        hidden = cv2.dilate(hidden | undecided, square(5))
        background.level(picture, self._previous, hidden | ~self._allowed)
        background.learn(picture, hidden, undecided, elapsed_s)

    def _correct_guess(self, picture: np.ndarray, hidden: np.ndarray, elapsed_s: float) -> None:
        background, subject = self.background, self.tracker.subject
        revealed = background.guessed & ~cv2.dilate(hidden, square(7))
        self._stirred_s += elapsed_s
        if self._stirred_s > 1:
            rest = left_behind(self.mask, self._stirred, subject.body.box) if subject else None
            if rest is not None:
                revealed |= cv2.dilate(rest, square(3))
            self._stirred_s, self._stirred[:] = 0.0, 0
        if revealed.any():
            background.replace(picture, revealed)
        self._guessing = bool(background.guessed.any())

    def _is_ghost(self, track: Track, picture: np.ndarray) -> bool:
        if track.still_s < 0.2:
            return False
        box = track.body.box
        if track is not self.tracker.subject and self.background.guessed[box.at].any():
            return True
        return ghostliness(picture, self.background.picture, self.mask, box) > 0.7
