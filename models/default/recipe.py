"""The settings of training."""

from pydantic import BaseModel, ConfigDict, Field


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    effort: float = Field(1, gt=0, le=100, description="Multiplies the length of training")
    channels: int = Field(96, ge=8, le=192, description="The network's width")
    mirror: float = Field(0.35, ge=0, le=0.5, description="The share of examples that are mirrored")
    seed: int = Field(0, ge=0)
    dilations: tuple[int, ...] = (1, 3, 6)
    dropout: float = 0.1
    learning_rate: float = 0.003
    weight_decay: float = 0.1
    delay: int = 3
    reuse: float = 4
    piece_s: float = 8
    batch: int = 1024
    damage: float = 1
    warp: float = 1
    smoothing: float = 0.02
