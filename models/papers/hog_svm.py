"""The first paper: histograms of the motion energy's gradients, scored by linear SVMs."""

from collections.abc import Mapping, Sequence

from models.method import Progress, Take
from models.papers.motion_energy import HOG_SIDE, Hog
from models.papers.options import HogOptions
from models.papers.recognizer import PaperRecognizer
from schemas.model_file import Model

parse_options = HogOptions.parse


def descriptor(options: HogOptions) -> Hog:
    return Hog(HOG_SIDE, options.grid)


def train(takes: Sequence[Take], options: Mapping[str, str], progress: Progress) -> Model:
    chosen = parse_options(options)
    from models.papers import training  # only training needs scikit-learn

    return training.train("hog-svm", takes, chosen, descriptor(chosen), progress)


def load(model: Model) -> PaperRecognizer:
    options = HogOptions.model_validate(model.settings["options"])
    return PaperRecognizer(model, options, descriptor(options))
