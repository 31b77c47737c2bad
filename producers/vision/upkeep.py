"""Teaches the background from what a picture shows of the room, and clears it of ghosts and wrong guesses."""

from collections import deque
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from producers.vision.background import Background
from producers.vision.bodies import Body
from producers.vision.box import Box
from producers.vision.ghosts import GHOST, ghostliness, left_behind
from producers.vision.picture import square
from producers.vision.tracks import Track, Tracker

_ROUNDS_OF_MOTION = 3


class Survey(NamedTuple):
    """A whole picture, the one before, and masks of it."""

    picture: np.ndarray
    previous: np.ndarray
    changed: np.ndarray
    bodies: np.ndarray
    moved: np.ndarray


class Upkeep:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.stirred = np.zeros(shape, np.uint8)  # add to this all motion while the background holds a guess
        self._stirred_before: deque[np.ndarray] = deque(maxlen=_ROUNDS_OF_MOTION)

    def run(self, background: Background, tracker: Tracker, survey: Survey, elapsed_s: float) -> float:
        """Learn the room wherever no body, and no body's shadow, hides it. Gives the gain in its light."""
        picture, shape = survey.picture, survey.bodies.shape
        hidden, undecided = np.zeros((2, *shape), np.uint8)
        for track in list(tracker.tracks):
            box = track.body.box
            if track.lost_s:
                hidden[box.at] = 255
            elif track.spent or _is_ghost(track, track is tracker.subject, background, survey):
                background.replace(picture, cv2.dilate(track.body.paint(Box(0, 0, *shape[::-1])), square(5)))
                tracker.drop(track)
            elif track.alive:
                _absorb_ghost_parts(track.body, background, survey)
                near = box.grown(box.height, box.height // 3, shape).at
                darker = cv2.compare(picture[0][near], background.picture[0][near], cv2.CMP_LT)
                hidden[near] |= survey.bodies[near] | (survey.changed[near] & darker)
            else:
                undecided[box.at] = survey.bodies[box.at]
        if background.guessing:
            revealed = background.guessed & ~cv2.dilate(hidden, square(7)) | self._left_behind(tracker.subject, survey)
            if revealed.any():
                background.replace(picture, revealed)
        else:
            self._stirred_before.clear()
        if tracker.tracks:
            hidden = cv2.dilate(hidden | undecided, square(5))
        gain = background.level(picture, survey.previous, hidden)
        background.learn(picture, hidden, undecided, elapsed_s)
        return gain

    def _left_behind(self, subject: Track | None, survey: Survey) -> np.ndarray:
        latest, self.stirred = self.stirred, np.zeros_like(self.stirred)
        self._stirred_before.append(latest)
        found = np.zeros_like(latest)
        if subject and len(self._stirred_before) == _ROUNDS_OF_MOTION:
            # A moment's motion can miss a planted leg, so it only corrects a guess that is mostly wrong.
            for stirred, least in (latest, 0.5), (reduce(np.bitwise_or, self._stirred_before), 0):
                rest = left_behind(survey.bodies, stirred, subject.body.box)
                if cv2.countNonZero(rest) > least * subject.body.area:
                    found |= cv2.dilate(rest, square(3))
        return found


def _is_ghost(track: Track, is_subject: bool, background: Background, survey: Survey) -> bool:
    """Whether it is the place of something that has left, or furniture that a guess took for the subject."""
    if track.still_s < 0.15:
        return False
    if not is_subject and background.guessed[track.body.box.at].any():
        return True
    return ghostliness(survey.picture, background.picture, survey.bodies, track.body.box) > GHOST


def _absorb_ghost_parts(body: Body, background: Background, survey: Survey) -> None:
    """Drop loose pieces that are ghosts, or still things beside the body that a guess took for part of it."""
    for outline in body.outlines[1:6]:
        part, box = cv2.drawContours(np.zeros_like(survey.bodies), [outline], 0, 255, cv2.FILLED), Box.around(outline)
        middle = body.outlines[0][:, 0, 0].mean()
        beside = max(box.left - middle, middle - box.right) > body.box.height / 8
        furniture = beside and background.guessed[box.at].any() and not survey.moved[box.at].any()
        if furniture or ghostliness(survey.picture, background.picture, part, box) > GHOST:
            background.replace(survey.picture, cv2.dilate(part, square(3)))
