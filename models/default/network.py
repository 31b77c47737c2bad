"""The scorer: a small causal convolutional network over one camera's ticks.

Weights and activations are whole numbers, and every sum stays below 2^24. Float32 holds such sums exactly, so the
scores are the same for any batch shape, BLAS library or CPU.
"""

from collections.abc import Sequence

import numpy as np

from models.features import GRID_VALUES, WIDTH

TAPS = 3
TOP_LEVEL = 255  # activations run from 0 to this
EXACT_BELOW = 2**24


class Network:
    """Layer 0 reads a tick; each later one adds what it makes of three ticks, a dilation apart; the last one scores."""

    def __init__(self, arrays: dict[str, np.ndarray], dilations: Sequence[int]) -> None:
        self.dilations = [int(dilation) for dilation in dilations]
        self.layers = [
            tuple(arrays[f"{part}{index}"].astype(np.float32) for part in ("weights", "scale", "bias"))
            for index in range(len(dilations) + 2)
        ]
        self.channels, self.outputs = self.layers[-1][0].shape
        self.reach = (TAPS - 1) * sum(self.dilations)
        self._check()
        self.blank = np.zeros((self.reach, self.channels), np.uint8)

    def _check(self) -> None:
        shapes = [(WIDTH, self.channels), *[(TAPS * self.channels, self.channels)] * len(self.dilations)]
        for (weights, scale, bias), shape in zip(self.layers, [*shapes, (self.channels, self.outputs)], strict=True):
            if weights.shape != shape or scale.shape != shape[1:] or bias.shape != shape[1:]:
                raise ValueError(f"expected a layer of shape {shape}, got {weights.shape}")
            largest = np.full(len(weights), float(TOP_LEVEL))
            if weights is self.layers[0][0]:
                largest[:GRID_VALUES] = 15
            if (weights % 1).any() or (largest @ np.abs(weights)).max() >= EXACT_BELOW:
                raise ValueError("its weights would not sum exactly")
        if min(self.dilations) < 1 or self.reach > 256:
            raise ValueError(f"unusable dilations {self.dilations}")

    def run(self, ticks: np.ndarray, lengths: np.ndarray, histories: np.ndarray) -> np.ndarray:
        """Logits for several cameras' ticks laid end to end. `histories` (cameras, reach, channels) is updated."""
        cameras, count = len(lengths), len(ticks)
        camera_of, ends = np.repeat(np.arange(cameras), lengths), np.cumsum(lengths)
        hidden = self._activate(self._layer(0, ticks))
        used = 0
        for index, dilation in enumerate(self.dilations, 1):
            # Lay each camera's history before its new ticks, so that a tap is a fixed step back.
            span = (TAPS - 1) * dilation
            history = histories[:, used : used + span]
            padding = span * np.arange(1, cameras + 1)
            rows = np.arange(count) + padding[camera_of]
            lined = np.empty((count + span * cameras, self.channels), np.uint8)
            lined[(ends - lengths + padding)[:, None] + np.arange(-span, 0)] = history
            lined[rows] = hidden
            history[:] = lined[(ends + padding)[:, None] + np.arange(-span, 0)]
            taps = lined.take(rows[:, None] - dilation * np.arange(TAPS), axis=0).reshape(count, -1)
            total = self._layer(index, taps.astype(np.float32))
            total += hidden
            hidden = self._activate(total)
            used += span
        return self._layer(-1, hidden.astype(np.float32))

    def _layer(self, index: int, inputs: np.ndarray) -> np.ndarray:
        weights, scale, bias = self.layers[index]
        total = inputs @ weights
        total *= scale
        total += bias
        return total

    @staticmethod
    def _activate(total: np.ndarray) -> np.ndarray:
        return np.clip(total, 0, TOP_LEVEL, out=total).astype(np.uint8)
