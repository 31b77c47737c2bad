"""Makes one set of scores from those of a model's networks. Scores are log-probabilities, with no action first."""

from collections.abc import Mapping, Sequence

import numpy as np

from models.default.fusion import log_sum, rounded

SUREST_ODDS = 8.0  # the silhouette network's log-odds count up to this, so that the body network can overrule it
MISTAKE = "-mistake"  # a taught network's class for the starter's false events. No label can begin with a dash
_LEAST_CHANCE = 1e-12


class BodyMix:
    """The log-odds of an action that both networks know are a weighted sum of theirs.

    An action that only the body network knows keeps its probability there, and the others share the rest.
    """

    def __init__(self, outline: list[str], body: list[str], weights: Mapping[str, Sequence[Sequence[float]]]) -> None:
        """`weights` gives the two networks' weights and a bias, for each action and each sight of body_scorer.py."""
        self._shared = np.array([body.index(action) for action in outline])
        self._own = np.array([index for index, action in enumerate(body) if action not in outline], int)
        self._weights = np.array([weights[action] for action in body], float).transpose(1, 2, 0)
        if self._weights.shape[:2] != (3, 3) or not np.isfinite(self._weights).all():
            raise ValueError("its networks' weights are unusable")

    def mix(self, outline_scores: np.ndarray, body_odds: np.ndarray, sights: np.ndarray) -> np.ndarray:
        """In the order of the body network's actions."""
        of_outline, of_body, bias = np.moveaxis(self._weights[sights], -2, 0)
        odds = of_body * body_odds + bias
        outline_odds = (outline_scores[..., 1:] - outline_scores[..., :1]).clip(-SUREST_ODDS, SUREST_ODDS)
        by_body = body_odds.copy()
        by_body[..., self._own] = odds[..., self._own]
        by_body = _scores(by_body)
        shared = _scores(odds[..., self._shared] + of_outline[..., self._shared] * outline_odds)
        slots = [0, *self._shared + 1]
        by_body[..., slots] = shared + log_sum(by_body[..., slots], axis=-1)[..., None]
        return rounded(by_body)


class TaughtMix:
    """Where both networks see an action, the starter's wins, unless the taught one overrides it.

    The taught network has seen no real example of the starter's actions, and so takes many for its own. It therefore
    gives way as soon as the starter suspects an action that it does not override.
    """

    def __init__(self, starter: list[str], taught: list[str], overrides: Mapping[str, Sequence[str]]) -> None:
        self.actions = sorted({*starter, *taught} - {MISTAKE})
        place = {action: index for index, action in enumerate(self.actions, 1)} | {MISTAKE: 0}
        self._starter = [0, *(place[action] for action in starter)]
        self._taught = [place[action] for action in taught]
        self._wins = [[0, *(1 + starter.index(each) for each in overrides.get(action, ()))] for action in taught]
        self._same = [[1 + starter.index(action)] if action in starter else [] for action in taught]

    def mix(self, starter_scores: np.ndarray, taught_scores: np.ndarray) -> np.ndarray:
        starter, taught = np.exp(starter_scores), np.exp(taught_scores)
        kept, chances = np.ones_like(starter), np.zeros((*starter.shape[:2], 1 + len(self.actions)))
        for index, (place, wins, same) in enumerate(zip(self._taught, self._wins, self._same, strict=True), 1):
            unopposed = starter[..., wins + same].sum(-1).clip(0, 1)
            taken = taught[..., index] * unopposed * unopposed
            chances[..., place] += taken * starter[..., wins].sum(-1)
            kept[..., wins] -= taken[..., None]
        chances[..., self._starter] += starter * np.maximum(kept, taught[..., :1])  # rounding must not take it below
        return rounded(np.log(chances.clip(_LEAST_CHANCE, 1)))


def _scores(odds: np.ndarray) -> np.ndarray:
    odds = np.concatenate([np.zeros_like(odds[..., :1]), odds], axis=-1)
    return odds - log_sum(odds, axis=-1)[..., None]
