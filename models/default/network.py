"""The scorer: a small causal network over one camera's ticks.

The first layer reads one tick. Each hidden layer then adds what it makes of the layer below, averaged over a few
trailing spans that grow from layer to layer, so that pace matters little. The last layer scores.

Weights and activations are whole numbers, and every sum stays below 2^24. Float32 holds such sums exactly, so the
scores are the same for any batch shape, BLAS library or CPU.
"""

from collections.abc import Sequence

import numpy as np

from models.features import GRID_VALUES, WIDTH

TOP_LEVEL = 255  # activations run from 0 to this
EXACT_BELOW = 2**24
LONGEST_REACH = 128
SILHOUETTE_LIMITS = np.array([15] * GRID_VALUES + [128] * (WIDTH - GRID_VALUES))

# Freeing one large, untouched block raises glibc's threshold for handing memory back (see mallopt(3)). Without that,
# each batch's temporary arrays are paged in afresh, which takes a sixth of the time.
np.empty(30_000_000, np.uint8)


def span_shifts(bounds: Sequence[int] | np.ndarray) -> np.ndarray:
    """A span's sum is shifted right by this much, to keep it below twice TOP_LEVEL."""
    return np.array([length.bit_length() - 1 for length in np.diff(bounds).tolist()], np.uint16)


class Network:
    def __init__(
        self, arrays: dict[str, np.ndarray], spans: Sequence[Sequence[int]], limits: np.ndarray = SILHOUETTE_LIMITS
    ) -> None:
        """`spans` has each hidden layer's bounds, in ticks back from now: 0, 1, 4 is this tick and the three before.

        `limits` has the largest size of each input.
        """
        self.spans = [np.array(bounds, np.intp) for bounds in spans]
        self.layers = [
            tuple(arrays[f"{part}{index}"].astype(np.float32) for part in ("weights", "scale", "bias"))
            for index in range(len(spans) + 2)
        ]
        self.channels, self.outputs = self.layers[-1][0].shape
        self._check(limits)
        self._shifts = [span_shifts(bounds)[:, None, None] for bounds in spans]
        self.empty_history = np.zeros((sum(bounds[-1] for bounds in self.spans), self.channels), np.uint16)

    def _check(self, limits: np.ndarray) -> None:
        if any(bounds[0] or np.diff(bounds).min() < 1 or bounds[-1] > LONGEST_REACH for bounds in self.spans):
            raise ValueError("its spans are unusable")
        inputs = [
            limits,
            *(np.repeat(TOP_LEVEL * np.diff(bounds) >> span_shifts(bounds), self.channels) for bounds in self.spans),
            np.full(self.channels, TOP_LEVEL),
        ]
        for (weights, scale, bias), largest in zip(self.layers, inputs, strict=True):
            shape = (len(largest), self.outputs if largest is inputs[-1] else self.channels)
            if weights.shape != shape or scale.shape != shape[1:] or bias.shape != shape[1:]:
                raise ValueError(f"expected a layer of shape {shape}, got {weights.shape}")
            if (weights % 1).any() or (largest @ np.abs(weights)).max() >= EXACT_BELOW:
                raise ValueError("its weights would not sum exactly")

    def run(self, ticks: np.ndarray, lengths: np.ndarray, histories: list[np.ndarray]) -> np.ndarray:
        """Logits for several cameras' ticks laid end to end. Each of `histories` is replaced by the next.

        A history, like `empty_history`, holds running totals of each layer's activations. They wrap around at 2^16,
        which leaves their differences right.
        """
        count, kept, starts = len(ticks), len(self.empty_history), np.cumsum(lengths) - lengths
        camera_of = np.repeat(np.arange(len(lengths)), lengths)
        places = np.arange(count) - starts[camera_of]  # within each camera's ticks
        # One table holds every history, and then each layer's new totals, so that no row is copied more than twice.
        table = np.empty((kept * len(lengths) + count * len(self.spans), self.channels), np.uint16)
        np.concatenate(histories, out=table[: kept * len(lengths)])
        old, new, next_rows = kept * np.arange(len(lengths)), kept * len(lengths), []
        steps = [(step, np.flatnonzero(places >= step)) for step in 2 ** np.arange(int(places.max()).bit_length())]
        hidden = self._activate(self._layer(0, ticks))
        for index, (bounds, shifts) in enumerate(zip(self.spans, self._shifts, strict=True), 1):
            old, totals = old + bounds[-1], table[new : new + count]  # `old` is just after this layer's history
            totals[:] = hidden
            totals[starts] += table.take(old - 1, axis=0)
            for step, later in steps:  # np.cumsum goes a value at a time
                totals[later] += totals.take(later - step, axis=0)
            at_bounds = table.take(_rows(places - bounds[:, None], old[camera_of], new + starts[camera_of]), axis=0)
            sums = at_bounds[:-1] - at_bounds[1:]
            sums >>= shifts
            total = self._layer(index, sums.transpose(1, 0, 2).astype(np.float32, order="C").reshape(count, -1))
            total += hidden
            hidden = self._activate(total)
            next_rows.append(_rows(lengths + np.arange(-bounds[-1], 0)[:, None], old, new + starts))
            new += count
        histories[:] = [table.take(rows, axis=0) for rows in np.concatenate(next_rows).T.copy()]
        return self._layer(-1, hidden.astype(np.float32))

    def _layer(self, index: int, inputs: np.ndarray) -> np.ndarray:
        weights, scale, bias = self.layers[index]
        total = inputs @ weights
        total *= scale
        total += bias
        return total

    @staticmethod
    def _activate(total: np.ndarray) -> np.ndarray:
        return total.clip(0, TOP_LEVEL, out=total).astype(np.uint16)


def _rows(places: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The table's rows for places in a camera's ticks. Negative ones lie in its history."""
    return places + np.where(places < 0, old, new)
