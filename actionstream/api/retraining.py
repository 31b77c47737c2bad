"""`retrain`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from actionstream.api.arguments import PathLike, Paths, StageProgress, options_of, path_of, sources_of, user_errors
from actionstream.api.display import BAR_HEIGHT, BLUE, ORANGE, name_rows
from actionstream.api.model_argument import ModelLike, model_of
from actionstream.api.training import TrainedModel
from actionstream.evaluation import tables
from actionstream.evaluation.changes import mistakes_only_of
from actionstream.evaluation.figures import Figures, figures_of
from actionstream.inputs.datasets import find_inputs
from actionstream.inputs.marked import MarkedInput
from actionstream.marking.listing import list_marks
from actionstream.offline.retraining import NEW, RUNNING, retrain_on
from actionstream.offline.training import check_output, save_model
from schemas.errors import UserError
from schemas.marks import Mark
from schemas.model_file import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class RetrainedModel(TrainedModel):
    """Its DataFrame has a row for each change. Its plot counts them by action."""

    running: Model
    worse: list[Figures]  # the mistakes that only the new model makes
    better: list[Figures]  # and those that only the running one makes
    unmet_marks: list[Mark]  # the new model still disagrees with these
    by_action: dict[str, dict[str, Figures]]  # `evaluate`'s figures, of the "running" and the "new" model
    tested: int  # how many of the inputs it was not trained on

    @property
    def unchecked_actions(self) -> list[str]:
        """The model knows them, but nothing is labelled with them, so it may miss them unnoticed."""
        figures = self.by_action["new"]
        return [action for action in self.model.actions if not figures.get(action, {}).get("labels")]

    @property
    def figures(self) -> dict[str, Any]:
        """As `retrain --json` prints them."""
        same = ("worse", "better", "by_action", "unchecked_actions", "warnings")
        ids = {"model": self.model.id, "running": self.running.id, "unmet_marks": [e.id for e in self.unmet_marks]}
        return ids | {name: getattr(self, name) for name in same}

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"{self.model.method} model {self.model.id}, compared with the running model {self.running.id}"
        rows = [["", "Labels", "Found before", "Found now", "False before", "False now"]]
        for action in sorted({*self.by_action["running"], *self.by_action["new"]}):
            old, new = (Counter(self.by_action[name].get(action, {})) for name in ("running", "new"))
            rows.append([action, *map(str, (new["labels"], old["found"], new["found"], old["false"], new["false"]))])
        yield tables.aligned(rows)
        for title, mistakes in (("Mistakes that are gone", self.better), ("WORSE, with new mistakes", self.worse)):
            if mistakes:
                yield f"{title}: {len(mistakes)}"
                yield from (f"  {tables.mistake_line(each['kind'], each)}" for each in mistakes)
        if not self.worse:
            yield "Nothing that is labelled got worse."
        if self.unmet_marks:
            yield "It still disagrees with these marks; mark more like them:"
            yield from (f"  {each}" for each in self.unmet_marks)
        if self.unchecked_actions:
            yield f"Nothing is labelled {', '.join(self.unchecked_actions)}, so misses of those would not show."
        if not self.tested:
            yield "It was trained on all that was compared, which flatters it. --test compares on other data too."

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        keys = ("kind", "input", "action", "start_s", "end_s")
        changes = (("worse", self.worse), ("better", self.better))
        return ("change", *keys), ([name, *map(each.get, keys)] for name, mistakes in changes for each in mistakes)

    def _draw(self, ax: Axes) -> None:
        worse, better = (Counter(each["action"] for each in mistakes) for mistakes in (self.worse, self.better))
        actions = sorted(worse | better)
        for counts, sign, colour in ((worse, -1, ORANGE), (better, 1, BLUE)):
            ax.barh(range(len(actions)), [sign * counts[action] for action in actions], BAR_HEIGHT, color=colour)
        name_rows(ax, actions)
        ax.set_xlabel("New mistakes to the left, and mistakes that are gone to the right")
        ax.locator_params(axis="x", integer=True)


@user_errors()
def retrain(
    data: Paths | None = None,
    output: PathLike | None = None,
    *,
    marks: PathLike = "marks",
    model: ModelLike | None = None,
    zone: str | None = None,
    test: Paths | None = None,
    options: Mapping[str, object] | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
    progress: StageProgress = lambda stage, share: None,
) -> RetrainedModel:
    """Trains a model like the running one on `data` and the marks, and compares the two. It publishes nothing.

    `data` is what the running model was trained on; the starter needs none. The running model is `model`, or else the
    one that the broker has for `zone`, or for the marks' zones. `test` is labelled data that is only compared on.
    """
    if model is not None and zone is not None:
        raise UserError("give --model or --zone, not both")
    folder, path = path_of(marks, "the folder of marks"), None if output is None else path_of(output, "the model file")
    if not (found := list_marks(folder)):
        raise UserError(f"there are no marks in {folder}: add some with `actionstream mark`, or give --marks")
    if path:
        check_output(path)
    zones = {zone} if zone else {each.zone for each in found if each.input is None}
    running = _running_model(zones) if model is None else model_of(model)
    inputs = find_inputs([*(sources_of(data, "labelled data") if data else []), folder], input_kind, finder=finder)
    tests = find_inputs(sources_of(test, "labelled data"), input_kind, finder=finder) if test else []
    trained_on = {each.path.resolve() for each in inputs if each.path}
    if both := [each.path for each in tests if each.path and each.path.resolve() in trained_on]:
        raise UserError(f"{both[0]} is given both to train on and with --test")
    with threadpool_limits(1):  # as in the command: the matrices are small, and waiting threads burn CPU
        new, scored = retrain_on(running, inputs, tests, options_of(options), progress)

    worse, better = mistakes_only_of(scored, NEW, RUNNING), mistakes_only_of(scored, RUNNING, NEW)
    new = replace(new, card=new.card | {"compared": {"model": running.id, "worse": len(worse), "better": len(better)}})
    if path:
        save_model(new, path)
    unmet = [
        each.mark
        for each, result in zip(inputs, scored, strict=False)
        if isinstance(each, MarkedInput) and not each.is_met(result.outcomes[NEW].detections)
    ]
    by_action = {name: figures_of(scored, at)["by_action"] for name, at in (("running", RUNNING), ("new", NEW))}
    return RetrainedModel(new, running, worse, better, unmet, by_action, len(tests))


def _running_model(zones: set[str]) -> Model:
    from schemas.settings import load_settings
    from streams.topics.model_table import model_in_force  # imports Kafka

    if not zones:
        raise UserError("no mark is of a live zone, so say what to compare with: --model, such as starter, or --zone")
    models = {zone: model_in_force(load_settings(), zone) for zone in sorted(zones)}
    if len({each.id for each in models.values()}) > 1:
        raise UserError(f"the marks' zones {', '.join(models)} run different models: choose one with --zone")
    return model_of(models[min(models)])
