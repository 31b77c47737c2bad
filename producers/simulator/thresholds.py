"""How the starter weighs its two networks, and how much evidence it wants, for each action.

They were chosen on the development clips that docs/starter-model.md names, for groups of actions rather than for clips.
"""

from typing import NamedTuple

Weights = tuple[float, float, float]
"""Of the silhouette network's log-odds, of the body network's, and a bias."""


class Thresholds(NamedTuple):
    weights: tuple[Weights, Weights, Weights]  # with silhouettes alone; with joints; and moving near somebody
    start_evidence: float = 3.0
    end_evidence: float = 12.0


_COMMON = (0.25, 0.85, 0.0)
_SEAT = (0.25, 0.85, 0.7)
_BLOW = (0.0, 1.0, 0.8)  # only the body network has seen blows between people
_FALL = (0.0, 1.0, 1.1)
_BY_BODY = (0.0, 1.0, 0.0)


def _outline(bias: float) -> Weights:
    """The bias makes up for the many look-alikes that the networks learnt as no action."""
    return 1.0, 0.3, bias


def _exercise(bias: float, start_evidence: float = 3.0, outline_bias: float = 0.0) -> Thresholds:
    """In a real room both networks must be sure of it, and the surer the more it is like daily life."""
    rare = (0.5, 1.0, bias)
    return Thresholds((_outline(outline_bias), rare, rare), start_evidence)


_EVERYDAY = Thresholds((_outline(0), _COMMON, _COMMON), end_evidence=8.0)
_FIGHT = Thresholds((_outline(0.6), (0.5, 1.0, -1.5), _BLOW))
THRESHOLDS = {
    **dict.fromkeys(["walk", "bend"], _EVERYDAY),
    **dict.fromkeys(["sit_down", "stand_up"], Thresholds((_outline(0.7), _SEAT, _SEAT), end_evidence=8.0)),
    **dict.fromkeys(["jog", "jump", "jumping_jacks", "wave_two"], _exercise(-2.5)),
    # Many other movements of the arms begin like these three, so they must go on for longer.
    "wave_one": _exercise(-2.5, 6.0, 1.0),
    "throw": _exercise(-3.5, 6.0, 1.0),
    "clap": _exercise(-3.0, 10.0, 2.0),
    "bowl": _exercise(-3.5),
    "run": _exercise(-3.5),
    **dict.fromkeys(["punch", "kick"], _FIGHT),
    **dict.fromkeys(["lie_down", "get_up"], Thresholds((_BY_BODY,) * 3, 5.0, 15.0)),
    "fall": Thresholds((_FALL,) * 3, 5.0, 8.0),
}
BY_BEST_CAMERA = ["fall"]
