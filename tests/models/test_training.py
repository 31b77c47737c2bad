from dataclasses import replace
from functools import cache

import pytest

from models.held_out import split_takes
from models.takes import count_examples, make_take, windows_during
from models.training import train_model
from producers.simulator import ORIGIN_US, Camera, perform, simulate
from schemas.errors import UserError
from schemas.labels import Label

TINY = {"effort": "0.01", "channels": "8"}


@cache
def take(name="ann_1", script=("kick", "bend")):
    show = perform(script, seed=1, facing_deg=180)
    return make_take(name, simulate(show, [Camera("front", 0)]), show.labels, ORIGIN_US)


def warnings(*takes):
    return train_model(takes, "default", TINY, lambda _: None).card["warnings"]


def test_it_warns_of_few_examples_and_missing_sides():
    assert warnings(take(script=("kick",))) == [
        "kick has only 1 example; give it at least 5",
        "kick was never seen from behind or the right or the left, and may be missed from there",
    ]


def test_a_label_during_which_nobody_is_seen_is_left_out():
    stray = replace(take(), labels=[*take().labels, Label(500, 502, "clap")])
    model = train_model([stray], "default", TINY, lambda _: None)
    assert model.actions == ["bend", "kick"]
    assert "clap at 500 s of ann_1" in model.card["warnings"][0]


def test_it_warns_when_nothing_but_actions_is_shown():
    assert "nothing but actions" in warnings(replace(take(), labels=[Label(0, take().duration_s, "kick")]))[0]


@pytest.mark.parametrize(("labels", "cause"), [([Label(1, 2, "other")], "no labelled"), ([Label(90, 91, "a")], "saw")])
def test_data_without_a_usable_action_is_refused(labels, cause):
    with pytest.raises(UserError, match=cause):
        warnings(replace(take(), labels=labels))


def test_the_same_data_and_seed_give_the_same_model():
    ids = [train_model([take()], "default", TINY | {"seed": seed}, lambda _: None).id for seed in "001"]
    assert ids[0] == ids[1] != ids[2]


def test_people_are_left_out_if_possible_and_else_files():
    how, kept, rest = split_takes([take("ann_1"), take("bob_1"), take("bob_2")])
    assert (how, len(kept), len(rest)) == ("1 of 2 people (bob)", 1, 2)
    assert split_takes([take("ann_1"), take("ann_2")])[0] == "1 of 2 files (ann_2)"
    assert split_takes([take()]) is None


def test_examples_left_out_of_one_recording_are_not_trained_on():
    _, kept, rest = split_takes([take(script=("kick",) * 5)])
    assert (count_examples(kept), count_examples(rest)) == ({"kick": 4}, {"kick": 1})
    assert not windows_during(kept[0], rest[0].labels[0])
