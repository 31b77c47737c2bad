"""Random scenes, as varied as we can make them: what the starter model learns from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from models.method import Take
from models.takes import make_take
from producers.simulator.camera import Camera
from producers.simulator.performance import (
    ACTIONS,
    CHORE,
    FLOOR_ACTIONS,
    GESTURE,
    HOP,
    TRAVELLING,
    Captures,
    Performance,
    Step,
    perform,
)
from producers.simulator.records import ORIGIN_US, simulate
from producers.simulator.skeleton import PELVIS, RATE, turned
from schemas.errors import UserError
from schemas.labels import OTHER, Label

KINDS = {
    "spot": 0.42,  # actions and other movements, about one place
    "facing": 0.14,  # arms that move in front of the body, where an outline says least
    "passing": 0.16,  # walks and runs, into the picture and out again
    "close": 0.05,  # a webcam, which sees no legs
    "idle": 0.2,
    "scrap": 0.03,  # something that moves and is no whole person
}
_ON_THE_SPOT = [action for action in ACTIONS if action not in (*TRAVELLING, *FLOOR_ACTIONS)]
_HARD_TO_TELL = ["clap", "punch", "throw", "wave_one"]
_ANY = [*_ON_THE_SPOT, *_HARD_TO_TELL, "walk"]
_CHOICES = {
    "spot": _ANY,
    "scrap": _ANY,
    "facing": [*_HARD_TO_TELL, "punch", "punch", "throw", "bowl"],
    "close": [*_HARD_TO_TELL, "wave_two"],
}
_CAPTURED_SHARE = 0.15
_DAILY_WORDS = ("dance", "wash", "balance_on")  # other kinds are left out, to test the model's silence
_PIECE_POSES = 5 * RATE


@dataclass(frozen=True)
class Scene:
    show: Performance
    camera: Camera
    damage: float
    motion: bool = True

    def take(self) -> Take:
        records = simulate(self.show, [self.camera], damage=self.damage, motion=self.motion)
        return make_take(f"simulated_{self.show.seed}", records, self.show.labels, ORIGIN_US)


def read_captures(path: Path) -> Captures:
    """From a NumPy archive whose keys are action/PERSON/ACTION/TAKE, in millimetres. Other keys are left alone."""
    captures: dict[str, list[np.ndarray]] = {}
    for key, motion in _read_archive(path, "action/").items():
        captures.setdefault(key.split("/")[-2], []).append(motion)
    return captures


def read_daily_captures(path: Path) -> Captures:
    """Walks, and movements that are no action, from an archive like CMU's, whose keys are TRIAL/DESCRIPTION."""
    captures: dict[str, list[np.ndarray]] = {}
    for key, motion in _read_archive(path, "").items():
        if "walk" in key:
            way = motion[-1, PELVIS] - motion[0, PELVIS]
            captures.setdefault("walk", []).append(turned(motion, np.degrees(np.arctan2(way[0], way[2]))))
        elif any(word in key for word in _DAILY_WORDS):
            starts = range(0, max(len(motion) - RATE, 1), _PIECE_POSES)
            captures.setdefault(OTHER, []).extend(motion[start : start + _PIECE_POSES] for start in starts)
    return captures


def _read_archive(path: Path, prefix: str) -> dict[str, np.ndarray]:
    """In metres."""
    try:
        with np.load(path) as archive:
            motions = {key: archive[key] / 1000 for key in sorted(archive.files) if key.startswith(prefix)}
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise UserError(f"{path} is not a readable .npz archive of motions ({error})") from error
    if not motions or any(motion.shape[1:] != (16, 3) for motion in motions.values()):
        raise UserError(f"{path} needs arrays of shape (poses, 16, 3) named {prefix}...")
    return motions


