"""The default method: a small network scores each camera, and a cumulative-sum test cuts the fused scores."""

from collections.abc import Mapping, Sequence

from models.default.recognizer import DefaultRecognizer
from models.method import Progress, Take
from schemas.model_file import Model

load = DefaultRecognizer


def train(takes: Sequence[Take], options: Mapping[str, str], progress: Progress) -> Model:
    # Imported here, so that workers load neither OpenCV nor the trainer.
    from models.default.recipe import Recipe
    from models.default.trainer import fit

    return fit(takes, Recipe.parse(options), progress)
