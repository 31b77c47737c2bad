"""The settings of training."""

from pydantic import Field

from models.options import MethodOptions


class Recipe(MethodOptions):
    effort: float = Field(1, gt=0, le=100, description="Multiplies the length of training")
    channels: int = Field(96, ge=8, le=192, description="The network's width")
    mirror: float = Field(0.35, ge=0, le=0.5, description="The share of examples that are mirrored")
    seed: int = Field(0, ge=0)
    spans: tuple[tuple[int, ...], ...] = ((0, 1, 2, 3), (0, 1, 4, 7), (0, 1, 9, 21))
    dropout: float = 0.1
    input_dropout: float = 0.15
    learning_rate: float = 0.008
    weight_decay: float = 0.3
    delay: int = 2
    reuse: float = 4
    piece_s: float = 8
    batch: int = 768
    damage: float = 1
    warp: float = 1
    smoothing: float = 0.05
    whole: float = 0.5
    unusual: float = 1.3
    shape: float = 0.5
    cut: float = 0.3
