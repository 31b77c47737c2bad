"""Scores windows by the features of their silhouettes, and fuses the cameras."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models.default.fusion import Fusion, first_configuration
from models.default.network import Network
from models.engine import SUBJECT_GONE_US
from models.feature_sets import FeatureSet
from models.features import TICKS_PER_WINDOW, FeatureMemory
from models.method import Window


@dataclass(slots=True)
class TrackState:
    """One camera's unbroken view of the subject."""

    history: np.ndarray  # the network's
    seen_us: int  # the start of its last window
    id: int = 0  # the camera's track. A checkpoint of 0.1 has none, and that release's one track is number 0
    memory: FeatureMemory = field(default_factory=FeatureMemory)


Jobs = Sequence[tuple[dict[str, TrackState], Sequence[Window]]]
"""Each subject's tracks by camera, which are updated, and its next windows."""


class SilhouetteScorer:
    def __init__(
        self, arrays: dict[str, np.ndarray], settings: Mapping[str, Any], actions: list[str], features: FeatureSet
    ) -> None:
        self.features, self.actions, self.views = features, actions, int(settings["views"])
        self.network = Network(arrays, settings["spans"])
        if self.network.outputs != 1 + self.views * len(actions):
            raise ValueError("its outputs do not match its actions")
        self.fusion = Fusion(len(actions), self.views)

    def score(self, jobs: Jobs) -> tuple[np.ndarray, np.ndarray]:
        """Fusion.fuse for all the jobs' windows in turn. There must be some."""
        windows = [window for _, each in jobs for window in each]
        first_views = [view for window in windows for view in self._first_configuration(window)[1]]
        cameras = np.array([len(window.views) for window in windows])
        return self.fusion.fuse(self._logits(jobs), np.array(first_views), cameras)

    def facing_deg(self, window: Window, configuration: int) -> float | None:
        first_deg = self._first_configuration(window)[0]
        return None if first_deg is None else (first_deg + configuration * 360 / self.views) % 360

    def _first_configuration(self, window: Window) -> tuple[float | None, tuple[int, ...]]:
        return first_configuration(tuple([view.azimuth_deg for view in window.views]), self.views)

    def _logits(self, jobs: Jobs) -> np.ndarray:
        """(records, ticks, outputs), in the order of the jobs' windows and views."""
        tracks: list[TrackState] = []
        track_of, features = [], []
        for known, windows in jobs:
            numbers = dict[str, int]()
            for start_us, views in windows:
                for view in views:
                    track, subject = known.get(view.camera), view.track().id
                    if not track or start_us - track.seen_us > SUBJECT_GONE_US or track.id != subject:
                        track = known[view.camera] = TrackState(self.network.empty_history, start_us, subject)
                        numbers.pop(view.camera, None)
                    if view.camera not in numbers:
                        numbers[view.camera] = len(tracks)
                        tracks.append(track)
                    track.seen_us = start_us
                    track_of.append(numbers[view.camera])
                    features.append(self.features.of(view, track.memory))
            if windows and len(known) > len(views):
                for name in [name for name, each in known.items() if start_us - each.seen_us >= SUBJECT_GONE_US]:
                    del known[name]

        order = np.argsort(track_of, kind="stable")
        packed = np.frombuffer(b"".join(features), np.uint8).reshape(len(order), -1)[order]
        ticks = self.features.unpack(packed.reshape(len(order) * TICKS_PER_WINDOW, -1))
        histories = [track.history for track in tracks]
        scored = self.network.run(ticks, np.bincount(track_of) * TICKS_PER_WINDOW, histories)
        for track, history in zip(tracks, histories, strict=True):
            track.history = history
        logits = np.empty((len(order), TICKS_PER_WINDOW, self.network.outputs), np.float32)
        logits[order] = scored.reshape(logits.shape)
        return logits
