"""Chooses where the networks look for people who are not followed yet."""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from producers.vision.box import Box
from producers.vision.masks import area, grown
from producers.vision.motion.blobs import find_blobs
from producers.vision.motion.evidence import Evidence
from producers.vision.picture import square
from producers.vision.pose.crop import Crop, guess_crop, middle, surroundings
from producers.vision.pose.estimator import Detection, Estimator
from producers.vision.tracking.person import PersonTrack

# Areas are shares of the picture. Failures are counted for each pixel, so a tree soon gets few looks.
_LEAST_MOVING, _LEAST_RESTING = 1 / 1500, 1 / 300
_MAX_BLOBS = 5
_NEW_FAILURES = 6  # with fewer, a moving change is urgent, and a resting one is still tried
_ROOM_FAILURES = 12  # with as many, a change may be learnt as the room
_RESTING_RATE = 1.0  # failures a second, for a resting change that is no longer tried
_FIRST_WAIT_S, _WAIT_GROWTH, _LONGEST_WAIT_S = 0.05, 1.3, 2.0
_FORGET_S = 60.0
_GROWN, _RENEWED_FAILURES = 1.3, 4
_DOUBT_WEIGHT, _DOUBT_FAILURES = 2, 3  # the more often a place is tried, the more luck it has, so the more it needs
_SMALL = 0.25  # of the picture's height: the detector goes first for a smaller blob, which may be just a limb
_NEAR_RADII = 1.3  # between a detection and the blob that it was sought for
_LESSER, _BESIDE = 0.3, 1.5  # of a followed person's area; and in their girths
_SLIM, _FAR_HEIGHT, _FILLED = 1.8, 0.2, 0.35  # somebody who stands further off: widths, picture heights, of their box
_CHEST = 0.3  # radii above the hips

# A scan asks the detector about the whole picture, for somebody who does not move.
_CLEAR_DETECTION, _CLOSE_RADII = 2.0, 1.3
_TILE = 0.6  # of the picture's sides
_SCAN_STEP_S, _RESCAN_S = 3.5, 30.0  # between its crops while somebody is followed; between later whole pictures


class Place(NamedTuple):
    """Where to try the landmark network."""

    crop: Crop
    detection: float | None = None  # the detector's score
    blob: np.ndarray | None = None  # the mask that it was chosen for


