"""People who do nothing in particular, to be learnt beside a user's own examples."""

from dataclasses import replace
from functools import cache

import numpy as np

from models.method import Take
from producers.simulator.camera import Camera
from producers.simulator.performance import perform
from producers.simulator.scenes import Scene
from schemas.labels import OTHER

SCENES = 48


@cache
def background_takes() -> list[Take]:
    """A few minutes of footage rarely shows enough fidgeting to teach a model to ignore it."""
    takes = []
    for seed in range(SCENES):
        rng = np.random.default_rng([seed, 2])
        show = perform([("idle", 5), OTHER, OTHER, OTHER], seed, pause_s=(0.2, 0.8))
        camera = Camera("cam", rng.uniform(0, 360), rng.uniform(3.5, 7), rng.uniform(1, 2.8), fps=12.5)
        takes.append(replace(Scene(show, camera, damage=0.5).take(), labels=[], background=True))
    return takes
