"""From labelled files to a model file."""

import multiprocessing
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from models.default.recipe import Recipe
from models.held_out import Split, score_held_out, split_takes
from models.method import Progress, Take
from models.registry import method_named
from models.training import check_examples, train_model
from producers.simulator.background import idle_takes, rehearsal_takes
from schemas.errors import UserError
from schemas.model_file import Model, read_model
from streams.inputs import load_takes


def learn(takes: Sequence[Take], method: str, options: Mapping[str, str], progress: Progress) -> Model:
    """The default method learns from simulated people too. The papers' methods stay as published."""
    if method == "default":
        takes = [*takes, *(rehearsal_takes() if Recipe.parse(options).keep_starter else idle_takes())]
    return train_model(takes, method, options, progress)


def train_files(
    paths: Sequence[Path],
    output: Path,
    method: str,
    input: str | None,
    options: Mapping[str, str],
    progress: Callable[[str, float], None],
    held_out: bool = True,
) -> Model:
    """With `held_out`, a second model is trained meanwhile on part of the data, to score the rest."""
    method_named(method).parse_options(options)
    _check_output(output)
    takes = load_takes(paths, input, lambda share: progress("Reading", share))
    check_examples(takes)
    split = split_takes(takes) if held_out else None
    with multiprocessing.get_context("spawn").Pool(1, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        scoring = split and pool.apply_async(_held_out, (split, method, options))
        model = learn(takes, method, options, lambda share: progress("Training", share))
        if scoring:
            model = replace(model, card=model.card | {"held_out": scoring.get()})
    draft = output.with_name(f".{output.name}.part")
    draft.write_bytes(model.data)
    draft.replace(output)
    return model


def _check_output(output: Path) -> None:
    """Before the long work, not after it. Only a model is ever replaced."""
    if not output.parent.is_dir():
        raise UserError(f"cannot write {output}: the folder {output.parent} does not exist")
    if output.is_dir() or (output.exists() and output.stat().st_size):
        try:
            read_model(output)
        except UserError:
            raise UserError(f"{output} exists and is not a model; choose another name") from None


def _held_out(split: Split, method: str, options: Mapping[str, str]) -> dict[str, Any]:
    how, kept, rest = split
    return score_held_out(learn(kept, method, options, lambda _: None), how, rest)