def random_scene(
    seed: int,
    captures: Captures | None = None,
    kind: str | None = None,
    chores: int = 0,
    script: list[Step] | None = None,
) -> Scene:
    """A new person for about 20 s, before a new camera. `kind` is one of KINDS, or else drawn by their shares.

    `chores` adds brisk movements that are no action. They are for the starter model alone: a user may want to teach a
    squat, and must not meet it as no action.
    """
    rng = np.random.default_rng([seed, 1])
    u, kind = rng.uniform, kind or str(rng.choice(list(KINDS), p=list(KINDS.values())))
    # People mostly face a camera or pass across it.
    facing_deg = rng.choice([180 + rng.normal(0, 14), rng.choice([90, 270]) + rng.normal(0, 16), u(0, 360)])
    distance_m, view_m, aim_m, radius_m = float(np.exp(u(np.log(2.5), np.log(9)))), u(2.2, 4), u(0.8, 1.2), u(0.7, 1.2)
    if kind == "facing":
        facing_deg, distance_m = 180 + rng.normal(0, 12), u(2.5, 5)
    elif kind == "passing":
        facing_deg = rng.choice([90, 270]) + rng.normal(0, rng.choice([8, 45]))
        radius_m, view_m = u(2, 4), u(2.1, 4.5)
        distance_m = radius_m + u(2, 8)
    elif kind == "close" or (kind == "idle" and rng.random() < 0.1):
        distance_m, view_m, aim_m, radius_m = u(1.5, 2.5), u(1.2, 1.8), u(1.3, 1.5), 0.4
    height_m = u(0.7, 1.8) if rng.random() < 0.6 else u(1.8, min(4, 1.2 + 0.6 * distance_m))
    lens_deg = 2 * np.degrees(np.arctan(view_m / 2 / np.hypot(distance_m, height_m - aim_m)))
    rows, fps = round(view_m * u(30, 70)), rng.choice([10, 12.5, 12.5, 15, 15, 15, 15, 25]) * u(0.97, 1.03)
    camera = Camera("cam", 0, distance_m, height_m, lens_deg, aim_m, rng.normal(0, 2), fps, (rows * 3 // 2, rows))

    recorded = captures if kind in ("spot", "facing") and rng.random() < _CAPTURED_SHARE else None
    script = script or _script(kind, chores, rng)
    show = perform(script, seed, facing_deg=facing_deg, pause_s=(0.1, 1.3), radius_m=radius_m, captures=recorded)
    labels, damage = list(_labels_in_view(show, camera)), 0 if rng.random() < 0.15 else u(0.2, 1)
    if kind == "scrap":
        first = int(rng.integers(5, 18))
        show, damage = replace(show, body=replace(show.body, shown=(first, first + int(rng.integers(1, 4))))), 0
    if kind in ("idle", "scrap"):  # training draws labelled spans far more often than unlabelled time
        labels = [Label(start_s, start_s + 3, OTHER) for start_s in range(0, int(show.duration_s) - 2, 3)]
    return Scene(replace(show, labels=labels), camera, damage, rng.random() > (0.7 if kind == "facing" else 0.15))


def _script(kind: str, chores: int, rng: np.random.Generator) -> list[Step]:
    if kind == "idle":
        return [("idle", rng.uniform(14, 22)), ("stand", rng.uniform(0.5, 3))]
    if kind == "passing":
        gaits = [*TRAVELLING * 3, HOP, HOP] if chores else TRAVELLING
        passes: list[list[Step]] = [[str(rng.choice(gaits)), ("empty", 1.5)] for _ in range(3)]
        return [step for steps in passes for step in steps[: 1 if rng.random() < 0.3 else 2]]
    names = _CHOICES[kind]
    chosen = rng.permutation(
        [*rng.choice(names, 4), OTHER, *[CHORE, GESTURE] * chores, *[GESTURE] * chores * (kind == "facing")]
    ).tolist()
    return [name if name == "walk" else (name, rng.triangular(1, 1.5, 5)) for name in chosen]


def _labels_in_view(show: Performance, camera: Camera) -> Iterator[Label]:
    """A hand or a foot at the picture's edge is not yet a walk."""
    across = camera.project(show.joints[:, PELVIS])[0][:, 0]
    times_s = np.flatnonzero((across > 0) & (across < camera.size[0])) / RATE
    for label in show.labels:
        if len(seen_s := times_s[(times_s >= label.start_s) & (times_s <= label.end_s)]) > 1:
            yield replace(label, start_s=float(seen_s[0]), end_s=float(seen_s[-1]))
