"""Scenes that are cut together from real footage, and what the learned finder makes of them."""

from functools import lru_cache
from itertools import takewhile

import av
import cv2
import numpy as np

from producers.vision import Extractor
from tests.producers.rooms import to_frame

FPS = 12.5
_GRAIN = np.random.default_rng(0).normal(0, 1, (400, 700, 3)).astype(np.float32)


@lru_cache(maxsize=3)
def pictures(path, start_s=0.0, end_s=np.inf):
    """BGR, at FPS."""
    with av.open(str(path)) as video:
        frames = (f for f in takewhile(lambda f: f.time < end_s, video.decode(video=0)) if f.time >= start_s)
        by_step = {int(frame.time * FPS + 0.01): frame for frame in frames}
        return [frame.to_ndarray(format="bgr24") for frame in by_step.values()]


def grainy(picture, seed, gain=1.0, noise=1.5):
    top, left = np.random.default_rng(seed).integers(0, 32, 2)
    grain = _GRAIN[top : top + len(picture), left : left + picture.shape[1]]
    return cv2.addWeighted(picture, gain, grain, noise, 0, dtype=cv2.CV_8U)


class Watcher:
    """Plays one scene after another to one extractor."""

    def __init__(self, **settings):
        self.extractor, self.now_s = Extractor(finder="learned", **settings), 0.0

    def play(self, scene, fps=FPS, late=False):
        """The sightings, by the seconds since this scene began."""
        seen, start_s = {}, self.now_s
        for picture in scene:
            if sighting := self.extractor.update(round(self.now_s * 1e6), to_frame(picture), late=late):
                seen[self.now_s - start_s] = sighting
            self.now_s += 1 / fps
        return seen

    def hold(self, picture, seconds, gain=lambda t: 1.0, fps=4):
        """Nothing moves but the noise."""
        return self.play((grainy(picture, n, gain(n / fps)) for n in range(round(seconds * fps))), fps)


def states(seen, start_s=0, end_s=np.inf):
    return {sighting.state for at_s, sighting in seen.items() if start_s <= at_s < end_s}


def tracks(seen, start_s=0):
    return {person.track for at_s, sighting in seen.items() if at_s >= start_s for person in sighting.people}


def box_of(sighting, aspect=4 / 3):
    """The subject's left, top, right and bottom, as shares of the picture."""
    left, top, width, height = sighting.silhouette.box
    return left / aspect, top, (left + width) / aspect, top + height
