"""What training does for every method: checks the data, writes the card, and scores data that was left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from models.method import Progress, Take, Window
from models.metrics import NO_ANSWER, Confusion, Tally, detections_of, tally
from models.registry import load_recognizer, method_named
from models.takes import run_take, windows_between
from models.views import nearest_view
from schemas.errors import UserError
from schemas.labels import OTHER, Label
from schemas.model_file import Model

ENOUGH_EXAMPLES = 5
MAX_ACTIONS = 100
SIDES = ("behind", "the right", "the front", "the left")

Split = tuple[str, list[Take], list[Take]]
"""How the data was divided, the part to train on, and the part left out."""


def train_model(takes: Sequence[Take], method: str, options: Mapping[str, str], progress: Progress) -> Model:
    warnings = check_examples(takes)
    takes = [replace(take, labels=[each for each in take.labels if _seen(take, each)]) for take in takes]
    model = method_named(method).train(takes, options, progress)
    card = {
        "examples": dict(sorted(_examples(takes).items())),
        "people": sorted({take.person for take in takes if not take.background}),
        "warnings": warnings,
        "held_out": None,
    }
    return replace(model, card=card | model.card)


def check_examples(takes: Sequence[Take]) -> list[str]:
    """Refuses data that nothing can be learnt from, and warns about thin data."""
    labelled = [(take, label) for take in takes for label in take.labels if label.action != OTHER]
    if not labelled:
        raise UserError("the data has no labelled action to learn from")
    unseen = [
        f"{label.action} at {label.start_s:g} s of {take.name}" for take, label in labelled if not _seen(take, label)
    ]
    if len(unseen) == len(labelled):
        raise UserError(
            "no camera saw anybody during any labelled action; "
            "if the videos are white on black already, pass --input silhouettes"
        )
    counts = _examples(takes)
    if len(counts) > MAX_ACTIONS:
        raise UserError(f"the labels name {len(counts)} actions, and the limit is {MAX_ACTIONS}")

    warnings = []
    if unseen:
        warnings.append(
            f"nobody was seen during {len(unseen)} of the labels, which were left out: {', '.join(unseen[:5])}"
        )
    if all(
        len(take.labels) == 1 and len(_during(take, take.labels[0])) == len(take.windows) for take, _ in labelled
    ) and len(labelled) == sum(not take.background for take in takes):
        warnings.append(
            "the data shows nothing but actions, so other movement may be taken for one; add some labelled `other`"
        )
    sides: dict[str, set[int]] = {}
    for take, label in labelled:
        bearings = {view.azimuth_deg for window in _during(take, label) for view in window.views}
        if label.facing_deg is not None and (known := [each for each in bearings if each is not None]):
            sides.setdefault(label.action, set()).update(nearest_view(label.facing_deg, known, len(SIDES)).tolist())
    for action, count in sorted(counts.items()):
        if count < ENOUGH_EXAMPLES:
            warnings.append(f"{action} has only {count} example{'s' * (count > 1)}; give it at least {ENOUGH_EXAMPLES}")
        if missing := [side for index, side in enumerate(SIDES) if index not in sides.get(action, {index})]:
            warnings.append(f"{action} was never seen from {' or '.join(missing)}, and may be missed from there")
    return warnings


def split_takes(takes: Sequence[Take]) -> Split | None:
    """Leave out about a quarter: of the people if that leaves every action, else of the takes, else of the examples."""
    actions = set(_examples(takes))
    for kind, names in (("people", [take.person for take in takes]), ("files", [take.name for take in takes])):
        distinct = sorted(set(names))
        left_out = distinct[-max(1, len(distinct) // 4) :]
        kept = [take for take, name in zip(takes, names, strict=True) if name not in left_out]
        rest = [take for take, name in zip(takes, names, strict=True) if name in left_out]
        if set(_examples(kept)) == actions == set(_examples(rest)):
            return f"{len(left_out)} of {len(distinct)} {kind} ({', '.join(left_out[:5])})", kept, rest
    return _split_examples(takes)


def _split_examples(takes: Sequence[Take]) -> Split | None:
    """Cuts out every fourth example of each action, with a second before it."""
    kept, rest, counts = [], [], Counter[str]()
    for take in takes:
        chosen = []
        for label in take.labels:
            if label.action != OTHER and _seen(take, label):
                counts[label.action] += 1
                chosen += [label] if counts[label.action] % 4 == 2 else []
        gone = {window.start_us for label in chosen for window in _during(take, label)}
        windows = [window for window in take.windows if window.start_us not in gone]
        kept.append(replace(take, windows=windows, labels=[each for each in take.labels if each not in chosen]))
        rest += [replace(take, windows=_during(take, label, 1), labels=[label]) for label in chosen]
    return ("every fourth example", kept, rest) if rest else None


def score_held_out(model: Model, how: str, rest: Sequence[Take]) -> dict[str, Any]:
    recognizer, answers = load_recognizer(model), []
    for take in rest:
        for label in take.labels:
            if label.action != OTHER:
                span_us = take.time_us(label.start_s), take.time_us(label.end_s)
                scores = recognizer.classify(_during(take, label, 4), *span_us) if _seen(take, label) else None
                answers.append((label.action, NO_ANSWER if scores is None else model.actions[int(np.argmax(scores))]))
    confusion = Confusion.of(answers)
    found = sum((tally(take.labels, detections_of(run_take(model, take), take.origin_us)) for take in rest), Tally())
    counts = zip(
        confusion.labelled, confusion.counts.diagonal().tolist(), confusion.counts.sum(1).tolist(), strict=True
    )
    return {
        "split": how,
        "accuracy": confusion.accuracy,
        "f1_50": found.f1(50) if any(len(take.labels) > 1 for take in rest) else None,
        "actions": {action: {"right": right, "total": total} for action, right, total in counts},
    }


def _examples(takes: Sequence[Take]) -> Counter[str]:
    return Counter(each.action for take in takes for each in take.labels if each.action != OTHER and _seen(take, each))


def _during(take: Take, label: Label, margin_s: float = 0) -> list[Window]:
    return windows_between(take, label.start_s - margin_s, label.end_s + margin_s)


def _seen(take: Take, label: Label) -> bool:
    return any(view.frame_count for window in _during(take, label) for view in window.views)
