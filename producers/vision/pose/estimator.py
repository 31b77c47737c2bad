"""Asks the networks about crops of one frame."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from producers.vision.masks import HALF, above, area, main_patches
from producers.vision.picture import BLACK, Frame, to_bgr
from producers.vision.pose.crop import SIDE_IN_RADII, Crop
from producers.vision.pose.landmarks import read_landmarks, sigmoid
from producers.vision.pose.networks import DETECTOR_SIDE, LANDMARK_SIDE, QUICK_SIDE, detector_network, landmark_networks

# The landmark network's score alone is often high for furniture, but the mask that it draws there is vague.
_SCORE_LOGITS = (-10, 8)
_SURE_LOGIT = 3  # a mask's sharpness is its area above this, over its area above the negative of this
_EVEN_SHARPNESS, _SHARPNESS_WEIGHT = 0.55, 25  # people have about 0.75, and furniture 0.3
_QUICK_SHARPNESS = 0.08  # a quick look draws everything sharper by this much
_LOOSE_PATCH = 0.15  # of a mask's largest patch: smaller ones are errors

_LEAST_DETECTION = -0.6  # logit; low, since the landmark network checks each one
_CLOSE_RADIUS, _CLOSE_DETECTION = 0.8, 1.0  # in picture heights; a face so near scores more, and a window less
_BEST_ANCHORS, _MAX_DETECTIONS = 20, 3
_SAME_PERSON = 0.5  # radii between two detections
_ANCHORS = np.concatenate(
    [
        np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells * DETECTOR_SIDE, each, axis=0)
        for cells, each in ((28, 2), (14, 2), (7, 6))
    ]
)

# A dim crop is brightened, and then smoothed and sharpened. Levels are of Y, above the crop's darkest.
_RANKS = (0.01, 0.5, 0.98)  # of its darkest, median and brightest levels
_WHITE, _GOOD_MEDIAN, _GOOD_HIGHLIGHT = 219, 70, 200
_MAX_GAIN, _LEAST_GAMMA = 12, 0.6  # beyond these there is only more noise
_NOISY_GAIN = 1.3
_DENOISING, _SHARPENING_PIXELS = (5, 40, 2), 1.2  # the bilateral filter's width, levels and pixels


class Pose(NamedTuple):
    quality: float  # about 12 for a clear person, under -10 for nothing, and seldom over 5 for furniture
    soft_mask: np.ndarray  # of the whole working picture, 0 to 255
    mask: np.ndarray
    crop: Crop  # the best one for this body
    joints: np.ndarray  # as `Person.joints`


class Detection(NamedTuple):
    score: float  # a logit: over 2 for most people, and seldom over 1 for furniture
    crop: Crop


class Estimator:
    """Each question has a mask of other people. They are painted over with the room, so that they do not mislead."""

    def __init__(self, frame: Frame, room: np.ndarray, allowed: np.ndarray, on_run: Callable[[], None]) -> None:
        self._frame, self._room, self._allowed, self._on_run = frame, room, allowed, on_run

    def pose(self, crop: Crop, others: np.ndarray, quick: bool = False) -> Pose:
        """A quick look is as good for a person in plain view, but more easily takes furniture for one."""
        side = QUICK_SIDE if quick else LANDMARK_SIDE
        points, scores, logits, heat = landmark_networks[side](
            self._cut(crop, side, others, cv2.BORDER_REPLICATE) * np.float32(1 / 255)
        )
        found, score, rows = read_landmarks(points, heat, quick), scores.item(), len(self._allowed)
        logits = logits[..., 0]
        sharpness = np.count_nonzero(logits > _SURE_LOGIT) / (np.count_nonzero(logits > -_SURE_LOGIT) + 1)
        score_logit = np.clip(math.log((score + 1e-9) / (1 - score + 1e-9)), *_SCORE_LOGITS)
        soft = (255 * sigmoid(logits)).astype(np.uint8)
        soft = cv2.warpAffine(soft, crop.to_picture(len(soft)), self._allowed.shape[::-1]) & self._allowed
        places = crop.points(found.joints[:, :2], LANDMARK_SIDE)
        depths = found.joints[:, 2] * abs(crop.up) * SIDE_IN_RADII / LANDMARK_SIDE
        joints = np.c_[(places.real + 0.5) / rows, (places.imag + 0.5) / rows, depths / rows, found.joints[:, 3]]
        hips, reach = map(complex, crop.points(np.array([found.hips, found.reach]), LANDMARK_SIDE))
        return Pose(
            quality=float(score_logit + _SHARPNESS_WEIGHT * (sharpness - _EVEN_SHARPNESS - quick * _QUICK_SHARPNESS)),
            soft_mask=soft,
            mask=main_patches(above(soft, HALF), _LOOSE_PATCH),
            crop=Crop(hips, reach - hips),
            joints=joints.astype(np.float32),
        )

    def detect(self, crop: Crop, others: np.ndarray) -> list[Detection]:
        """The best first."""
        offsets, scores = detector_network(
            self._cut(crop, DETECTOR_SIDE, others, cv2.BORDER_CONSTANT) * np.float32(2 / 255) - 1
        )
        found: list[Detection] = []
        for anchor in np.argsort(-scores[:, 0], kind="stable")[:_BEST_ANCHORS]:
            if scores[anchor, 0] < _LEAST_DETECTION:
                break
            hips, reach = map(
                complex, crop.points(offsets[anchor, 4:8].reshape(2, 2) + _ANCHORS[anchor], DETECTOR_SIDE)
            )
            if abs(reach - hips) > _CLOSE_RADIUS * len(self._allowed) and scores[anchor, 0] < _CLOSE_DETECTION:
                continue
            if all(abs(hips - other.crop.centre) > _SAME_PERSON * abs(other.crop.up) for other in found):
                found.append(Detection(float(scores[anchor, 0]), Crop(hips, reach - hips)))
        return found[:_MAX_DETECTIONS]

    def _cut(self, crop: Crop, side: int, others: np.ndarray, border: int) -> np.ndarray:
        """The crop in RGB."""
        self._on_run()
        box = crop.box(self._frame.whole)
        part = self._frame.read_detail(box)
        size, scale = part.shape[:0:-1], part.shape[1] / box.height
        if area(others[box.at]):
            hidden = cv2.resize(others[box.at], size)
            for plane, room in zip(part, self._room, strict=True):
                cv2.copyTo(cv2.resize(room[box.at], size), hidden, plane)
        picture = _brightened(to_bgr(part), part[0])
        matrix = crop.to_picture(side) * scale
        matrix[:, 2] += (scale - 1) / 2 - np.array(box[:2]) * scale
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), matrix, (side, side), None, flags, border)


def _brightened(picture: np.ndarray, luma: np.ndarray) -> np.ndarray:
    levels = np.sort(luma[::4, ::4], axis=None, kind="stable")
    shade, median, highlight = (int(levels[int(rank * len(levels))]) for rank in _RANKS)
    median, highlight = max(median - shade, 1), max(highlight - shade, 1)
    if median >= _GOOD_MEDIAN:
        return picture
    gain = min(max(_GOOD_HIGHLIGHT / highlight, 1), _MAX_GAIN)
    gamma = min(max(math.log(_GOOD_MEDIAN / _WHITE) / math.log(median * gain / _WHITE), _LEAST_GAMMA), 1)
    curve = np.clip((np.arange(256) / 255 - max(shade - BLACK, 0) / _WHITE) * gain, 0, 1) ** gamma
    picture = cv2.LUT(picture, (255 * curve).astype(np.uint8))
    if gain < _NOISY_GAIN:
        return picture
    picture = cv2.bilateralFilter(picture, *_DENOISING)
    return cv2.addWeighted(picture, 2, cv2.GaussianBlur(picture, None, _SHARPENING_PIXELS), -1, 0)
