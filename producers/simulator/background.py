"""Simulated people, to be learnt beside a user's own examples."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from models.method import Take
from producers.simulator.camera import Camera
from producers.simulator.performance import Step, perform
from producers.simulator.scenes import Scene, random_scene
from schemas.labels import OTHER
from schemas.settings import user_folder
from schemas.writing import write_whole

SCENES, FEWEST_SCENES = 100, 40
_ON_THE_FLOOR: list[Step] = ["fall", "lie_down", "get_up"]
_SOURCES = ("producers/simulator/*.py", "producers/*.py", "models/*.py", "schemas/*.py")


def scene_count(effort: float) -> int:
    """A short training draws from few of them, and would spend most of its time simulating the rest."""
    return max(FEWEST_SCENES, round(SCENES * min(1, effort)))


@cache
def idle_takes(count: int) -> list[Take]:
    """A few minutes of footage rarely shows enough fidgeting to teach a model to ignore it."""
    return [_kept(_idle, seed) for seed in range(count)]


@cache
def rehearsal_takes(count: int) -> list[Take]:
    """Scenes like those that the starter model learnt from, so that taught actions are not confused with its own."""
    return [_kept(_upright, seed) for seed in range(count)] + [_kept(_on_floor, seed) for seed in range(count // 6)]


def _idle(seed: int) -> Take:
    rng = np.random.default_rng([seed, 2])
    show = perform([("idle", 10), OTHER, OTHER], seed, pause_s=(0.2, 0.8))
    camera = Camera("cam", rng.uniform(0, 360), rng.uniform(3.5, 7), rng.uniform(1, 2.8), fps=12.5)
    return replace(Scene(show, camera, damage=0.5).take(), labels=[])


def _upright(seed: int) -> Take:
    return random_scene(seed).take()


def _on_floor(seed: int) -> Take:
    return random_scene(seed, kind="spot", script=_ON_THE_FLOOR).take()


def _kept(simulate: Callable[[int], Take], seed: int) -> Take:
    """From the user's cache, since simulating takes longer than a short training. One that is unusable is ignored."""
    path = _cache_folder() / f"{simulate.__name__.lstrip('_')}-{seed}.pickle"
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        return pickle.loads(path.read_bytes())
    take = replace(simulate(seed), background=True)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, pickle.dumps(take))
    return take


@cache
def _cache_folder() -> Path:
    """Named after all the code that shapes a scene, so that no upgrade reads another version's."""
    root, digest = Path(__file__).parents[2], hashlib.sha256(np.__version__.encode())
    for pattern in _SOURCES:
        for path in sorted(root.glob(pattern)):
            digest.update(path.read_bytes())
    return user_folder("XDG_CACHE_HOME", ".cache") / f"scenes-{digest.hexdigest()[:12]}"