class Search:
    def __init__(self, whole: Box) -> None:
        self._whole = whole
        self._failures, self._due_s = np.zeros((whole.height, whole.width), np.float32), np.zeros(whole[:1:-1])
        self._largest = np.zeros_like(self._failures)  # the area of the largest change lately
        self._blob: np.ndarray | None = None
        self._scan: deque[Crop] = deque()
        self._detections: deque[Detection] = deque()
        self._scanned_s = -math.inf
        self._rescans = 0
        self._furniture = np.zeros(self._failures.shape, np.uint8)  # looked like somebody, and was not
        self.untried = np.zeros(self._failures.shape, np.uint8)  # changes that may still prove to be people
        self.urgent = False  # something new is moving
        self.restart_scan()

    def restart_scan(self) -> None:
        whole, (_, _, width, height) = Crop.covering(self._whole), self._whole
        across, down = round(_TILE * width), round(_TILE * height)
        corners = [(left, top) for top in (height - down, 0) for left in (0, width - across)]
        tiles = [Crop.covering(Box(left, top, left + across, top + down)) for left, top in corners]
        self._scan = deque([whole, *(whole._replace(up=whole.up * turn) for turn in (1j, -1j)), *tiles])

    @property
    def scanning(self) -> bool:
        return bool(self._scan or self._detections)

    @property
    def has_work(self) -> bool:
        return self._blob is not None or bool(self._detections)

    def update(
        self, seen: Evidence, explained: np.ndarray, people: list[PersonTrack], now_s: float, elapsed_s: float
    ) -> None:
        """Choose the most promising change that is not explained by the people who are followed."""
        self._furniture &= ~seen.moved
        self._failures *= math.exp(-elapsed_s / _FORGET_S)
        self._largest *= math.exp(-elapsed_s / _FORGET_S)
        self._blob, self.untried, self.urgent = None, np.zeros_like(explained), False
        changes, best = (seen.changed | seen.moved | (seen.recent & seen.faint)) & ~explained, 0.0
        if area(changes) < _LEAST_MOVING * changes.size / 2:
            return
        for blob in find_blobs(cv2.morphologyEx(changes, cv2.MORPH_CLOSE, square(5)), self._whole, [])[:_MAX_BLOBS]:
            if blob.area < _LEAST_MOVING * changes.size:
                continue
            at, own = blob.box.at, blob.paint(blob.box)
            solid = area(own & seen.changed[at])
            if solid > _GROWN * cv2.mean(self._largest[at], own)[0] + _LEAST_MOVING * changes.size:
                self._renew(blob.box, solid)
            failures, moving = cv2.mean(self._failures[at], own)[0], bool(area(own & seen.recent[at]))
            if failures < _ROOM_FAILURES and (moving or blob.area > _LEAST_RESTING * changes.size):
                self.untried[at] |= own
            if any(_is_by_product(blob.box, solid, person) for person in people):
                continue
            self.urgent |= moving and failures < _NEW_FAILURES
            worth_it = moving or (blob.area > _LEAST_RESTING * changes.size and failures < _NEW_FAILURES)
            if not worth_it and failures < 2 * _ROOM_FAILURES:
                self._failures[at] += (own > 0) * np.float32(_RESTING_RATE * elapsed_s)
            if worth_it and blob.area / (1 + failures) > best and cv2.mean(self._due_s[at], own)[0] <= now_s:
                self._blob, best = blob.paint(self._whole), blob.area / (1 + failures)

    def next_place(self, estimator: Estimator, people: np.ndarray, may_scan: bool, now_s: float) -> Place | None:
        """It may run the detector."""
        if not self._detections and self._blob is not None:
            return self._try_blob(self._blob, estimator, people, now_s)
        if not self._detections and may_scan and self.scan_is_due(bool(area(people)), now_s):
            self._scanned_s, self._rescans = now_s, self._rescans + 1
            crop = (
                self._scan.popleft()
                if self._scan
                else Crop.covering(self._whole)._replace(mirrored=self._rescans % 2 > 0)
            )
            self._detections.extend(_outside(estimator.detect(crop, people), people | self._furniture))
        if self._detections:
            return _checked(self._detections.popleft(), estimator, people)
        return None

    def scan_is_due(self, occupied: bool, now_s: float) -> bool:
        return now_s - self._scanned_s >= (_SCAN_STEP_S * occupied if self._scan else _RESCAN_S)

    def doubt(self, mask: np.ndarray) -> float:
        return _DOUBT_WEIGHT * math.log1p(cv2.mean(self._failures, mask)[0] / _DOUBT_FAILURES)

    def fail(self, mask: np.ndarray, now_s: float) -> None:
        """Nobody was found there."""
        place = grown(mask, 3) > 0
        self._failures[place] += 1
        waits = np.minimum(self._failures[place] * math.log(_WAIT_GROWTH), math.log(_LONGEST_WAIT_S / _FIRST_WAIT_S))
        self._due_s[place] = now_s + _FIRST_WAIT_S * np.exp(waits.astype(float))

    def reject(self, mask: np.ndarray) -> None:
        """Scans pass over this place until something moves there."""
        self._furniture |= mask

    def _renew(self, box: Box, solid: int) -> None:
        """More has changed here than before, as when somebody comes further into view. Earlier failures say little."""
        self._largest[box.at], self._due_s[box.at] = solid, 0
        np.minimum(self._failures[box.at], _RENEWED_FAILURES, out=self._failures[box.at])

    def _try_blob(self, blob: np.ndarray, estimator: Estimator, people: np.ndarray, now_s: float) -> Place | None:
        """The detector and a guessed crop take turns."""
        box, (attempt, odd) = Box.around(blob), divmod(round(cv2.mean(self._failures, blob)[0]), 2)
        if bool(odd) == (max(box.width, box.height) < _SMALL * len(blob)):
            return Place(guess_crop(blob, attempt), blob=blob)
        if found := detect_near(estimator, blob, attempt, people):
            return Place(found.crop, found.score, blob)
        self.fail(blob, now_s)
        return None


def _is_by_product(box: Box, solid: int, person: PersonTrack) -> bool:
    """Whether a change of so many pixels is more likely a limb, a shadow or a pushed chair than somebody else."""
    if box.height > max(_SLIM * box.width, _FAR_HEIGHT * len(person.mask)) and solid > _FILLED * box.area:
        return False
    return solid < _LESSER * person.usual_area and max(person.box.gaps(box)) < _BESIDE * person.girth


def _checked(first: Detection, estimator: Estimator, people: np.ndarray) -> Place | None:
    """A weak detection is sought again from close by, upright and mirrored. Furniture is seldom found twice."""
    if first.score > _CLEAR_DETECTION:
        return Place(first.crop, first.score)
    again = estimator.detect(Crop(first.crop.centre, first.crop.up * _CLOSE_RADII, mirrored=True), people)
    near = (each for each in again if abs(each.crop.centre - first.crop.centre) < abs(first.crop.up))
    return next((Place(each.crop, (first.score + each.score) / 2) for each in near), None)


def _outside(detections: list[Detection], mask: np.ndarray) -> list[Detection]:
    mask, (rows, columns) = grown(mask, 2), mask.shape

    def is_new(crop: Crop) -> bool:
        chest = crop.centre + _CHEST * crop.up
        return not mask[int(min(max(chest.imag, 0), rows - 1)), int(min(max(chest.real, 0), columns - 1))]

    return [each for each in detections if is_new(each.crop)]


def detect_near(estimator: Estimator, mask: np.ndarray, attempt: int, people: np.ndarray) -> Detection | None:
    centre, found = middle(Box.around(mask)), _outside(estimator.detect(surroundings(mask, attempt), people), people)
    return next((each for each in found if abs(each.crop.centre - centre) < _NEAR_RADII * abs(each.crop.up)), None)
