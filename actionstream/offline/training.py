"""From labelled files to a model file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from actionstream.inputs.datasets import find_inputs, training_takes
from actionstream.inputs.groups import assign_groups
from models.default.options import DefaultOptions
from models.held_out import Split, score_held_out, split_takes
from models.method import Progress, Take
from models.registry import method_named
from models.training import check_examples, train_model
from producers.processes import Job, in_background
from producers.simulator.background import idle_takes, rehearsal_takes, scene_count
from schemas.errors import UserError
from schemas.model_file import Model, read_model
from schemas.writing import write_whole


def learn(takes: Sequence[Take], method: str, options: Mapping[str, str], progress: Progress) -> Model:
    return train_model([*takes, *_background(method, options)], method, options, progress)


def _background(method: str, options: Mapping[str, str]) -> list[Take]:
    """The default method learns from simulated people too. The papers' methods stay as published."""
    if method != "default":
        return []
    chosen = DefaultOptions.parse(options)
    return (rehearsal_takes if chosen.keep_starter else idle_takes)(scene_count(chosen.effort))


def train_files(
    paths: Sequence[Path],
    output: Path | None,
    method: str,
    input: str | None,
    options: Mapping[str, str],
    progress: Callable[[str, float], None],
    held_out: bool = True,
    finder: str | None = None,
    groups: Path | None = None,
) -> Model:
    """With `held_out`, a second model is trained meanwhile on part of the data, to score the rest."""
    if method == "default":  # a zone must not lose its fall detection by learning something else
        options = {"keep_starter": "true"} | {name.lower(): value for name, value in options.items()}
    method_named(method).parse_options(options)
    if output:
        check_output(output)
    inputs = find_inputs(paths, input, finder=finder)
    if groups:
        assign_groups(inputs, groups)
    takes = training_takes(inputs, lambda share: progress("Reading", share))
    check_examples(takes)
    split = split_takes(takes) if held_out else None
    _background(method, options)  # fills the cache now, or both trainings would simulate every scene
    with _scoring(split, method, options) as figures:
        model = learn(takes, method, options, lambda share: progress("Training", share))
        model = replace(model, card=model.card | {"held_out": figures(), "options": dict(sorted(options.items()))})
    if output:
        save_model(model, output)
    return model


def save_model(model: Model, output: Path) -> None:
    check_output(output)
    write_whole(output, model.data)


def check_output(output: Path) -> None:
    """Before the long work, not after it. Only a model is ever replaced."""
    if not output.parent.is_dir():
        raise UserError(f"cannot write {output}: the folder {output.parent} does not exist")
    if output.is_dir() or (output.exists() and output.stat().st_size):
        try:
            read_model(output)
        except UserError:
            raise UserError(f"{output} exists and is not a model; choose another name") from None


@contextmanager
def _scoring(split: Split | None, method: str, options: Mapping[str, str]) -> Iterator[Callable[[], Any]]:
    """Scores the split in a process of its own."""
    if split is None:
        yield lambda: None
        return
    with in_background(Job("the held-out part", partial(_score, split, method, options), "scoring")) as results:

        def figures() -> Any:
            # The part may be too little for the method, or its process may die. The model is still worth keeping.
            with suppress(UserError):
                return next(results, None)

        yield figures


def _score(split: Split, method: str, options: Mapping[str, str]) -> Iterator[Any]:
    how, kept, rest = split
    yield score_held_out(learn(kept, method, options, lambda _: None), how, rest)
