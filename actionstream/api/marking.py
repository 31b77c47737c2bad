"""`mark` and `mark_missed`."""

import re
from datetime import datetime
from typing import Literal

from actionstream.api.arguments import PathLike, text_of, user_errors
from actionstream.api.marks import marks_folder
from actionstream.api.model_argument import ModelLike, model_of
from actionstream.inputs.opening import open_input
from actionstream.marking.adding import add_mark, event_at
from actionstream.marking.history import FileHistory, History, LiveHistory
from actionstream.offline.recognizing import Action
from schemas.errors import UserError
from schemas.labels import OTHER, action_name
from schemas.marks import Mark
from schemas.numbers import parse_seconds
from schemas.records import SECOND_US, Event
from schemas.settings import load_settings
from schemas.times import parse_time

__all__ = ["mark", "mark_missed"]

Moment = str | float | datetime
"""With an input, the time from its start. Otherwise ISO 8601, a time of day or Unix seconds."""

PRINTED_S = 0.005  # `recognize` rounds times by up to this, and `events` cuts them to whole seconds
_EVENT_ID = re.compile(r"(?!\d{9,10}$)[0-9a-f]{8,}")  # but not Unix seconds


@user_errors()
def mark(
    event: Event | Action | Moment,
    verdict: Literal["right", "wrong"],
    action: str | None = None,
    *,
    marks: PathLike = "marks",
    zone: str | None = None,
    subject: int | None = None,
    input: PathLike | None = None,
    model: ModelLike | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
) -> Mark:
    """Saves an event as right or wrong, with the seconds around it, in the folder `marks`. `action` is what it was.

    The event comes from `follow` or `recognize`, or is named by its id or by a time within it. For an event in a file,
    `model`, `input_kind` and `finder` are those that `recognize` was given.
    """
    if verdict not in ("right", "wrong"):
        raise UserError(f'the verdict is "right" or "wrong", not {verdict!r}')
    if verdict == "right" and action is not None:
        raise UserError(f"an event that was really {action} is wrong, not right")
    truth = OTHER if action is None else _action(action)
    if isinstance(event, Action):
        if event.end_s is None:
            raise UserError(f"that {event.action} has not ended yet: mark it when it has")
        input, zone, subject, expected = event.input, event.zone, event.subject, event.action
        event = (event.start_s + event.end_s) / 2
    else:
        expected = None
    history: History
    if input is not None:
        if isinstance(event, Event):
            raise UserError("a live event is in no input: leave out `input`")
        at_s = _seconds(event)
        history = _file_history(input, at_s, model, input_kind, finder)
        from_us, to_us = (history.origin_us + round((at_s + side) * SECOND_US) for side in (-PRINTED_S, PRINTED_S))
        found = event_at(history, from_us, to_us, zone, subject)
    elif isinstance(event, Event) or _EVENT_ID.fullmatch(str(event).strip().lower()):
        history = LiveHistory(load_settings())
        found = history.event(event.id if isinstance(event, Event) else str(event).strip().lower())
    else:
        at_us, history = _time_us(event), LiveHistory(load_settings())
        found = event_at(history, at_us, at_us + SECOND_US, zone, subject)
    if expected not in (None, found.action):
        raise UserError(f"this model finds {found.action} there, not {expected}: give the one that `recognize` had")
    truth = found.action if verdict == "right" else truth
    return add_mark(marks_folder(marks), history, found.zone, found.start_us, found.end_us, truth, found)


@user_errors()
def mark_missed(
    action: str,
    start: Moment,
    end: Moment,
    *,
    marks: PathLike = "marks",
    zone: str | None = None,
    input: PathLike | None = None,
    model: ModelLike | None = None,
    input_kind: str | None = None,
    finder: str | None = None,
) -> Mark:
    """Saves an action that gave no event, in a live `zone` or in an `input`. It may be new to the model."""
    truth = _action(action)
    history: History
    if input is not None:
        history = _file_history(input, _seconds(start), model, input_kind, finder)
        start_us, end_us = (history.origin_us + round(_seconds(each) * SECOND_US) for each in (start, end))
        if zone is None and len(zones := history.zones(end_us)) == 1:
            (zone,) = zones
    else:
        start_us, end_us, history = _time_us(start), _time_us(end), LiveHistory(load_settings())
    if zone is None:
        raise UserError("say where it was with --zone" + ", or in which file with --in" * (input is None))
    return add_mark(marks_folder(marks), history, zone, start_us, end_us, truth, None)


def _file_history(
    input: PathLike, near_s: float, model: ModelLike | None, input_kind: str | None, finder: str | None
) -> FileHistory:
    chosen = None if model is None else model_of(model)
    return FileHistory(open_input(text_of(input, "an input"), None, input_kind, finder), chosen, near_s)


def _action(text: str) -> str:
    try:
        return action_name(text)
    except ValueError as error:
        raise UserError(str(error)) from None


def _seconds(moment: Moment) -> float:
    try:
        return parse_seconds("the time", str(moment).strip())
    except ValueError as error:
        raise UserError(str(error)) from None


def _time_us(moment: Moment) -> int:
    return parse_time(str(moment))
