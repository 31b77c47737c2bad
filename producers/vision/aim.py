"""Measures how a camera has turned since its background was learned."""

import cv2
import numpy as np

_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)


def find_turn(before: np.ndarray, now: np.ndarray, free: np.ndarray) -> np.ndarray | None:
    """The 2x3 map from one grey picture to another, judged by the free pixels."""
    window = cv2.createHanningWindow(now.shape[::-1], cv2.CV_32F)
    shift, response = cv2.phaseCorrelate(before.astype(np.float32), now.astype(np.float32), window)
    turn = np.eye(2, 3, dtype=np.float32)
    if response > 0.1:
        turn[:, 2] = shift
    try:
        _, turn = cv2.findTransformECC(before, now, turn, cv2.MOTION_EUCLIDEAN, _STOP, free, 3)
    except cv2.error:  # the two have nothing in common
        return None
    # Any picture fits a background that is mostly turned out of view.
    return turn if abs(turn[0, 1]) < 0.15 and np.abs(turn[:, 2]).max() < 0.2 * max(now.shape) else None
