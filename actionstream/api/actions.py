"""`recognize`."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import astuple, fields
from functools import partial
from typing import TYPE_CHECKING

from actionstream.api.arguments import Names, Sources, names_of, sources_of, user_errors
from actionstream.api.display import BLUE, Displayable, draw_timeline
from actionstream.api.model_argument import ModelLike, model_of
from actionstream.inputs.several import Result, all_items, open_inputs, run_on_each
from actionstream.offline.recognizing import Action, actions_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Action", "Actions", "recognize", "recognize_each"]


class Actions(list[Action], Displayable):
    """A list of actions, with a row for each in its DataFrame, and a timeline as its plot."""

    def _table(self) -> tuple[Sequence[str], Iterable[Sequence[object]]]:
        return [each.name for each in fields(Action)], map(astuple, self)

    def _draw(self, ax: Axes) -> None:
        several_zones = len({(each.input, each.zone) for each in self}) > len({each.input for each in self})
        several = len({each.subject for each in self}) > 1
        spans = (
            (
                (each.input, each.zone * several_zones, f"subject {each.subject}" * several, each.action),
                each.start_s,
                each.end_s,
                BLUE,
            )
            for each in self
            if each.end_s is not None
        )
        draw_timeline(ax, spans, "No action was found")


@user_errors()
def recognize(
    input: Sources,
    model: ModelLike | None = None,
    *,
    cameras: Names | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
) -> Actions:
    """The finished actions in videos, sessions, site files or recordings. A live input is read until Ctrl-C.

    Without `model`: the models that a recording names, else the starter. `input_kind="silhouettes"` says that the
    videos are white on black already. `finder` serves the cameras that name none.
    """
    results = recognize_each(input, model, cameras=cameras, input_kind=input_kind, finder=finder, keep_going=False)
    return Actions(each for each in all_items(results) if each.end_s is not None)


@user_errors()
def recognize_each(
    input: Sources,
    model: ModelLike | None = None,
    *,
    cameras: Names | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
    keep_going: bool = True,
) -> Generator[Result[Action]]:
    """Like `recognize`, but gives a result for each input, whose `items` come as they are found.

    A live input also gives each action when it starts. With `keep_going`, a bad input raises only from its own `items`.
    """
    chosen = None if model is None else model_of(model)
    inputs = open_inputs(sources_of(input), names_of(cameras), input_kind, finder, keep_going)
    return run_on_each(inputs, [partial(actions_in, name=name, model=chosen) for name, _ in inputs])
