"""Random scenes, as varied as we can make them: what the starter model learns from."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from models.method import Take
from models.takes import make_take
from producers.simulator.camera import Camera
from producers.simulator.performance import ACTIONS, TRAVELLING, Captures, Performance, Step, perform
from producers.simulator.sightings import ORIGIN_US, simulate
from schemas.errors import UserError
from schemas.labels import OTHER

_ON_THE_SPOT = [action for action in ACTIONS if action not in TRAVELLING]
_HARD_TO_TELL = ["clap", "punch", "throw", "wave_one"]
_OF_THE_ARMS = [*_HARD_TO_TELL, "wave_two"]


def read_captures(path: Path) -> Captures:
    """From a NumPy archive whose keys are action/PERSON/ACTION/TAKE, in millimetres. Other keys are left alone."""
    captures: dict[str, list[np.ndarray]] = {}
    try:
        with np.load(path) as archive:
            for key in sorted(archive.files):
                if key.startswith("action/"):
                    captures.setdefault(key.split("/")[-2], []).append(archive[key] / 1000)
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise UserError(f"{path} is not a readable .npz archive of motions ({error})") from error
    if not captures or any(motion.shape[1:] != (16, 3) for motions in captures.values() for motion in motions):
        raise UserError(f"{path} needs arrays of shape (poses, 16, 3) named action/PERSON/ACTION/TAKE")
    return captures


def random_take(seed: int, captures: Captures | None = None) -> Take:
    show, camera, damage = random_scene(seed, captures)
    return make_take(f"{seed}_scene", simulate(show, [camera], damage=damage), show.labels, ORIGIN_US)


def random_scene(seed: int, captures: Captures | None = None) -> tuple[Performance, Camera, float]:
    """A new person for about 20 s, a new camera, and how poor its silhouettes are."""
    rng = np.random.default_rng([seed, 1])
    u, kind = rng.uniform, rng.choice(["spot", "passing", "close", "idle"], p=[0.62, 0.22, 0.07, 0.09])
    # People mostly face a camera or pass across it.
    facing_deg = rng.choice([180 + rng.normal(0, 14), rng.choice([90, 270]) + rng.normal(0, 16), u(0, 360)])
    distance_m, view_m, aim_m, radius_m = np.exp(u(np.log(2.4), np.log(9))), u(2.2, 4), u(0.8, 1.2), u(0.8, 1.3)
    script: list[Step]
    if kind == "passing":
        facing_deg = rng.choice([90, 270]) + rng.normal(0, rng.choice([8, 45]))
        radius_m, view_m = u(2, 4), u(2.1, 4.5)
        distance_m = radius_m + u(2, 8)
        script = [
            step for _ in range(3) for step in (str(rng.choice(TRAVELLING)), ("empty", 1.5))[: rng.integers(1, 3)]
        ]
    elif kind == "idle":
        script = [("idle", u(8, 14)), OTHER, ("stand", u(1, 5)), OTHER]
    else:
        if kind == "close":  # a webcam, which sees no legs
            distance_m, view_m, aim_m = u(1.3, 2.5), u(1.2, 1.8), u(1.3, 1.5)
        names = _OF_THE_ARMS if kind == "close" else [*_ON_THE_SPOT, *_HARD_TO_TELL, "walk"]
        steps = [*rng.choice(names, 4).tolist(), str(rng.choice([OTHER, OTHER, "idle"]))]
        script = [(name, u(3, 6) if name == "idle" else u(1.2, 4.5)) for name in rng.permutation(steps).tolist()]
        script = [step[0] if step[0] == "walk" else step for step in script]
    recorded = captures if kind == "spot" and rng.random() < 0.15 else None
    show = perform(script, seed, facing_deg=facing_deg, pause_s=(0.1, 1.3), radius_m=radius_m, captures=recorded)
    height_m = u(0.7, 1.8) if rng.random() < 0.6 else u(1.8, min(4, 1.2 + 0.6 * distance_m))
    lens_deg = 2 * np.degrees(np.arctan(view_m / 2 / np.hypot(distance_m, height_m - aim_m)))
    rows = round(view_m * u(32, 75))
    fps = rng.choice([10, 12.5, 15, 15, 15, 25]) * u(0.97, 1.03)
    camera = Camera("cam", 0, distance_m, height_m, lens_deg, aim_m, rng.normal(0, 2), fps, (rows * 3 // 2, rows))
    return show, camera, 0 if rng.random() < 0.15 else u(0.2, 1)
