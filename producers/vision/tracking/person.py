"""One person, followed by optical flow between the network's looks and by their changed pixels when it fails."""

import math

import cv2
import numpy as np

from producers.vision.body import Body
from producers.vision.box import Box
from producers.vision.masks import HALF, above, area, grown, iou, main_group, main_patches, share, touching
from producers.vision.motion.evidence import Evidence
from producers.vision.motion.flow import Flow
from producers.vision.pose.crop import Crop, guess_crop
from producers.vision.pose.estimator import Pose
from producers.vision.tracking.trial import Trial

LEAST_PIXELS = 8

# Shares of the mask that move from one picture to the next.
_TWITCH, _MOVEMENT = 0.004, 0.02
_LONGEST_STEP_S, _RESTING_S = 0.25, 0.5
_CLEAR_OF_OTHERS = 0.15  # body lengths; movement nearer to somebody else may be theirs

# Levels of a soft mask: a changed pixel needs little to be body, and an unchanged one needs much.
_MAYBE, _LIKELY, _CERTAIN = 60, 160, 230
# How far moving, changed pixels may lie from the mask and join it, in body lengths.
_REACH_AFTER_LOOK, _REACH, _REACH_WHEN_UNSURE = 0.06, 0.15, 0.4
_SOLID = 0.4  # of a body's mean contrast: shadows and reflections have less
_CRUMB = 0.04  # of the largest patch
_SWOLLEN, _SHRUNK, _VANISHED = 2.0, 0.6, 0.08  # of the usual area
_APART, _APART_WHEN_UNSURE = 0.8, 1.4  # girths: patches further apart are not one body
_TRAIL_S = 2.5  # after the last believed look; longer than a fall takes
_AREA_RATE = 0.4  # how far each look moves the usual area

# A look is believed if it meets one row: the worse its quality, the better it must fit what motion says.
_BELIEVED = (
    # quality, overlap with the mask, share that strays onto the unchanged room
    (6, 0.2, 0.55),
    (1, 0.35, 0.25),
    (-4, 0.6, 0.12),
)
SURE_QUALITY = 6
_STOLEN = 0.35  # of a look's mask: with more on other people, it has jumped to them


