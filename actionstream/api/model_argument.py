"""A model as Python callers give it. It is apart from the other arguments, since models are slow to import."""

from typing import Protocol, runtime_checkable

from actionstream.api.arguments import PathLike, path_of
from models.registry import load_recognizer, starter_model
from schemas.model_file import Model, read_model


@runtime_checkable
class HasModel(Protocol):
    """What `train` returns."""

    @property
    def model(self) -> Model: ...


ModelLike = PathLike | Model | HasModel


def model_of(given: ModelLike) -> Model:
    """A model that is known to run here."""
    if isinstance(given, Model | HasModel):
        model = given if isinstance(given, Model) else given.model
    else:
        path = path_of(given, "a model")
        model = starter_model() if str(path) == "starter" and not path.exists() else read_model(path)
    load_recognizer(model)
    return model
