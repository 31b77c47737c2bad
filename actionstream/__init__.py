"""Action events from fixed cameras, without sending or storing video. docs/python.md describes this API."""

from importlib import import_module
from typing import TYPE_CHECKING

from actionstream import shadowing

shadowing.check()  # before anything imports our other packages

if TYPE_CHECKING:
    from actionstream.api.actions import Action, Actions, recognize, recognize_each
    from actionstream.api.alerts import AlertChange, acknowledge, open_alerts
    from actionstream.api.evaluating import Evaluation, evaluate
    from actionstream.api.following import Event, Presence, follow, follow_presence
    from actionstream.api.frames import FrameRecognizer
    from actionstream.api.looks import Look, Looks, Person, people, people_in_each
    from actionstream.api.marking import mark, mark_missed
    from actionstream.api.marks import Mark, read_marks, unmark
    from actionstream.api.retraining import RetrainedModel, retrain
    from actionstream.api.summaries import DaySummary, summary
    from actionstream.api.tracks import JOINTS, TrackArrays, Tracks, read_tracks
    from actionstream.api.training import TrainedModel, train
    from schemas.errors import UserError
else:
    # Each is imported at its first use, because NumPy, OpenCV and Kafka would make `actionstream --help` slow.
    _NAMES = {
        "actionstream.api.actions": ("Action", "Actions", "recognize", "recognize_each"),
        "actionstream.api.alerts": ("AlertChange", "acknowledge", "open_alerts"),
        "actionstream.api.evaluating": ("Evaluation", "evaluate"),
        "actionstream.api.following": ("Event", "Presence", "follow", "follow_presence"),
        "actionstream.api.frames": ("FrameRecognizer",),
        "actionstream.api.looks": ("Look", "Looks", "Person", "people", "people_in_each"),
        "actionstream.api.marking": ("mark", "mark_missed"),
        "actionstream.api.marks": ("Mark", "read_marks", "unmark"),
        "actionstream.api.retraining": ("RetrainedModel", "retrain"),
        "actionstream.api.summaries": ("DaySummary", "summary"),
        "actionstream.api.tracks": ("JOINTS", "TrackArrays", "Tracks", "read_tracks"),
        "actionstream.api.training": ("TrainedModel", "train"),
        "schemas.errors": ("UserError",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "JOINTS",
    "Action",
    "Actions",
    "AlertChange",
    "DaySummary",
    "Evaluation",
    "Event",
    "FrameRecognizer",
    "Look",
    "Looks",
    "Mark",
    "Person",
    "Presence",
    "RetrainedModel",
    "TrackArrays",
    "Tracks",
    "TrainedModel",
    "UserError",
    "acknowledge",
    "evaluate",
    "follow",
    "follow_presence",
    "mark",
    "mark_missed",
    "open_alerts",
    "people",
    "people_in_each",
    "read_marks",
    "read_tracks",
    "recognize",
    "recognize_each",
    "retrain",
    "summary",
    "train",
    "unmark",
]