class PersonTrack:
    def __init__(self, pose: Pose, trial: Trial, now_s: float) -> None:
        self.id = 0  # until it is confirmed
        self.mask, self.crop = pose.mask, pose.crop
        self.sure = pose  # its last sure look
        self.colour: np.ndarray | None = None  # of their clothes
        self.joints: np.ndarray | None = pose.joints  # only in the picture of a look
        self.usual_area = float(area(pose.mask))
        self.born_s = self.looked_s = self.seen_s = self.sure_s = self.moved_s = now_s
        self.speed = 0j  # of its centre in the latest picture, in girths a second
        self.looks = 0
        self.failures = 0  # looks in a row that were not believed
        self.change = 0.0  # shares of the mask that have moved since the last look, added up
        self.unseen_motion_s = 0.0  # how long it has moved since the last believed look
        self.vanished = False  # the mask is the last one that it had
        self.lost_s = 0.0
        self.trial = trial
        self.reported = False  # somebody found beside another is followed in silence until they are beyond doubt
        self.distinct = False  # it has been seen clearly and apart from others, so it is no mere part of somebody

    @property
    def box(self) -> Box:
        return Box.around(self.mask)

    @property
    def girth(self) -> float:
        """A length in pixels that does not depend on the posture: about 0.4 of the height."""
        return math.sqrt(self.usual_area)

    def follow(self, seen: Evidence, flow: Flow, others: np.ndarray, now_s: float, elapsed_s: float) -> bool:
        """Move the mask and the crop to a new picture. False if nothing there has moved."""
        self.joints, self.speed, box, pixels = None, 0j, self.box, area(self.mask)
        length = max(box.width, box.height)
        near = box.grown(length // 4 + 4, length // 4 + 4, self.mask.shape)
        moved = area(seen.moved[near.at] & grown(self.mask[near.at], length / 16))
        if moved < max(3, _TWITCH * pixels):
            return False
        if now_s - self.moved_s > _RESTING_S and self._is_passed(seen, others, length):
            return False
        self.change += moved / pixels
        soft, before, after, turn = flow.move(self.mask, near, seen.picture[0], seen.previous[0])
        self.crop = Crop(after + (self.crop.centre - before) * turn, self.crop.up * turn)
        self.speed = (after - before) / self.girth / elapsed_s
        if moved > _MOVEMENT * pixels:
            self.unseen_motion_s += min(now_s - self.moved_s, _LONGEST_STEP_S)
            self.moved_s = now_s
            self.trial.travel += abs(after - before) / length
        in_doubt = not (self.trial.proven and self.reported)
        if in_doubt and not area(grown(others, _CLEAR_OF_OTHERS * length) & self.mask):
            self.trial.add_motion(share(self.mask, seen.moved))
        soft &= seen.allowed & ~(seen.moved & seen.unchanged)  # the room has come back there
        soft &= ~(seen.known & ~seen.changed) | above(soft, _LIKELY)
        swollen = pixels > _SWOLLEN * self.usual_area  # it is taking in something else that moves
        mask = _fused(soft, seen, others, 0 if swollen else _REACH * length)
        unsure = self.failures or area(mask) < _SHRUNK * self.usual_area
        if unsure and not swollen:  # it may come out on the far side of something
            reach = grown(self.mask | mask, _REACH_WHEN_UNSURE * max(length, 1.6 * self.girth))
            mask = main_patches(mask | (seen.changed & seen.recent & reach & ~grown(others, 3)), _CRUMB)
        if self.failures and moved > _MOVEMENT * pixels and now_s - self.seen_s < _TRAIL_S:
            mask = mask & ~_trail(mask, seen)
        mask = main_group(
            mask, (_APART_WHEN_UNSURE if self.failures else _APART) * self.girth, seen.recent | 85
        )  # what moves counts three times
        self.vanished = area(mask) < max(LEAST_PIXELS, _VANISHED * self.usual_area)
        if not self.vanished:
            self.mask = mask
        return True

    def _is_passed(self, seen: Evidence, others: np.ndarray, length: int) -> bool:
        """Whether only somebody else moves there. The flow would carry this mask off with them."""
        theirs = grown(others, _CLEAR_OF_OTHERS * length)
        return bool(area(theirs & self.mask)) and share(self.mask, seen.moved & ~theirs) < _MOVEMENT

    def correct(self, pose: Pose, seen: Evidence, others: np.ndarray, now_s: float) -> None:
        """Take what a look has found, if it can be believed."""
        self.looked_s, self.looks, self.change = now_s, self.looks + 1, 0.0
        overlap, stray = iou(pose.mask, self.mask), share(pose.mask, seen.unchanged & ~grown(self.mask, 2))
        fits = any(pose.quality > q and overlap > least and stray < most for q, least, most in _BELIEVED)
        believed = fits and not self.jumps(pose, others)
        self.trial.add_look(pose.quality if believed else None)
        if not believed:
            self.failures += 1
            return
        self.failures, self.seen_s, self.crop, self.joints = 0, now_s, pose.crop, pose.joints
        self.unseen_motion_s = 0.0
        box = Box.around(pose.mask)
        mask = _fused(
            pose.soft_mask & grown(pose.mask, 4), seen, others, _REACH_AFTER_LOOK * max(box.width, box.height)
        )
        if pose.quality > SURE_QUALITY:
            self.sure_s, self.sure, self.vanished = now_s, pose, False
        if pose.quality <= SURE_QUALITY or area(pose.mask) < _SHRUNK * area(self.mask):  # it may have missed a part
            rest = self.mask & seen.changed & ~mask
            mask = touching(mask | (rest & ~seen.ghosts(rest)), mask)
        if area(mask) >= LEAST_PIXELS:
            self.mask = mask
            self.usual_area += _AREA_RATE * (area(mask) - self.usual_area)

    def take_in(self, mask: np.ndarray) -> None:
        """Another track was on a part of this person."""
        own, self.mask = area(self.mask), self.mask | mask
        self.usual_area = area(self.mask)
        if own < _SHRUNK * self.usual_area:
            self.crop = guess_crop(self.mask, 0)

    def body(self, seen: Evidence) -> Body:
        """With the edge's pixels that are partly body. The mask leaves them out, or it would creep into shadows."""
        mask = self.mask | (grown(self.mask, 1) & seen.faint)
        box = Box.around(mask)
        return Body(box, mask[box.at], self.id, self.joints)

    def jumps(self, pose: Pose, others: np.ndarray) -> bool:
        """Whether a look has found somebody else, or next to nothing."""
        return area(pose.mask) < LEAST_PIXELS or share(pose.mask, others & ~self.mask) > _STOLEN


def _trail(mask: np.ndarray, seen: Evidence) -> np.ndarray:
    """Where the background shows the person, who was there when it was learnt and has moved away."""
    ghosts = seen.ghosts(mask & seen.changed & ~seen.moved)
    return ghosts | (grown(seen.uncovered, 1) & ~seen.known & ~seen.recent)


def _fused(soft: np.ndarray, seen: Evidence, others: np.ndarray, reach: float) -> np.ndarray:
    """A soft mask, sharpened by the background, with the moving limbs that it lacks."""
    likely = above(soft, HALF)
    solid = seen.changed & above(seen.contrast, _SOLID * cv2.mean(seen.contrast, likely & seen.known)[0])
    core = (likely & ~seen.unchanged) | above(soft, _CERTAIN) | (above(soft, _MAYBE) & solid)
    limbs = solid & seen.recent & grown(core, reach) & ~grown(others, 2)
    return main_patches(cv2.medianBlur(touching(core | limbs, core), 3), _CRUMB)
