"""Fits the network in floating point, by AdamW, then rounds it to whole numbers."""

import math
from collections.abc import Sequence

import numpy as np

from models.default.network import TAPS, TOP_LEVEL
from models.default.recipe import Recipe
from models.features import GRID_VALUES, SCALARS, WIDTH

CEILING = 8.0  # the activation that becomes TOP_LEVEL
INPUT_UNIT = np.array([1 / 10] * GRID_VALUES + [1 / 40] * SCALARS, np.float32)


class Learner:
    def __init__(self, outputs: int, typical: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> None:
        """`typical` is the mean tick, which is taken off the inputs."""
        self.recipe, self.rng, self.typical = recipe, rng, typical.astype(np.float32)
        channels = recipe.channels
        shapes = [(WIDTH, channels), *[(TAPS * channels, channels)] * len(recipe.dilations), (channels, outputs)]
        self._shapes = [*shapes, *((columns,) for _, columns in shapes)]
        size = sum(map(math.prod, self._shapes))
        self._values, self._gradient, self._momentum, self._spread, self._average = np.zeros((5, size), np.float32)
        self.weights, self.biases = self._parts(self._values)
        for weights, gain in zip(self.weights, [2.0, *[0.6] * len(recipe.dilations), 0.3], strict=True):
            weights[:] = rng.normal(0, gain / math.sqrt(len(weights)), weights.shape)
        self._steps = 0

    def _parts(self, flat: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        cuts = np.cumsum([math.prod(shape) for shape in self._shapes])[:-1]
        parts = [part.reshape(shape) for part, shape in zip(np.split(flat, cuts), self._shapes, strict=True)]
        return parts[: len(parts) // 2], parts[len(parts) // 2 :]

    def step(self, ticks: np.ndarray, ages: np.ndarray, targets: np.ndarray, done: float) -> None:
        """Learn from runs of ticks laid end to end. `ages` count from each run's start; `done` runs from 0 to 1."""
        ticks -= self.typical
        ticks *= INPUT_UNIT
        inputs, gates = [ticks], []
        total = ticks @ self.weights[0] + self.biases[0]
        for index, dilation in enumerate([*self.recipe.dilations, 0], 1):
            gate = ((total > 0) & (total < CEILING)).astype(np.float32)
            hidden = np.clip(total, 0, CEILING, out=total)
            kept = self._dropout(hidden.shape)
            gates.append((gate, kept))
            inputs.append(_gather_taps(hidden * kept, ages, dilation) if dilation else hidden * kept)
            total = inputs[-1] @ self.weights[index] + self.biases[index]
            if dilation:
                total += hidden

        error = np.exp(total - total.max(1, keepdims=True))
        error *= targets.sum(1, keepdims=True) / error.sum(1, keepdims=True)
        error -= targets
        weight_gradients, bias_gradients = self._parts(self._gradient)
        for index, dilation in reversed(list(enumerate([0, *self.recipe.dilations, 0]))):
            np.matmul(inputs[index].T, error, out=weight_gradients[index])
            error.sum(0, out=bias_gradients[index])
            if index:
                gate, kept = gates[index - 1]
                back = error @ self.weights[index].T
                error = _scatter_taps(back, ages, dilation) * kept + error if dilation else back * kept
                error *= gate
        self._update(done)

    def _dropout(self, shape: tuple[int, ...]) -> np.ndarray:
        draws = np.frombuffer(self.rng.bytes(math.prod(shape)), np.uint8).reshape(shape)
        return (draws >= round(256 * self.recipe.dropout)) * np.float32(1 / (1 - self.recipe.dropout))

    def _update(self, done: float) -> None:
        self._steps += 1
        rate = self.recipe.learning_rate * min(1, done / 0.05 + 0.01) * min(1, 1.05 - done)
        self._momentum += 0.1 * (self._gradient - self._momentum)
        self._spread += 0.02 * (self._gradient**2 - self._spread)
        self._values *= 1 - rate * self.recipe.weight_decay
        self._values -= rate * math.sqrt(1 - 0.98**self._steps) * self._momentum / (np.sqrt(self._spread) + 1e-6)
        # The average of the later steps generalises better than the last one.
        self._average += min(1, 8 / self._steps) * (self._values - self._average)

    def rounded(self) -> dict[str, np.ndarray]:
        """The arrays that network.Network runs."""
        weights, biases = self._parts(self._average.copy())
        level = TOP_LEVEL / CEILING
        weights[0] *= INPUT_UNIT[:, None] * level
        weights[-1] /= level
        arrays = {}
        for index, (exact, bias) in enumerate(zip(weights, biases, strict=True)):
            scale = np.maximum(np.abs(exact).max(0), 1e-12) / 127
            whole = np.rint(exact / scale)
            if exact is not weights[-1]:
                bias = bias * level + 0.5  # activations are cut off, not rounded
            if index == 0:
                bias -= self.typical @ whole * scale
            arrays |= {f"weights{index}": whole.astype(np.int8), f"scale{index}": scale, f"bias{index}": bias}
        return arrays


def _lags(dilation: int) -> Sequence[tuple[int, int]]:
    return [(tap, tap * dilation) for tap in range(1, TAPS)]


def _gather_taps(hidden: np.ndarray, ages: np.ndarray, dilation: int) -> np.ndarray:
    taps = np.empty((len(hidden), TAPS, hidden.shape[1]), np.float32)
    taps[:, 0] = hidden
    for tap, lag in _lags(dilation):
        taps[lag:, tap] = hidden[:-lag]
        taps[ages < lag, tap] = 0
    return taps.reshape(len(hidden), -1)


def _scatter_taps(back: np.ndarray, ages: np.ndarray, dilation: int) -> np.ndarray:
    taps = back.reshape(len(back), TAPS, -1)
    total = taps[:, 0].copy()
    for tap, lag in _lags(dilation):
        taps[ages < lag, tap] = 0
        total[:-lag] += taps[lag:, tap]
    return total
