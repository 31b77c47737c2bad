"""The network of network.py in floating point, with its gradients, and its rounding to whole numbers."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from models.default.network import TOP_LEVEL, span_shifts
from models.default.optimizer import Optimizer
from models.features import GRID_VALUES, SHAPE, UNUSUAL, WIDTH

SPANS = ((0, 1, 2, 3), (0, 1, 4, 7), (0, 1, 9, 21))  # together they reach back 3.6 s
LEARNING_RATE = 0.011
WEIGHT_DECAY = 0.3
INPUT_DROPOUT = 0.15
DROPOUT = 0.1
CEILING = 8.0  # the activation that becomes TOP_LEVEL
LEVEL = TOP_LEVEL / CEILING
SILHOUETTE_UNIT = np.full(WIDTH, 1 / 10, np.float32)
SILHOUETTE_UNIT[UNUSUAL], SILHOUETTE_UNIT[SHAPE], SILHOUETTE_UNIT[GRID_VALUES:] = 0.13, 0.05, 1 / 40
_EARLIER_ROWS = np.tri(32, k=-1, dtype=np.float32)


class Recipe(NamedTuple):
    """How a network learns."""

    unit: np.ndarray  # each input is multiplied by this
    rate: float
    weight_decay: float
    input_dropout: float
    dropout: float


class Learner:
    def __init__(
        self, channels: int, outputs: int, typical: np.ndarray, rng: np.random.Generator, recipe: Recipe | None = None
    ) -> None:
        """`typical` is the mean tick, which is taken off the inputs. The default recipe is for silhouettes."""
        self.channels, self.rng, self.typical = channels, rng, typical.astype(np.float32)
        self.recipe = recipe or Recipe(SILHOUETTE_UNIT, LEARNING_RATE, WEIGHT_DECAY, INPUT_DROPOUT, DROPOUT)
        self.unit = self.recipe.unit.astype(np.float32)
        hidden = [((len(bounds) - 1) * channels, channels, 0.6) for bounds in SPANS]
        self.weights = [
            rng.normal(0, gain / math.sqrt(rows), (rows, columns)).astype(np.float32)
            for rows, columns, gain in [(len(self.unit), channels, 2.0), *hidden, (channels, outputs, 0.3)]
        ]
        self.biases = [np.zeros(weights.shape[1], np.float32) for weights in self.weights]
        self.optimizer = Optimizer(self.weights[:-1], [self.weights[-1], *self.biases], self.recipe.weight_decay)

    def step(
        self, ticks: np.ndarray, lengths: np.ndarray, error_of: Callable[[np.ndarray], np.ndarray], done: float
    ) -> None:
        """Learn from examples laid end to end. `error_of` gives the loss's gradient; `done` runs from 0 to 1."""
        ticks -= self.typical
        kept = self._dropout((len(lengths), len(self.unit)), self.recipe.input_dropout)
        ticks *= np.repeat(kept * self.unit, lengths, axis=0)
        ends = np.repeat(np.cumsum(lengths), lengths)
        starts = ends - np.repeat(lengths, lengths)
        inputs, gates = [ticks], []
        total = ticks @ self.weights[0] + self.biases[0]
        for index, bounds in enumerate([*SPANS, ()], 1):
            kept = self._dropout(total.shape, self.recipe.dropout)
            gates.append(((total > 0) & (total < CEILING), kept))
            hidden = total.clip(0, CEILING, out=total)
            inputs.append(pool_spans(hidden * kept, bounds, starts) if bounds else hidden * kept)
            total = inputs[-1] @ self.weights[index] + self.biases[index]
            if bounds:
                total += hidden

        error, for_weights, for_biases = error_of(total), [], []
        for index, bounds in reversed(list(enumerate([(), *SPANS, ()]))):
            for_weights.append(inputs[index].T @ error)
            for_biases.append(error.sum(0))
            if index:
                gate, kept = gates[index - 1]
                back = error @ self.weights[index].T
                error = spread_spans(back, bounds, ends) * kept + error if bounds else back * kept
                error *= gate
        self.optimizer.step(for_weights[::-1] + for_biases[::-1], learning_rate(done, self.recipe.rate))

    def _dropout(self, shape: tuple[int, ...], share: float) -> np.ndarray:
        draws = np.frombuffer(self.rng.bytes(math.prod(shape)), np.uint8).reshape(shape)
        return (draws >= round(256 * share)) * np.float32(1 / (1 - share))

    def rounded(self) -> dict[str, np.ndarray]:
        """The arrays that network.Network runs."""
        arrays, average_of = {}, self.optimizer.average_of
        for index, step in enumerate(self._input_scales()):
            exact = average_of(self.weights[index]) * step[:, None]
            scale = np.maximum(np.abs(exact).max(0), 1e-12) / 127
            whole = np.rint(exact / scale)
            gain, offset = self._bias_change(index, whole * scale)
            bias = average_of(self.biases[index]) * gain + offset
            arrays[f"weights{index}"] = whole.astype(np.int8)
            arrays[f"scale{index}"], arrays[f"bias{index}"] = scale.astype(np.float32), bias.astype(np.float32)
        return arrays

    def _input_scales(self) -> list[np.ndarray]:
        """What one step of each layer's whole-number input is worth, in steps of its output."""
        hidden = (np.repeat(span_gains(bounds) * 2.0 ** span_shifts(bounds), self.channels) for bounds in SPANS)
        return [self.unit * LEVEL, *hidden, np.full(self.channels, 1 / LEVEL)]

    def _bias_change(self, index: int, weights: np.ndarray) -> tuple[float, np.ndarray | float]:
        if index > len(SPANS):
            return 1, 0
        # The network truncates its activations. Adding a half makes that a rounding.
        return LEVEL, 0.5 - (0 if index else self.typical @ weights)


