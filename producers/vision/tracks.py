"""Follows bodies from picture to picture, and decides which are alive and which one is the subject."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from producers.vision.bodies import Body
from producers.vision.box import Box

_MIN_AREA = 1 / 700  # of the picture
_TALL = 0.14  # of the picture's height; anything shorter must travel to count, which a clock never does
_FAR = 0.2  # of the picture's height, over a box's four edges: more than from one digit of a clock to the next
_LOST_S = 1.0
_PERSON_PATIENCE_S = 900.0  # how long a body may keep still before it becomes part of the room
_THING_PATIENCE_S = 8.0
_LIFELESS_PATIENCE_S = 1.5
_LONGEST_MERGE_S = 20.0


@dataclass(slots=True, eq=False)
class Track:
    body: Body
    origin: Box
    usual_area: float
    usual_height: float
    colour: np.ndarray | None = None
    age_s: float = 0.0
    lost_s: float = 0.0
    still_s: float = 0.0
    active_s: float = 0.0
    upright_s: float = 0.0
    guest: "Track | None" = None  # another whose body has merged with this one
    merged_s: float = 0.0
    travelled: bool = False
    alive: bool = False

    @property
    def spent(self) -> bool:
        """Whether it is time to treat it as part of the room."""
        if not self.alive:
            return self.age_s > _LIFELESS_PATIENCE_S
        person = self.upright_s > 0.3 or self.active_s > 6
        return self.still_s > (_PERSON_PATIENCE_S if person else _THING_PATIENCE_S)

    def advance(self, body: Body, moved: np.ndarray, elapsed_s: float) -> None:
        box = body.box
        self.body, self.lost_s = body, 0.0
        moving = self.age_s > 0 and body.moves(moved)
        self.age_s += elapsed_s
        self.still_s = 0.0 if moving else self.still_s + elapsed_s
        self.active_s += elapsed_s * moving
        tall = box.height >= _TALL * len(moved)
        upright = tall and box.height > 1.7 * box.width and 0.25 < body.area / box.area < 0.88
        self.upright_s += elapsed_s * upright
        far = not box.overlap(self.origin) and math.dist(box, self.origin) > _FAR * len(moved)
        self.travelled |= moving and far and self.active_s > 0.2
        self.alive |= upright or self.travelled or (tall and moving and self.active_s > 0.1)
        self.merged_s += elapsed_s
        if self.merged_s > _LONGEST_MERGE_S or (self.merged_s > 2 and body.area < 1.08 * self.usual_area):
            self.guest = None

    def remember(self, elapsed_s: float) -> None:
        rate = min(elapsed_s / min(self.age_s, 0.5), 1)
        self.usual_area += rate * (self.body.area - self.usual_area)
        self.usual_height += rate * (self.body.box.height - self.usual_height)

    def fit(self, body: Body, moved: np.ndarray) -> float:
        """A moving body that parts from something, such as a chair, is the part that goes on moving."""
        stopped = self.still_s < 0.3 and not body.moves(moved)
        return (body.box.likeness(self.body.box) + 0.01) * (0.1 if stopped else 1)

    def displaces(self, subject: "Track") -> bool:
        if subject.lost_s and self.age_s <= subject.lost_s + 0.1:
            return True  # the same body, found again
        if subject.active_s < 0.3:
            return self.active_s > subject.active_s
        taller = self.usual_height > (1.8 if subject.travelled else 1) * subject.usual_height
        return taller and self.upright_s > 0.3 > subject.upright_s  # a person, after a pet or a screen

    def unlikeness(self, body: Body, colour: np.ndarray) -> float:
        size = abs(math.log(body.area / self.usual_area)) + 2 * abs(math.log(body.box.height / self.usual_height))
        return size + (0 if self.colour is None else float(np.abs(colour - self.colour).sum()) / 25)


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.subject: Track | None = None

    @property
    def boxes(self) -> list[Box]:
        """Of the bodies that have been around long enough to be told apart from a new piece of another."""
        return [track.body.box for track in self.tracks if track.age_s > 0.3 and track.alive]

    @property
    def crowded(self) -> bool:
        return (
            sum(
                1 + bool(track.guest)
                for track in self.tracks
                if track.alive and (track.active_s > 0.3 or track is self.subject)
            )
            > 1
        )

    def update(
        self,
        bodies: list[Body],
        picture: np.ndarray,
        mask: np.ndarray,
        moved: np.ndarray,
        elapsed_s: float,
        vouched: bool,
    ) -> None:
        """`vouched` says that the largest body is known to have moved."""
        free = [body for body in bodies if body.area >= _MIN_AREA * mask.size]
        taken: list[Track] = []
        for track in sorted(self.tracks, key=lambda track: (track is not self.subject, not track.alive)):
            near = [body for body in free if _reaches(track, body.box)]
            if not near:
                self._miss(track, taken, elapsed_s)
                continue
            guest = track.guest
            if guest and len(near) > 1 and near[1].area > 0.4 * min(guest.usual_area, track.usual_area):
                misfits = [
                    each.unlikeness(body, _colour(body, picture, mask)) for body in near[:2] for each in (track, guest)
                ]
                parted = near[:2] if misfits[0] + misfits[3] < misfits[1] + misfits[2] else near[1::-1]
                pairs, track.guest = list(zip((track, guest), parted, strict=True)), None
                self.tracks.append(guest)
            else:
                pairs = [(track, max(near, key=lambda body: track.fit(body, moved)) if len(near) > 1 else near[0])]
            for each, body in pairs:
                free.remove(body)
                each.advance(body, moved, elapsed_s)
                taken.append(each)
        for body in free:
            self.tracks.append(Track(body, body.box, body.area, body.box.height))
            self.tracks[-1].advance(body, moved, elapsed_s)
        for track in self.tracks if vouched and bodies else ():
            track.alive |= track.body is bodies[0] and track.body.box.height >= _TALL * len(mask)
        for track in taken:
            if not track.guest:
                track.remember(elapsed_s)
                if len(self.tracks) > 1:
                    track.colour = _colour(track.body, picture, mask)
        self._choose()

    def drop(self, track: Track) -> None:
        self.tracks.remove(track)
        if track is self.subject:
            self.subject = None

    def _miss(self, track: Track, taken: list[Track], elapsed_s: float) -> None:
        track.lost_s += elapsed_s
        host = next((other for other in taken if other.body.box.overlap(track.body.box)), None)
        if host and track.alive and track.active_s > 0.5 and track.usual_area > 0.1 * host.usual_area:
            host.guest, host.merged_s = track, 0.0
        if host or track.lost_s > _LOST_S or not track.alive:
            self.drop(track)

    def _choose(self) -> None:
        rivals = [track for track in self.tracks if track.alive and not track.lost_s]
        if not rivals:
            return
        best, subject = max(rivals, key=lambda track: track.usual_area * (0.3 + min(track.active_s, 1))), self.subject
        if subject is None or best.displaces(subject):
            self.subject = best


def _reaches(track: Track, box: Box) -> bool:
    return max(track.body.box.gaps(box)) < 0.3 * max(track.body.box.height, box.height)


def _colour(body: Body, picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.array([cv2.mean(plane[body.box.at], mask[body.box.at])[0] for plane in picture])
