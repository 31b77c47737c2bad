"""Faults that come and go."""

import numpy as np


def spells(rng: np.random.Generator, count: int, chance: float, usual_ticks: float) -> np.ndarray:
    """True during spells that begin with this chance at each tick."""
    during = np.zeros(count, bool)
    for start in np.flatnonzero(rng.random(count) < chance):
        during[start : start + 1 + int(rng.exponential(usual_ticks))] = True
    return during
