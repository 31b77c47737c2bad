"""Adds taught actions to the starter model. Its networks stay as they are, and a new one is trained beside them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from models.default.mixing import MISTAKE
from models.default.options import DefaultOptions
from models.default.recognizer import TAUGHT
from models.default.trainer import fit
from models.method import Progress, Take
from models.metrics import Detection, detections_of
from models.registry import starter_model
from models.takes import count_examples, run_take
from schemas.labels import OTHER, Label
from schemas.marks import MARKS_PERSON
from schemas.model_file import Model

SAME_MOVEMENT = 0.5  # an event and a label are about one movement if they share this much of the shorter


def fit_beside_starter(takes: Sequence[Take], options: DefaultOptions, progress: Progress) -> Model:
    starter, own = starter_model(), [take for take in takes if not take.background]
    taught = {label.action for take in own for label in take.labels} - {OTHER}
    overrides: dict[str, set[str]] = {}
    marked, examples, confused = [], count_examples(own), Counter[tuple[str, str]]()
    for take in own:
        events = detections_of(run_take(starter, take), take.origin_us)
        corrections = list(dict.fromkeys(_corrections(events, take.labels, taught)))
        for label, said in corrections:
            confused[label.action, said] += 1
            # With no examples of what the starter said, overriding it may lose that action. So it takes good cause.
            if (
                said in taught
                or take.person == MARKS_PERSON
                or 2 * confused[label.action, said] > examples[label.action]
            ):
                overrides.setdefault(label.action, set()).add(said)
        mistakes = [label for label, _ in corrections if label.action == MISTAKE]
        marked.append(replace(take, labels=[*take.labels, *mistakes]))
    if not taught and not overrides:  # only movements that the starter ignores already
        return replace(starter, card=_card(starter))
    # The new network need not name the starter's other actions. It must only not take them for its own.
    rehearsed = [
        replace(take, labels=[each if each.action in taught else replace(each, action=OTHER) for each in take.labels])
        for take in takes
        if take.background
    ]
    return _joined(starter, fit([*marked, *rehearsed], options, progress), overrides)


def _corrections(events: list[Detection], labels: list[Label], taught: set[str]) -> Iterator[tuple[Label, str]]:
    """Where the labels contradict the starter: what is right, and what the starter said."""
    for event in events:
        during = [label for label in labels if _same_movement(event, label)]
        if any(label.action == event.action for label in during):
            continue
        if actions := [label for label in during if label.action != OTHER]:
            yield from ((label, event.action) for label in actions)
        elif during:
            yield Label(max(event.start_s, during[0].start_s), min(event.end_s, during[0].end_s), MISTAKE), event.action
        elif event.action in taught:  # every occurrence of a taught action is labelled
            yield Label(event.start_s, event.end_s, MISTAKE), event.action


def _same_movement(event: Detection, label: Label) -> bool:
    shared_s = min(event.end_s, label.end_s) - max(event.start_s, label.start_s)
    return shared_s > SAME_MOVEMENT * min(event.end_s - event.start_s, label.end_s - label.start_s)


def _joined(starter: Model, taught: Model, overrides: dict[str, set[str]]) -> Model:
    actions = sorted({*starter.actions, *taught.actions} - {MISTAKE})
    segmenter = dict(starter.settings["segmenter"])
    for name in ("start_evidence", "end_evidence"):
        evidence: dict[str, float] = {}
        for model in (taught, starter):
            evidence.update(zip(model.actions, model.settings["segmenter"][name], strict=True))
        segmenter[name] = [evidence[action] for action in actions]
    part = {name: taught.settings[name] for name in ("views", "spans")}
    part |= {
        "actions": taught.actions,
        "overrides": {action: sorted(said) for action, said in sorted(overrides.items())},
    }
    arrays = starter.arrays | {TAUGHT + name: array for name, array in taught.arrays.items()}
    settings = starter.settings | {"segmenter": segmenter, "taught": part}
    return replace(starter, actions=actions, arrays=arrays, settings=settings, card=_card(starter))


def _card(starter: Model) -> dict[str, str]:
    """The credits go wherever the starter's weights go."""
    return {"learnt_from": starter.card["learnt_from"]}
