"""Random scenes of daily life and falls, before cameras in a room: what the starter's body network learns from."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from models.default.body_trainer import BodyExample
from producers.simulator import skeleton as sk
from producers.simulator.camera import Camera
from producers.simulator.finder import observe
from producers.simulator.performance import CHORE, GESTURE, STROLL, Captures, Performance, Step, perform
from producers.simulator.scenes import random_scene
from schemas.labels import OTHER, Label

KINDS = {
    "fall": 0.32,
    "rest": 0.19,  # lying down on purpose
    "daily": 0.17,
    "pair": 0.16,  # with somebody in front
    "exercise": 0.16,  # the scenes of scenes.py
}
CAMERAS = 3  # that see each scene, one at a time
_WALKS = ["walk", STROLL]
_DAILY = _WALKS * 2 + ["housework", "crouch", "sit_down"] * 2 + ["bend", "idle", OTHER, CHORE, GESTURE]
_PAIR = ["punch_somebody", "kick_somebody"] * 2 + ["greet"] * 4 + ["stagger", "stagger", "housework", OTHER, OTHER]
_CAPTURED_SHARE = 0.25
_BYSTANDER_SHARE = 0.4
_ROWS = 120  # of a picture
_ALONG_SIGHT_SHARE = 0.3  # of cameras look along the body, where lying is hard to see, or across a pair
_FALL_SPAN_S = (-0.4, 1.4)  # around the landing: a fall is known by its end, and by the person staying down
_BLOW_SPAN_S = (-0.2, 0.85)  # around the moment of the longest reach


def room_examples(seed: int, captures: Captures) -> Iterator[BodyExample]:
    """One new person, as each camera's finder would report them."""
    rng = np.random.default_rng([seed, 3])
    kind, cameras, other, recorded = str(rng.choice(list(KINDS), p=list(KINDS.values()))), [], None, None
    if kind == "exercise":
        scene = random_scene(seed, captures, str(rng.choice(["spot", "spot", "facing", "passing"])), chores=1)
        show, cameras = scene.show, [replace(scene.camera, size=(_ROWS * 3 // 2, _ROWS))]
    else:
        recorded = captures if kind != "pair" and rng.random() < _CAPTURED_SHARE else None
        pause_s = (0.05, rng.choice([0.2, 1.2]))
        show = perform(_script(kind, rng), seed, pause_s=pause_s, radius_m=rng.uniform(0.8, 2.4), captures=recorded)
    show = replace(show, labels=[_telling_part(show, label, kind == "pair") for label in show.labels])
    if kind == "pair" or (not recorded and rng.random() < _BYSTANDER_SHARE):  # a dancer's leg is too like a kick
        other = _other_person(show, kind == "pair", rng)
    # The cameras look at the middle of the room, and must see the scene's main event more often than not.
    main = next((each for each in show.labels if each.action in ("fall", "lie_down")), show.labels[-1])
    middle = show.joints[int((main.start_s + main.end_s) / 2 * sk.RATE), sk.PELVIS] * [1, 0, 1]
    spine = np.diff(show.joints[min(int(main.end_s * sk.RATE), len(show.joints) - 1), [sk.PELVIS, sk.NECK]], axis=0)[0]
    bearing_deg = (main.facing_deg or 0) + 90 if kind == "pair" else np.degrees(np.arctan2(-spine[0], spine[2]))
    cameras += [_camera(bearing_deg, rng) for _ in range(CAMERAS - len(cameras))]
    for number, camera in enumerate(cameras):
        shift = (
            rng.normal(0, 0.35 * camera.distance_m * np.tan(np.radians(camera.lens_deg / 2)), 3) * [1, 0, 1] - middle
        )
        shift *= kind != "exercise" or number > 0
        yield observe(replace(show, joints=show.joints + shift), camera, None if other is None else other + shift, rng)


def _telling_part(show: Performance, label: Label, single_blow: bool) -> Label:
    """Falls and single blows begin like many other movements, so only their decisive part is learnt."""
    joints = show.cut(label.start_s, label.end_s).joints
    if label.action == "fall":
        neck_m = joints[:, sk.NECK, 1]
        pose, span_s = (neck_m < neck_m.min() + 0.1).argmax(), _FALL_SPAN_S
    elif single_blow and label.action in ("punch", "kick"):
        ends = [sk.L_WRIST, sk.R_WRIST] if label.action == "punch" else [sk.L_ANKLE, sk.R_ANKLE]
        reach_m = ((joints[:, ends] - joints[:, :1]) @ (sk.turned(sk.FRONT, label.facing_deg or 0) + sk.UP)).max(axis=1)
        pose, span_s = (reach_m > reach_m.max() - 0.08).argmax(), _BLOW_SPAN_S
    else:
        return label
    at_s = label.start_s + pose / sk.RATE
    return replace(label, start_s=at_s + span_s[0], end_s=at_s + span_s[1])


def _script(kind: str, rng: np.random.Generator) -> list[Step]:
    def daily(count: int) -> list[Step]:
        return [name if name in _WALKS else (name, rng.uniform(1.5, 4)) for name in rng.choice(_DAILY, count).tolist()]

    start: list[Step] = [("stand", rng.uniform(0.2, 1.5))]
    lying: list[Step] = [(str(rng.choice(["stand", "idle"])), rng.uniform(1.8, 3.5))]
    lying += ["get_up"] * (rng.random() < 0.35)
    if kind == "fall":
        before = rng.choice(["walk", "sit_down", "housework", "idle", "lie_down"], p=[0.42, 0.22, 0.14, 0.1, 0.12])
        return [
            *start,
            *daily(int(rng.integers(2))),
            str(rng.choice(_WALKS)) if before == "walk" else (str(before), 2),
            "fall",
            *lying,
        ]
    if kind == "rest":
        return [*start, *daily(1), *["sit_down"] * (rng.random() < 0.25), "lie_down", *lying]
    if kind == "pair":
        return [*start, *["walk"] * (rng.random() < 0.4), (str(rng.choice(_PAIR)), 3), ("stand", 1)]
    return [*start, *daily(4), "walk"]


def _camera(bearing_deg: float, rng: np.random.Generator) -> Camera:
    """On a shelf or high on a wall, and often too near to see the whole floor."""
    u = rng.uniform
    distance_m = float(np.exp(u(np.log(2), np.log(7))))
    height_m = u(0.4, 1.7) if rng.random() < 0.36 else u(1.7, 2.6 + 0.2 * distance_m)
    lens_deg = np.clip(2 * np.degrees(np.arctan(0.85 * np.exp(u(0, 1.05)) / distance_m)), 18, 80)
    size = (round(_ROWS * rng.choice([4 / 3, 16 / 9])), _ROWS)
    along = rng.random() < _ALONG_SIGHT_SHARE
    azimuth_deg = bearing_deg + rng.choice([0, 180]) + rng.normal(0, 15) if along else u(0, 360)
    return Camera("cam", azimuth_deg, distance_m, height_m, lens_deg, u(0.5, 1.35), rng.normal(0, 3), size=size)


def _other_person(show: Performance, in_front: bool, rng: np.random.Generator) -> np.ndarray:
    """Where somebody else stands at each pose. In front, they are there for the last step, and may then back away."""
    u, count = rng.uniform, len(show.joints)
    if not in_front:
        return (rng.normal(0, u(0.5, 1.5), 3) + sk.wander(rng, count, 3, 3 * sk.RATE) * u(0, 1)) * [1, 0, 1]
    last = show.labels[-1]
    at, ahead = int((last.start_s + last.end_s) / 2 * sk.RATE), sk.turned(sk.FRONT, last.facing_deg or 0)
    struck, since = last.action != OTHER, (np.arange(count) - at) / sk.RATE
    away = u(0.7, 1.3) if struck else u(0.3, 1.3)
    away += sk.eased(since / u(0.6, 1.2)) * u(0, 1) * (rng.random() < (0.7 if struck else 0.2))
    away += sk.eased(-since / 1.5) * u(0, 1) * (rng.random() < (0.2 if struck else 0.6))
    return show.joints[at, sk.PELVIS] * [1, 0, 1] + np.outer(away, ahead)
