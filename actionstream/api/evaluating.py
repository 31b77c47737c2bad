"""`evaluate`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from actionstream.api.arguments import (
    Names,
    PathLike,
    Paths,
    StageProgress,
    names_of,
    options_of,
    path_of,
    sources_of,
    user_errors,
)
from actionstream.api.display import Displayable, dataframe
from actionstream.api.model_argument import ModelLike, model_of
from actionstream.evaluation import conditions, figures, runs, tables
from actionstream.inputs.datasets import find_inputs, training_takes
from actionstream.inputs.groups import assign_groups, warn_of_split_cameras
from actionstream.inputs.opening import FileInput
from models.registry import method_name
from schemas.errors import UserError
from schemas.labels import action_name
from schemas.model_file import Model

if TYPE_CHECKING:
    import pandas
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Evaluation(Displayable):
    """Its DataFrame has a row for each model. Its plot is their confusion matrices, side by side."""

    inputs: list[str]
    models: list[figures.Figures]  # the figures of each model or method
    run: dict[str, Any]  # the versions, the seed and the settings
    groups: dict[str, list[str]] | None = None  # in cross-validation, the inputs of each person
    report: Path | None = None  # the page that was written

    @property
    def figures(self) -> dict[str, Any]:
        """As `evaluate --json` prints them: a lone model's figures are at the top too."""
        groups = {"groups": self.groups} if self.groups else {}
        return (self.models[0] if len(self.models) == 1 else {}) | {
            "inputs": self.inputs,
            **groups,
            "run": self.run,
            "models": self.models,
        }

    @property
    def warnings(self) -> list[str]:
        return list(tables.cautions(self.models))

    def to_dataframe(self, table: str = "models") -> pandas.DataFrame:
        """A row for each of the "models", "actions", "groups", "misses" or "false_events", or "confusion" cells."""
        known = tables.data_tables(self.models)
        if table not in known:
            raise UserError(f"there is no table {table!r}; choose from {', '.join(known)}")
        return dataframe(*known[table])

    @user_errors()
    def export(self, folder: PathLike) -> None:
        """Writes each table as CSV and LaTeX, and each plot as PDF and SVG."""
        from actionstream.evaluation.export import write_export  # imports Matplotlib

        write_export(path_of(folder, "the export's folder"), self.figures)

    def __repr__(self) -> str:
        return tables.as_text(self.figures)

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        return tables.data_tables(self.models)["models"]

    def _draw(self, ax: Axes) -> None:
        from actionstream.evaluation.plots import draw_confusions  # imports Matplotlib

        draw_confusions(ax, self.models)


@user_errors()
def evaluate(
    data: Paths,
    model: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike] | None = None,
    *,
    cross_validate: bool = False,
    method: Names | None = None,
    options: Mapping[str, object] | None = None,
    cameras: Names | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
    rename: Mapping[str, str] | None = None,
    groups: PathLike | None = None,
    seed: int | None = None,
    report: PathLike | None = None,
    export: PathLike | None = None,
    progress: StageProgress = lambda stage, share: None,
    on_groups: Callable[[dict[str, list[str]]], None] = lambda groups: None,
) -> Evaluation:
    """Scores one or several models, by default the starter, on labelled sessions, recordings or clip folders.

    With `cross_validate` it trains each `method` instead, leaving out one person at a time; `on_groups` is told each
    person's inputs before that starts. `rename` reads labels as other actions. `groups` is a table of who is in each
    input. With `report` it also runs the experiments, and writes index.html in that folder. `export` is a folder for
    the tables and plots.
    """
    if cross_validate and model is not None:
        raise UserError("--cross-validate trains its own models: give --method, not --model")
    if (method or options) and not cross_validate:
        raise UserError("--method and --option are for training: add --cross-validate, or give a trained --model")
    if seed is not None and (type(seed) is not int or seed < 0):
        raise UserError(f"--seed is a whole number from 0, not {seed!r}")
    names = list(dict.fromkeys(map(method_name, names_of(method) or ["default"]))) if cross_validate else []
    methods = conditions.options_by_method(names, options_of(options), seed)
    models = {} if cross_validate else _named_models("starter" if model is None else model)
    inputs = find_inputs(sources_of(data, "labelled data"), input_kind, names_of(cameras), finder)
    runs.rename_labels(inputs, renamings := _renamings(rename or {}))
    if groups is not None:
        assign_groups(inputs, path_of(groups, "the list of groups"))
    elif cross_validate:
        warn_of_split_cameras(inputs)
    page, people = None, None
    if report is not None:
        from actionstream.evaluation.report import prepare_report, write_report  # imports Matplotlib

        page = prepare_report(path_of(report, "the report's folder"))
    if export is not None:
        from actionstream.evaluation.export import prepare_export

        prepare_export(path_of(export, "the export's folder"))

    with threadpool_limits(1):  # as in the command: the matrices are small, and waiting threads burn CPU
        if cross_validate:
            on_groups(people := runs.groups_of(inputs))
            takes, paths = training_takes(inputs, partial(progress, "Reading")), [str(each.path) for each in inputs]
            scored = runs.cross_validate(takes, methods, bool(page), partial(progress, "Folds"), paths)
            heads: list[figures.Figures] = [
                {"name": name, "method": name, "model": None, "options": conditions.with_defaults(name, own)}
                for name, own in methods.items()
            ]
        else:
            scored = runs.evaluate_models(models, inputs, bool(page), partial(progress, "Scoring"))
            heads = [{"name": name, "method": each.method, "model": each.id} for name, each in models.items()]

    settings = [camera.settings for each in inputs if isinstance(each, FileInput) for camera in each.cameras]
    run = {
        "versions": conditions.versions(),
        "seed": seed or 0,
        "cameras": names_of(cameras),
        "finders": sorted({str(each.finder) if each.input == "video" else each.input for each in settings}),
        "rename": renamings,
    }
    columns = [head | figures.figures_of(scored, index, seed or 0) for index, head in enumerate(heads)]
    result = Evaluation([each.name for each in inputs], columns, run, people, page)
    if page:
        write_report(page, result.figures, scored)
    if export is not None:
        result.export(export)
    return result


def _named_models(given: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike]) -> dict[str, Model]:
    """A file is named by its stem, if no other file shares that, and a model in memory by its id."""
    if isinstance(given, Mapping):
        models = {name: model_of(each) for name, each in given.items()}
    else:
        several = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        files = {Path(each) for each in several if isinstance(each, str | Path)}
        distinct = len({path.stem for path in files}) == len(files)
        models = {}
        for each in several:
            model = model_of(each)
            name = (Path(each).stem if distinct else str(each)) if isinstance(each, str | Path) else model.id
            models[name] = model
    if not models:
        raise UserError("expected a model, but the list is empty")
    return models


def _renamings(names: Mapping[str, str]) -> dict[str, str]:
    try:
        return {action_name(old): action_name(new) for old, new in names.items()}
    except ValueError as error:
        raise UserError(f"--rename needs LABEL=ACTION: {error}") from None
