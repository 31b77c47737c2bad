"""Measures how a camera has turned since its background was learned."""

import cv2
import numpy as np

_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)


def find_turn(before: np.ndarray, now: np.ndarray, free: np.ndarray) -> np.ndarray | None:
    """The 2x3 map from pixels of one grey picture, `now`, to those of `before`, judged by the free pixels."""
    window = cv2.createHanningWindow(now.shape[::-1], cv2.CV_32F)
    (right, down), response = cv2.phaseCorrelate(before.astype(np.float32), now.astype(np.float32), window)
    turn = np.eye(2, 3, dtype=np.float32)
    if response > 0.1:
        turn[:, 2] = right, down
    try:
        _, turn = cv2.findTransformECC(before, now, turn, cv2.MOTION_EUCLIDEAN, _STOP, free, 3)
    except cv2.error:  # the two have nothing in common
        return None
    return cv2.invertAffineTransform(turn)
