"""The second paper: the angular transform of momentum templates, and the nearest mean after LDA."""

from collections.abc import Mapping, Sequence

from models.method import Progress, Take
from models.papers.momentum import Momentum
from models.papers.options import AmotOptions
from models.papers.recognizer import PaperRecognizer
from schemas.model_file import Model

parse_options = AmotOptions.parse


def descriptor(options: AmotOptions) -> Momentum:
    return Momentum(options.stripe, options.sectors if options.angular else None, options.correction)


def train(takes: Sequence[Take], options: Mapping[str, str], progress: Progress) -> Model:
    chosen = parse_options(options)
    from models.papers import training  # only training needs scikit-learn

    return training.train("amot", takes, chosen, descriptor(chosen), progress)


def load(model: Model) -> PaperRecognizer:
    options = AmotOptions.model_validate(model.settings["options"])
    return PaperRecognizer(model, options, descriptor(options))
