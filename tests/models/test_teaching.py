"""Teaching beside the starter model."""

from dataclasses import replace

import numpy as np
import pytest

from models.default.mixing import TaughtMix
from models.registry import starter_model
from models.takes import make_take
from models.training import train_model
from producers.simulator import ORIGIN_US, perform, ring, simulate
from producers.simulator.scenes import random_scene
from schemas.labels import OTHER, Label
from schemas.marks import MARKS_PERSON


def test_examples_of_what_the_starter_ignores_already_change_nothing():
    still = make_take("ann", simulate(perform([("stand", 4)], 1), ring(1)), [Label(1, 3, OTHER)], ORIGIN_US)
    rehearsal = replace(random_scene(0, kind="spot").take(), background=True)
    model, starter = train_model([still, rehearsal], "default", {"keep_starter": "true"}, float), starter_model()
    assert (model.actions, model.settings) == (starter.actions, starter.settings)
    assert all(np.array_equal(model.arrays[name], array) for name, array in starter.arrays.items())


def mixed(starter_chances, taught_chance, overrides):
    """The chances of no action, `clap` and the taught `fold`."""
    starter, taught = (np.log([[each]]) for each in (starter_chances, [1 - taught_chance, taught_chance]))
    return np.exp(TaughtMix(["clap"], ["fold"], overrides).mix(starter, taught))[0, 0]


def test_a_taught_action_gives_way_to_one_that_the_starter_suspects():
    assert mixed([0.99, 0.01], 0.95, {}).argmax() == 2
    assert mixed([0.6, 0.4], 0.95, {}) == pytest.approx([0.395, 0.4, 0.205], abs=0.005)
    assert mixed([0.1, 0.9], 0.95, {"fold": ["clap"]}) == pytest.approx([0.005, 0.045, 0.95], abs=0.005)


@pytest.mark.parametrize(
    ("person", "mistaken", "overrides"),
    [("ann", 1, {}), ("ann", 2, {"salute": ["jump"]}), (MARKS_PERSON, 1, {"salute": ["jump"]})],
)
def test_only_most_examples_or_a_mark_override_an_action_of_the_starter(person, mistaken, overrides):
    show = perform([*["jump"] * mistaken, *["other"] * (3 - mistaken)], 1, facing_deg=180)
    labels = [replace(label, action="salute") for label in show.labels]
    take = replace(make_take("ann", simulate(show, ring(1, fps=10)), labels, ORIGIN_US), person=person)
    model = train_model([take], "default", {"keep_starter": "true", "effort": "0.01"}, float)
    assert model.settings["taught"]["overrides"] == overrides
