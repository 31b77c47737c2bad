"""The people in one view: who they are, when they have gone, and which one is the subject."""

from collections.abc import Iterator

import cv2
import numpy as np

from producers.vision.box import Box
from producers.vision.masks import area, grown, iou, ring, share, union
from producers.vision.motion.evidence import Evidence
from producers.vision.pose.estimator import Pose
from producers.vision.tracking.clothes import colour_of, difference
from producers.vision.tracking.person import SURE_QUALITY, PersonTrack

_HOLD_S, _EDGE_HOLD_S = 1.0, 0.2  # how long somebody who is lost is still reported: in the room, and at its edge
_EDGE_PIXELS = 2
_REMEMBER_S = 6.0  # somebody who turns up again within this time, near the same place, keeps their id
_RETURN_GIRTHS, _RETURN_SPEED = 0.3, 0.1  # how near: at once, and picture heights more within a second
_UNSEEN_S = 0.7  # after so long without a believed look, a track may be on something else

_KNOWN = 0.5  # of a mask: where less of the room is known, it cannot show that somebody has left
_VACATED, _SURE_S = 0.2, 0.3  # share of a mask that differs from the room; and how long a sure look outweighs that
_ABOVE_NOISE, _VACATED_FAILURES = 1.4, 3  # with more contrast than so many times the noise, looks decide
_MAX_UNSEEN_MOTION_S = 20.0  # what moves for so long and never looks like a person is a curtain or a screen
_REMNANT = 0.12  # of the usual area
_BLIND_FAILURES, _BLIND_S = 6, 2.0
_DOUBLE = 0.6  # of a mask, lying in another's
_SMALLER, _SAME_PLACE = 0.5, 0.5  # of the usual area; and the overlap with where somebody was hidden
_OTHER_CLOTHES, _CROSSED_GIRTHS = 0.5, 2.0  # the least difference in colour; and how near the other was last seen
_COLOUR_RATE = 0.25  # for each look; it follows the light
_YOUNG_S = 10.0
_PART_S, _PART_PIXELS = 3.0, 2  # a track this new may be a mere leg; what is this near across may be the rest
_LIMB = 0.2  # of the area of the rest
_HIDDEN_PART = 1.5  # a table may hide so many times the height that shows above it
_SETTLED_S = 1.0  # a subject who is newer than this gives way to a larger one


