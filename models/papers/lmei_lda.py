"""The first paper: a grid of motion energy, scored by two-class LDA."""

from collections.abc import Mapping, Sequence

from models.method import Progress, Take
from models.papers.motion_energy import Lmei
from models.papers.options import LmeiOptions
from models.papers.recognizer import PaperRecognizer
from schemas.model_file import Model

parse_options = LmeiOptions.parse


def descriptor(options: LmeiOptions) -> Lmei:
    return Lmei(options.grid)


def train(takes: Sequence[Take], options: Mapping[str, str], progress: Progress) -> Model:
    chosen = parse_options(options)
    from models.papers import training  # only training needs scikit-learn

    return training.train("lmei-lda", takes, chosen, descriptor(chosen), progress)


def load(model: Model) -> PaperRecognizer:
    options = LmeiOptions.model_validate(model.settings["options"])
    return PaperRecognizer(model, options, descriptor(options))
