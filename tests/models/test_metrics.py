import runpy
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models import metrics
from models.metrics import NO_ANSWER, Confusion, Detection, Tally, tally
from schemas.labels import Label


def test_a_worked_example():
    # 0         10        20        30        40
    # [clap    ][other   ][kick    ][other   ]     labels
    #  [clap   ]  [clap ]  [k][bend]   [bend]      detections
    labels = [Label(0, 10, "clap"), Label(10, 20, "other"), Label(20, 30, "kick"), Label(30, 40, "other")]
    found = [
        Detection("clap", 1, 10, 2),
        Detection("clap", 12, 19, 13),
        Detection("kick", 21, 24, 24),
        Detection("bend", 24, 30, 26),
        Detection("bend", 33, 37, 35),
    ]
    figures = tally(labels, found, 1800).figures()
    assert figures["f1_50"] == 2 / 7
    assert figures["f1_10"] == 4 / 7
    assert (figures["true_match"], figures["misclassified"]) == (1, 0.5)
    assert (figures["false_match"], figures["false_strict"]) == (0.5, 1)  # the second clap is a neighbour's action
    assert figures["false_alarms_per_hour"] == 6
    assert figures["delay_p50_s"] == 3


def test_a_missed_action_is_misclassified_only_in_the_third_experiment():
    figures = tally([Label(0, 1, "clap")], []).figures()
    assert (figures["misclassified"], figures["misclassified_or_missed"]) == (0, 1)


def spans(actions):
    return st.lists(st.tuples(st.integers(0, 40), st.integers(1, 12), st.sampled_from(actions)), max_size=12)


@settings(max_examples=200)
@given(st.lists(st.tuples(spans(["a", "b", "c", "other"]), spans(["a", "b", "c"])), max_size=3))
def test_figures_agree_with_the_independent_scorer(shared, sessions):
    takes = [
        (
            [Label(start / 2, (start + length) / 2, action) for start, length, action in sorted(labels)],
            [Detection(action, start / 2, (start + length) / 2, start / 2 + 1) for start, length, action in found],
        )
        for labels, found in sessions
    ]
    score = runpy.run_path(str(shared / "tools" / "score.py"))["score"]
    expected = score(([asdict(label) for label in labels], [d._asdict() for d in found]) for labels, found in takes)
    figures = sum((tally(*take) for take in takes), Tally()).figures()
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=0.000501)


def test_work_grows_with_the_overlaps_and_not_with_all_pairs(monkeypatch):
    compared = []
    monkeypatch.setattr(metrics, "_share_of_union", lambda *pair: compared.append(pair) or 1)
    count = 20_000
    labels = [Label(2 * i, 2 * i + 1, "clap") for i in range(count)]
    assert tally(labels, [Detection("clap", 2 * i, 2 * i + 1, 2 * i) for i in range(count)]).f1() == 1
    assert len(compared) == count


def test_confusion_keeps_answers_that_no_label_has():
    confusion = Confusion.of([("b", "b"), ("a", "b"), ("a", "a"), ("a", NO_ANSWER)])
    assert confusion.answered == ["a", "b", NO_ANSWER]
    assert confusion.counts.tolist() == [[1, 1, 1], [0, 1, 0]]
    assert (confusion.accuracy, confusion.recall) == (0.5, {"a": 1 / 3, "b": 1})
    assert Confusion.of([]).accuracy is None