class People:
    def __init__(self, allowed: np.ndarray, ids: Iterator[int]) -> None:
        self._allowed, self._ids = allowed, ids
        self.tracks: list[PersonTrack] = []  # the subject first
        self._gone: list[PersonTrack] = []
        self._subject_since_s = 0.0

    @property
    def visible(self) -> list[PersonTrack]:
        return [track for track in self.tracks if not track.lost_s]

    def mask(self) -> np.ndarray:
        return union((track.mask for track in self.visible), self._allowed)

    def others(self, track: PersonTrack) -> np.ndarray:
        """The mask of those who are known to be somebody else."""
        return union((each.mask for each in self.visible if each is not track and each.distinct), self._allowed)

    def missing_near(self, box: Box, now_s: float) -> PersonTrack | None:
        """Somebody who was lost lately and may be in this box now."""
        unseen = [t for t in self.tracks if t.lost_s or (t.failures > 1 and now_s - t.seen_s > _UNSEEN_S)]
        for track in unseen + self._gone[::-1]:
            reach = _RETURN_GIRTHS * track.girth + _RETURN_SPEED * len(self._allowed) * min(1, now_s - track.seen_s)
            if max(track.box.gaps(box)) < reach:
                return track
        return None

    def part_of(self, whole: PersonTrack, now_s: float) -> PersonTrack | None:
        """A new track that may be on the same person, as when a leg comes into view first."""
        for track in self.visible:
            across, down = track.box.gaps(whole.box)
            near = across < _PART_PIXELS and down < _HIDDEN_PART * max(whole.box.height, track.box.height)
            if (
                near
                and (not track.distinct or track.usual_area < _LIMB * whole.usual_area)
                and now_s - track.born_s < _PART_S
            ):
                return track
        return None

    def add(self, track: PersonTrack, same_as: PersonTrack | None, now_s: float) -> None:
        track.failures, track.seen_s, track.sure_s = 0, now_s, now_s
        track.id = same_as.id if same_as else next(self._ids)
        alone = not any(each.reported for each in self.visible if each is not same_as)
        track.reported = alone or track.trial.beyond_doubt or bool(same_as and same_as.reported)
        if same_as:
            track.trial.travel += same_as.trial.travel
            track.colour = same_as.colour
        for other in self.tracks:
            if now_s - other.born_s < _YOUNG_S:
                other.trial.motion_credit = 0  # it may have been this person who moved there
        if same_as in self.tracks:
            self.tracks[self.tracks.index(same_as)] = track
            return
        if same_as:
            self._gone.remove(same_as)
        if not self.tracks:
            self._subject_since_s = now_s
        self.tracks.append(track)

    def hidden_by(self, track: PersonTrack) -> PersonTrack | None:
        """Somebody smaller who was lost where this track now is. If its own person has gone, it may be on them."""
        smaller = (each for each in self._gone if area(each.sure.mask) < _SMALLER * track.usual_area)
        return next((each for each in smaller if share(each.sure.mask, track.mask) > _DOUBLE), None)

    def hand_over(self, track: PersonTrack, hidden: PersonTrack, pose: Pose) -> None:
        """The track becomes theirs if the look has found them."""
        if pose.quality > SURE_QUALITY and iou(pose.mask, hidden.sure.mask) > _SAME_PLACE:
            self._gone.remove(hidden)
            track.id, track.colour, track.mask, track.usual_area = hidden.id, hidden.colour, pose.mask, area(pose.mask)

    def identify(self, track: PersonTrack, pose: Pose, picture: np.ndarray) -> None:
        """After a believed look. If it shows the clothes of somebody close by, the two tracks have changed places."""
        colour, box = colour_of(pose.mask, picture), Box.around(pose.mask)
        if track.reported and track.colour is not None and (own := difference(colour, track.colour)) > _OTHER_CLOTHES:
            for other in self.tracks + self._gone:
                near = max(Box.around(other.sure.mask).gaps(box)) < _CROSSED_GIRTHS * track.girth
                if near and other.reported and other.colour is not None and difference(colour, other.colour) < own / 2:
                    track.id, track.colour, other.id, other.colour = other.id, other.colour, track.id, track.colour
                    break
        if not area(grown(pose.mask, 1) & self.others(track)):
            track.colour = colour if track.colour is None else track.colour + _COLOUR_RATE * (colour - track.colour)

    def update(self, seen: Evidence, now_s: float, elapsed_s: float) -> list[PersonTrack]:
        """After a picture's looks: let go of those who have left, and choose the subject. Gives the mistaken tracks."""
        mistakes = [track for track in self.tracks if track.trial.failed]
        self.tracks = [track for track in self.tracks if track not in mistakes]
        for track in list(self.tracks):
            if track.sure_s == now_s and track.looks and not track.distinct:
                near = grown(track.mask, 1)
                track.distinct = not any(area(near & other.mask) for other in self.visible if other is not track)
            double = self._is_double(track)
            track.lost_s = track.lost_s + elapsed_s if double or _is_lost(track, seen, now_s) else 0
            if track.lost_s and track.lost_s > (
                _EDGE_HOLD_S if (double and not track.distinct) or self._is_at_edge(track) else _HOLD_S
            ):
                self.tracks.remove(track)
                self._gone.append(track)
        for track in self.tracks:
            track.reported |= track.trial.beyond_doubt or (track.trial.proven and len(self.tracks) == 1)
        self._gone = [track for track in self._gone if now_s - track.looked_s < _REMEMBER_S]
        if len(self.tracks) > 1:
            subject, best = (
                self.tracks[0],
                max(self.tracks, key=lambda track: (track.trial.travelled, track.usual_area)),
            )
            if best.trial.travelled > subject.trial.travelled or now_s - self._subject_since_s < _SETTLED_S:
                self.tracks.sort(key=lambda track: track is not best)
        return mistakes

    def _is_double(self, track: PersonTrack) -> bool:
        """Whether it is on somebody whom another track follows better."""
        rivals = (other for other in self.visible if _rank(other) > _rank(track))
        return any(share(track.mask, other.mask) > _DOUBLE for other in rivals)

    def _is_at_edge(self, track: PersonTrack) -> bool:
        box, (rows, columns) = track.box, self._allowed.shape
        return min(box.left, columns - box.right, rows - box.bottom) < _EDGE_PIXELS


def _rank(track: PersonTrack) -> tuple[bool, bool, float]:
    return not track.failures, track.distinct, track.usual_area


def _is_lost(track: PersonTrack, seen: Evidence, now_s: float) -> bool:
    """Keeping still is never a reason, and nor is a network that cannot make out somebody on the floor."""
    if track.vanished or (track.failures and area(track.mask) < _REMNANT * track.usual_area):
        return True
    if track.unseen_motion_s > _MAX_UNSEEN_MOTION_S:
        return True
    if share(track.mask, seen.known) > _KNOWN:
        return now_s - track.sure_s > _SURE_S and _is_vacated(track, seen)
    return track.failures >= _BLIND_FAILURES and now_s - track.seen_s > _BLIND_S and track.moved_s > track.seen_s


def _is_vacated(track: PersonTrack, seen: Evidence) -> bool:
    """Whether the room shows where they were. In dim light a body may differ from it by little more than noise."""
    own = track.mask & seen.known
    if share(own, seen.faint) >= _VACATED:
        return False
    inside, around = (cv2.mean(seen.contrast, mask)[0] for mask in (own, ring(track.mask, 3) & seen.unchanged))
    return track.failures >= _VACATED_FAILURES or inside < _ABOVE_NOISE * around + 1
