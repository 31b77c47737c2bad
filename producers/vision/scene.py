"""One camera's room over time: finds the bodies in each picture and keeps the background true.

Most pictures are read only around what had changed in the one before. The whole picture is read a few times a second,
and whenever change reaches the edge of that part.
"""

from collections.abc import Callable
from functools import reduce

import cv2
import numpy as np

from producers.vision.bodies import Body, find_bodies
from producers.vision.box import Box
from producers.vision.focus import Focus
from producers.vision.ghosts import BAKED, GHOST, ghostliness, uncover
from producers.vision.picture import square
from producers.vision.shadows import Shadows
from producers.vision.tracks import Tracker
from producers.vision.upkeep import Survey, Upkeep
from producers.vision.view import View

_WATCH_S = 0.15  # between looks at an empty room
_SURVEY_S = 1.0  # between looks beyond the subject
_UPKEEP_S = 1.0
_CALM_UPKEEP_S = 2.0  # in steady light, with nothing in view but the subject
_STEADY_LIGHT = 0.01  # of the brightness, per second
_HASTY_UPKEEP_S = 0.3  # while the background is new or holds a new guess
_GUESS_S = 0.25  # between guesses
_SETTLING_S = 1.0  # of a new background or a new body
_RECOVERY_S = 2.0
_CORRECTING_S = 8.0


