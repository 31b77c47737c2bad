"""Scores windows by the body's place, outline and joints, and fuses the cameras."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models import body_features as body
from models.default.fusion import rounded
from models.default.network import Network
from models.features import TICK_US, TICKS_PER_WINDOW
from models.method import Window
from schemas.records import WINDOW_US, Features

LONGEST_GAP_US = body.REACH * TICK_US  # a camera that loses the subject for longer starts afresh
SAME_BODY_SIZES = 1.5  # a new track that begins within this many body sizes of a lost one carries it on
WITHIN_REACH = 55  # the NEARNESS of somebody who is about 2 m away
BRISK_STEP = 45  # the SIDEWAYS_STEPS of about 20 cm in half a second, which people who stand and talk do not make
OUTLINE_ONLY, WITH_JOINTS, WITH_SOMEBODY = range(3)  # what a camera has; the last is a brisk move near somebody
UNSEEN_ODDS = -12.0  # of every action, while a camera has no silhouette


@dataclass(slots=True)
class BodyTrack:
    """One camera's view of the subject. It goes on through short gaps, since finders often lose a falling person."""

    rows: np.ndarray  # the features' history
    history: np.ndarray  # the network's
    until_us: int
    id: int
    place: list[int]  # the X, Y and SIZE of its last row that had them

    def goes_on(self, view: Features, place: list[int]) -> bool:
        if not 0 <= view.start_us - self.until_us <= LONGEST_GAP_US:
            return False
        return view.track().id == self.id or (
            all(track.id != self.id for track in view.tracks)
            and math.dist(place[:2], self.place[:2]) < SAME_BODY_SIZES * self.place[2]
        )


Jobs = Sequence[tuple[dict[str, BodyTrack], Sequence[Window]]]
"""Each subject's tracks by camera, which are updated, and its next windows."""


class BodyScorer:
    def __init__(self, arrays: dict[str, np.ndarray], settings: Mapping[str, Any]) -> None:
        self.actions: list[str] = settings["actions"]
        self.network = Network(arrays, settings["spans"], np.full(body.WIDTH, body.LARGEST))
        if self.network.outputs != 1 + len(self.actions):
            raise ValueError("its body network's outputs do not match its actions")
        self._by_best_camera = [self.actions.index(action) for action in settings["by_best_camera"]]

    def score(self, jobs: Jobs) -> tuple[np.ndarray, np.ndarray]:
        """Each action's log-odds against no action (windows, ticks, actions), and the most that any camera has.

        Cameras are averaged. But a fall is often hidden from one, so for such actions the best camera decides.
        """
        cameras = np.array([len(window.views) for _, windows in jobs for window in windows])
        (odds, sights), firsts = self._by_camera(jobs), np.cumsum(cameras) - cameras
        fused = rounded(np.add.reduceat(odds, firsts) / cameras[:, None, None])
        fused[..., self._by_best_camera] = np.maximum.reduceat(odds[..., self._by_best_camera], firsts)
        return fused, np.maximum.reduceat(sights, firsts)

    def _by_camera(self, jobs: Jobs) -> tuple[np.ndarray, np.ndarray]:
        measured = body.measure_records([view for _, windows in jobs for window in windows for view in window.views])
        tracks, lengths, slots = self._follow(jobs, measured[:, :, body.X : body.SIZE + 1].tolist())
        rows = np.zeros((lengths.sum(), TICKS_PER_WINDOW, body.COLUMNS), np.int16)
        rows[slots] = measured
        lengths *= TICKS_PER_WINDOW
        earlier, histories = np.array([each.rows for each in tracks]), [each.history for each in tracks]
        features = body.describe(rows.reshape(-1, body.COLUMNS), lengths, earlier)
        logits = self.network.run(features, lengths, histories)
        for track, own_rows, history in zip(tracks, earlier, histories, strict=True):
            track.rows, track.history = own_rows.copy(), history
        odds = np.where(features[:, body.IS_SEEN, None] > 0, logits[:, 1:] - logits[:, :1], UNSEEN_ODDS)
        brisk = np.abs(features[:, body.SIDEWAYS_STEPS]).max(axis=1) > BRISK_STEP
        near = brisk & (features[:, body.NEARNESS] > WITHIN_REACH)
        sights = np.where(features[:, body.IS_POSED] > 0, np.where(near, WITH_SOMEBODY, WITH_JOINTS), OUTLINE_ONLY)
        return rounded(odds).reshape(len(rows), TICKS_PER_WINDOW, -1)[slots], sights.reshape(len(rows), -1)[slots]

    def _follow(self, jobs: Jobs, places: list[list[list[int]]]) -> tuple[list[BodyTrack], np.ndarray, np.ndarray]:
        """The tracks; how many windows each advances, with its gaps; and each record's slot among all those."""
        tracks: list[BodyTrack] = []
        lengths, track_of, offsets = list[int](), list[int](), list[int]()
        for known, windows in jobs:
            numbers = dict[str, int]()
            for start_us, views in windows:
                for view in views:
                    track, (first, last) = known.get(view.camera), places[len(offsets)]
                    place = last if last[2] else first
                    if not track or not track.goes_on(view, place):
                        track = BodyTrack(body.EMPTY_HISTORY, self.network.empty_history, start_us, 0, place)
                        known[view.camera] = track
                        numbers.pop(view.camera, None)
                    if (number := numbers.setdefault(view.camera, len(tracks))) == len(tracks):
                        tracks.append(track)
                        lengths.append(0)
                    lengths[number] += 1 + (start_us - track.until_us) // WINDOW_US
                    track_of.append(number)
                    offsets.append(lengths[number] - 1)
                    track.until_us, track.id = start_us + WINDOW_US, view.track().id
                    track.place = place if place[2] else track.place
            if windows and len(known) > len(views):
                for name in [name for name, each in known.items() if start_us - each.until_us > LONGEST_GAP_US]:
                    del known[name]
        return tracks, np.array(lengths), (np.cumsum(lengths) - lengths)[track_of] + offsets
