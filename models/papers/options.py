"""What `--option NAME=VALUE` can set. A model keeps its options as its settings."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.options import MethodOptions

Fraction = Annotated[float, Field(ge=0, le=2, description="The fraction of an action's mean training score")]
Classifier = Literal["lda", "svm", "logistic", "bayes"]


class Options(MethodOptions):
    views: int = Field(default=8, ge=1, le=36, description="View sets around the person")
    threshold: Fraction = 0.8
    shortest: float | None = Field(default=None, ge=0.2, le=10, description="The first window, in seconds")
    longest: float | None = Field(default=None, ge=0.2, le=10, description="The last window, in seconds")
    merge: float = Field(default=1.5, ge=0, le=10, description="Matches this many seconds apart are one action")

    @model_validator(mode="after")
    def _windows_grow(self) -> Self:
        if self.shortest and self.longest and self.shortest > self.longest:
            raise ValueError("shortest must not exceed longest")
        return self


class LmeiOptions(Options):
    scorer: Classifier = Field(default="lda", description="The two-class scorer")
    grid: int = Field(default=7, ge=1, le=12, description="Cells across the motion image")
    mirror: bool = Field(default=True, description="Learn each example's mirror image too")


class HogOptions(LmeiOptions):
    threshold: Fraction = 0.7
    scorer: Classifier = "svm"
    grid: int = Field(default=4, ge=1, le=6, description="Histograms across the motion image")


class AmotOptions(Options):
    threshold: Fraction = 0.6
    stripe: float = Field(default=10, ge=2, le=40, description="In pixels, of a body 80 high")
    sectors: int = Field(default=32, ge=4, le=120, multiple_of=2, description="Of the angular transform")
    angular: bool = Field(default=True, description="Without it, plain MoT: no angular transform and no LDA")
    correction: bool = Field(default=True, description="Correct for diagonal travel")
