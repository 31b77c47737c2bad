"""Simulated people, to be learnt beside a user's own examples."""

import hashlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from models.method import Take
from producers.processes import Job, process_count, run_jobs
from producers.simulator.camera import Camera
from producers.simulator.performance import Step, perform
from producers.simulator.scenes import Scene, random_scene
from schemas.labels import OTHER
from schemas.settings import user_folder
from schemas.writing import write_whole

SCENES, FEWEST_SCENES = 100, 40
_ON_THE_FLOOR: list[Step] = ["fall", "lie_down", "get_up"]
_SOURCES = ("producers/simulator/*.py", "producers/*.py", "models/*.py", "schemas/*.py")
_SCENE_COST_S = 0.15  # of CPU

_SceneKey = tuple[Callable[[int], Take], int]
"""What simulates a scene, and its seed."""


def scene_count(effort: float) -> int:
    """A short training draws from few of them, and would spend most of its time simulating the rest."""
    return max(FEWEST_SCENES, round(SCENES * min(1, effort)))


@cache
def idle_takes(count: int) -> list[Take]:
    """A few minutes of footage rarely shows enough fidgeting to teach a model to ignore it."""
    return _kept([(_idle, seed) for seed in range(count)])


@cache
def rehearsal_takes(count: int) -> list[Take]:
    """Scenes like those that the starter model learnt from, so that taught actions are not confused with its own."""
    return _kept([(_upright, seed) for seed in range(count)] + [(_on_floor, seed) for seed in range(count // 6)])


def _idle(seed: int) -> Take:
    rng = np.random.default_rng([seed, 2])
    show = perform([("idle", 10), OTHER, OTHER], seed, pause_s=(0.2, 0.8))
    camera = Camera("cam", rng.uniform(0, 360), rng.uniform(3.5, 7), rng.uniform(1, 2.8), fps=12.5)
    return replace(Scene(show, camera, damage=0.5).take(), labels=[])


def _upright(seed: int) -> Take:
    return random_scene(seed).take()


def _on_floor(seed: int) -> Take:
    return random_scene(seed, kind="spot", script=_ON_THE_FLOOR).take()


def _kept(scenes: Sequence[_SceneKey]) -> list[Take]:
    """From the user's cache, since simulating takes longer than a short training. The rest are made on all cores."""
    takes = {scene: take for scene in scenes if (take := _read(scene))}
    missing = [scene for scene in scenes if scene not in takes]
    jobs = [Job("a background scene", partial(_simulated, scene), "simulating") for scene in missing]
    with run_jobs(jobs, process_count([_SCENE_COST_S] * len(jobs))) as results:
        for scene, (take,) in zip(missing, results, strict=True):
            takes[scene] = take
            with suppress(OSError):
                _cache_folder().mkdir(parents=True, exist_ok=True)
                write_whole(_path(scene), pickle.dumps(take))
    return [takes[scene] for scene in scenes]


def _read(scene: _SceneKey) -> Take | None:
    """None if the cache has no usable one."""
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        return pickle.loads(_path(scene).read_bytes())
    return None


def _simulated(scene: _SceneKey) -> Iterator[Take]:
    simulate, seed = scene
    yield replace(simulate(seed), background=True)


def _path(scene: _SceneKey) -> Path:
    simulate, seed = scene
    return _cache_folder() / f"{simulate.__name__.lstrip('_')}-{seed}.pickle"


@cache
def _cache_folder() -> Path:
    """Named after all the code that shapes a scene, so that no upgrade reads another version's."""
    root, digest = Path(__file__).parents[2], hashlib.sha256(np.__version__.encode())
    for pattern in _SOURCES:
        for path in sorted(root.glob(pattern)):
            digest.update(path.read_bytes())
    return user_folder("XDG_CACHE_HOME", ".cache") / f"scenes-{digest.hexdigest()[:12]}"