def learning_rate(done: float, peak: float = LEARNING_RATE) -> float:
    """It rises over the first twentieth of training, and then falls almost to 0."""
    return peak * min(1, done / 0.05 + 0.01) * min(1, 1.05 - done)


def span_gains(bounds: Sequence[int]) -> np.ndarray:
    """Between a mean and a sum, so that long spans, which vary less, still count."""
    return np.diff(bounds).astype(np.float32) ** np.float32(-0.7)


def _running_totals(values: np.ndarray) -> np.ndarray:
    """Beginning with 0. np.cumsum goes a value at a time, so a matrix product sums each block of rows."""
    count, channels = values.shape
    blocks = np.zeros((count // len(_EARLIER_ROWS) + 1, len(_EARLIER_ROWS), channels), np.float32)
    blocks.reshape(-1, channels)[:count] = values
    totals: np.ndarray = _EARLIER_ROWS @ blocks
    totals[1:] += np.cumsum(totals[:-1, -1] + blocks[:-1, -1], axis=0)[:, None]
    return totals.reshape(-1, channels)[: count + 1]


def pool_spans(hidden: np.ndarray, bounds: Sequence[int], starts: np.ndarray) -> np.ndarray:
    """Each tick's trailing spans side by side. None reaches before `starts`, the first tick of its example."""
    after = np.arange(1, len(hidden) + 1)[:, None]
    at_bounds = _running_totals(hidden).take(np.maximum(after - np.array(bounds), starts[:, None]), axis=0)
    sums = at_bounds[:, :-1] - at_bounds[:, 1:]
    sums *= span_gains(bounds)[:, None]
    return sums.reshape(len(hidden), -1)


def spread_spans(back: np.ndarray, bounds: Sequence[int], ends: np.ndarray) -> np.ndarray:
    """The transpose of pool_spans."""
    ticks, by_span = np.arange(len(back)), back.reshape(len(back), len(bounds) - 1, -1)
    total = np.zeros_like(by_span[:, 0])
    for span, ((near, far), gain) in enumerate(zip(pairwise(bounds), span_gains(bounds), strict=True)):
        if far == 1:
            total += by_span[:, span]
        else:
            totals = _running_totals(by_span[:, span] * gain)
            total += totals.take(np.minimum(ticks + far, ends), axis=0)
            total -= totals.take(np.minimum(ticks + near, ends), axis=0)
    return total
