"""Something that may be a person. Looks add up evidence until it is confirmed or given up."""

import math

import numpy as np

from producers.vision.masks import area, grown, iou, ring, share
from producers.vision.motion.evidence import Evidence
from producers.vision.pose.estimator import Pose
from producers.vision.tracking.person import PersonTrack
from producers.vision.tracking.trial import Trial

# Evidence is in the units of a look's quality.
LEAST_QUALITY = -4
_BEST_QUALITY = 12  # a look counts for no more than this
_NEEDED, _RETURN_DISCOUNT = 8, 4  # less is needed where somebody was lost a moment ago
_SECOND_PERSON = 5  # more is needed beside somebody, whose shadow and wake make furniture seem to move
# Support alone is never enough: one look must reach a quality, which rises with the share of the rest that moves.
_RESTLESS_SHARES, _RECOGNISED_QUALITIES = (0.03, 0.2), (2, 8)
_CLEAR = 11  # one look that is worth this much needs no second opinion
_HOPELESS, _FAILURE = -2, -3
_MAX_LOOKS, _MAX_FAILURES, _MAX_AGE_S = 5, 1, 1.5
_SAME_BODY = 0.5  # of the smaller mask
_STEADY_IOU, _UNSTEADY = 0.5, -3  # masks of furniture differ from look to look

# Support is the share of a mask that has changed, less the same share around it. It adds this to a look's quality.
_SUPPORTS, _SUPPORT_BONUSES = (0, 0.03, 0.12, 0.35, 0.6), (-11, -5, -2, 1, 5)
_LONE_SUPPORT_BONUSES = (-11, -5, 0, 3, 5)  # with nobody else in view, it is nobody's shadow
_SUPPORTED, _WELL_SUPPORTED = 0.03, 0.35
_DETECTED = 2  # added if the detector found it as well
_DETECTION_WEIGHT, _DETECTION_SCORES = 3, (-1.5, 2.5)
_LASTING_SHARE = 0.5  # of that, for the looks after it is confirmed: the detector saw it only once
_STILL = -8  # with no support, a detection's weighted score is added to this instead


class Candidate:
    def __init__(self, pose: Pose, detection: float | None, doubt: float, now_s: float) -> None:
        """`detection` is the detector's score, if it found this. `doubt` is the further evidence that it needs."""
        self._vouched = _DETECTION_WEIGHT * float(np.clip(detection or 0, *_DETECTION_SCORES))
        self.track = PersonTrack(pose, Trial(self._vouched * _LASTING_SHARE), now_s)
        self.detection, self._doubt = detection, doubt
        self._evidence = self._latest = 0.0
        self.looks = 0
        self.supported = self._recognised = False

    @property
    def is_promising(self) -> bool:
        return self._latest > 0

    def weigh(self, pose: Pose, seen: Evidence, others: np.ndarray, now_s: float) -> None:
        track = self.track
        track.looked_s = now_s
        same = max(share(pose.mask, track.mask), share(track.mask, pose.mask)) > _SAME_BODY
        if not same or pose.quality <= LEAST_QUALITY or track.jumps(pose, others):
            track.failures, self._latest = track.failures + 1, _FAILURE
            self._evidence += _FAILURE
            return
        found = support(pose.mask, seen, others)
        bonus = float(np.interp(found, _SUPPORTS, _SUPPORT_BONUSES if area(others) else _LONE_SUPPORT_BONUSES))
        if self.detection is not None:
            bonus = max(bonus + _DETECTED + max(self._vouched, 0) * (found > _SUPPORTED), _STILL + self._vouched)
        if found < _WELL_SUPPORTED and iou(pose.mask, track.mask) < _STEADY_IOU:
            bonus += _UNSTEADY
        self._latest, self.supported = min(pose.quality, _BEST_QUALITY) + bonus, found > _SUPPORTED
        # The first crop was only a guess, so it cannot end the matter.
        self._evidence = self._evidence + self._latest if self.looks else max(self._latest, _HOPELESS + 1)
        self.looks += 1
        restless = share(~grown(pose.mask | others, math.sqrt(area(pose.mask))), seen.recent)
        least = float(np.interp(restless, _RESTLESS_SHARES, _RECOGNISED_QUALITIES))
        self._recognised |= pose.quality > least + self._doubt / 2
        track.trial.recognise(pose.quality)
        track.sure = pose
        track.mask, track.crop, track.joints, track.usual_area = pose.mask, pose.crop, pose.joints, area(pose.mask)

    def is_confirmed(self, returning: bool, alone: bool) -> bool:
        needed = _NEEDED + self._doubt
        needed += -_RETURN_DISCOUNT if returning and self.supported else 0 if alone else _SECOND_PERSON
        return self._evidence >= needed and self._recognised and (self.looks > 1 or self._latest >= _CLEAR)

    def is_hopeless(self, now_s: float) -> bool:
        spent = self.looks > _MAX_LOOKS or self.track.failures > _MAX_FAILURES or now_s - self.track.born_s > _MAX_AGE_S
        return spent or self._evidence < _HOPELESS or self.track.vanished


def support(mask: np.ndarray, seen: Evidence, others: np.ndarray) -> float:
    """How much more has changed inside the mask than around it, leaving out other people and ghosts."""
    free, around = ~grown(others, 3), ring(mask, math.sqrt(area(mask)) / 4)
    signs = (seen.changed | (seen.recent & ~seen.unchanged)) & free
    signs &= ~seen.ghosts(signs & (around | (mask & ~seen.moved)))
    found = share(mask, signs) - share(around & free, signs)
    if found > _WELL_SUPPORTED:
        return found
    # Less than that must be movement: what stands in changed light or beside a ghost has as much.
    return min(max(found, share(mask, seen.moved & free) - share(around, seen.moved)), share(mask, seen.recent & free))
