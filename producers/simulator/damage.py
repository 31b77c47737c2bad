"""The flaws of real silhouettes."""

import numpy as np


class Damage:
    def __init__(self, rng: np.random.Generator, amount: float, size: tuple[int, int]) -> None:
        self.amount = amount

    def apply(self, body: np.ndarray, left: int, top: int) -> np.ndarray:
        return body