class Scene:
    def __init__(self, picture: np.ndarray, allowed: np.ndarray) -> None:
        self.picture = self._previous = picture
        self.view = View(picture, allowed)
        self.tracker = Tracker()
        self.mask = self.moved = np.zeros_like(allowed)  # all bodies; change since the last picture
        self._whole = Box(0, 0, *allowed.shape[::-1])
        self._focus: Focus | None = None
        self._floor = 0
        self._area_before = 0.0  # of the subject, before the latest upset
        self._shadows = Shadows()
        self._now_s = self._looked_s = self._checked_s = self._kept_s = self._started_s = 0.0
        self._guessed_s = -_GUESS_S
        self._stirring = False  # whether something too small to follow is moving
        self._steady = False
        self._upkeep = Upkeep(allowed.shape)
        self._bodies: list[Body] = []

    @property
    def doubtful(self) -> bool:
        """Whether the view is upset, two bodies have merged, or the subject has not yet come out of an upset whole."""
        subject = self.tracker.subject
        if not subject:
            return bool(self.view.upset_s)
        recovering = self._area_before and self._now_s < self._started_s + _RECOVERY_S
        mangled = recovering and (subject.lost_s or not 0.7 < subject.body.area / self._area_before < 1.4)
        return bool(self.view.upset_s or subject.guest or mangled)

    def update(self, read: Callable[[Box], np.ndarray], elapsed_s: float) -> None:
        """`read` gives a box of the new picture."""
        self._now_s += elapsed_s
        settling = self._now_s < self._started_s + _SETTLING_S
        correcting = (
            self.view.background.guessing and self._now_s < max(self._guessed_s, self._started_s) + _CORRECTING_S
        )
        hasty = settling or correcting or any(track.age_s < _SETTLING_S for track in self.tracker.tracks)
        calm = self._steady and self.tracker.tracks == [self.tracker.subject] and not self.view.background.guessing
        due = self._now_s - self._kept_s >= (_HASTY_UPKEEP_S if hasty else _CALM_UPKEEP_S if calm else _UPKEEP_S)
        if not (due or settling or self.view.upset_s):
            if self._focus and self.tracker.subject:
                if self._now_s - self._checked_s < _SURVEY_S and self._glance(self._focus, read(self._focus.box)):
                    return
            elif not self._stirring and self._now_s - self._looked_s < _WATCH_S:
                return
        self._survey(read(self._whole), due)

    def _glance(self, focus: Focus, part: np.ndarray) -> bool:
        """Look at the focus alone. False if what happens there reaches beyond it."""
        mask, moved = np.zeros((2, *self.mask.shape), np.uint8)
        if not focus.mark(part, mask, moved):
            self.moved = moved
            self._track(self._bodies, vouched=False)
            return True
        bodies = find_bodies(mask, focus.box, self.tracker.boxes)
        if not bodies:
            return False
        box = reduce(Box.joined, (body.box for body in bodies))
        cramped = not focus.box.holds(box.grown(_margin(box) // 2, _margin(box) // 4, mask.shape))
        if cramped and not focus.box.holds(box.grown(1, 1, mask.shape)):
            return False
        self.picture[:, *focus.box.at], self.mask, self.moved = part, mask, moved
        self._track(bodies, vouched=False)
        if cramped:
            self._focus = self._focus_on(box, self.picture)
        return True

    def _survey(self, picture: np.ndarray, due: bool) -> None:
        self._previous, self.picture = self.picture, picture
        boxes = [track.body.box for track in self.tracker.tracks if track.alive]
        remakes = self.view.remakes
        changed = self.view.check(picture, self._previous, self.mask, boxes, self._now_s - self._checked_s)
        self._checked_s = self._now_s
        if changed is None and self.view.start_again(picture, self._previous, boxes) and boxes:
            self._guess(self.mask)
        if self.view.remakes > remakes:
            self._started_s = self._now_s
            self._area_before = self.tracker.subject.usual_area if self.tracker.subject else 0
        if changed is None:
            self._looked_s = self._kept_s = self._now_s
            return
        bodies = self._segment(changed)
        seed, shifted = self._find_baked(bodies)
        guessed = seed is not None and self._guess(seed)
        if guessed:
            changed = self.view.background.changed(picture)
            bodies = self._segment(changed)
        self._track(bodies, vouched=guessed and shifted)
        if due:
            self._keep_up(changed)

    def _segment(self, changed: np.ndarray) -> list[Body]:
        """Focus on all that has changed, and mark it."""
        box = Box.around(cv2.erode(changed, square(2)))
        self._focus, self._stirring = None, False
        self.mask, self.moved = np.zeros((2, *changed.shape), np.uint8)
        if not box.area:
            return []
        box = reduce(Box.joined, self.tracker.boxes, box)  # faint parts of a body may not show in `changed`
        self._focus = self._focus_on(box, self._previous)
        self._focus.mark(self.picture[:, *self._focus.box.at].copy(), self.mask, self.moved)
        bodies = find_bodies(self.mask, self._focus.box, self.tracker.boxes)
        self._stirring = any(body.moves(self.moved) for body in bodies[:2])
        return bodies

    def _focus_on(self, box: Box, previous: np.ndarray) -> Focus:
        standing = self.tracker.subject.body.box if self.tracker.subject else box
        self._floor = standing.bottom - standing.height // 4
        box = box.grown(_margin(standing), _margin(standing) // 2, self.mask.shape)
        return Focus(box, self.view.background, self._shadows, self._floor, previous)

    def _track(self, bodies: list[Body], vouched: bool) -> None:
        self.tracker.update(bodies, self.picture, self.mask, self.moved, self._now_s - self._looked_s, vouched)
        self._bodies, self._looked_s = bodies, self._now_s
        if self.view.background.guessing:
            self._upkeep.stirred |= self.moved

    def _find_baked(self, bodies: list[Body]) -> tuple[np.ndarray | None, bool]:
        """The mask of moving bodies that are in the background too, and whether one has shifted rather than left."""
        moving = [body for body in bodies[:4] if body.area > 12 and body.moves(self.moved)]
        if not moving or self._now_s - self._guessed_s < _GUESS_S:
            return None, False
        background = self.view.background
        shares = [ghostliness(self.picture, background.picture, self.mask, b.box, background.guessed) for b in moving]
        baked = [body.paint(self._whole) for body, share in zip(moving, shares, strict=True) if share > BAKED]
        seed = reduce(np.bitwise_or, baked) & self.mask & ~background.guessed if baked else None
        return seed, any(BAKED < share < GHOST for share in shares)

    def _guess(self, seed: np.ndarray) -> bool:
        """Take the subject whom the seed touches out of the background. False if nothing there could be one."""
        if not seed.any():
            return False
        self._guessed_s = self._now_s
        guess, hidden = uncover(self.view.background.picture, self.picture, seed)
        box = Box.around(hidden)
        if box.height < 0.18 * len(seed) or box.width > 1.6 * box.height or box.bottom < 0.45 * len(seed):
            return False
        self.view.background.replace(guess, hidden, guessed=True)
        return True

    def _keep_up(self, changed: np.ndarray) -> None:
        background, picture = self.view.background, self.picture
        if focus := self._focus:
            at, floor = focus.box.at, self._floor - focus.box.top
            grey = (focus.changed & ~focus.tinted).view(np.uint8)
            self._shadows.learn(picture[0][at], background.picture[0][at], grey, floor, self._now_s - self._kept_s)
        survey = Survey(picture, self._previous, changed, self.mask, self.moved)
        gain = self._upkeep.run(background, self.tracker, survey, self._now_s - self._kept_s)
        self._steady = abs(gain - 1) < _STEADY_LIGHT * (self._now_s - self._kept_s)
        self._kept_s = self._now_s
        boxes = [track.body.box for track in self.tracker.tracks]
        self._focus = self._focus_on(reduce(Box.joined, boxes), picture) if boxes else None


def _margin(body: Box) -> int:
    """How far to look to each side of a body: about what a limb covers between frames."""
    return 4 + body.height // 6
