"""One figure working through a script."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from producers.simulator import chores, everyday, exercises, floor, gestures, idling, unknown
from producers.simulator import skeleton as sk
from producers.simulator.body import Body
from producers.simulator.gaits import gait
from producers.simulator.pose import Timeline, joints_of, loosened
from producers.simulator.skeleton import RATE
from schemas.labels import OTHER, Label

_KEYED: dict[str, Callable[[Timeline, float], None]] = {
    "bend": exercises.bend,
    "bowl": exercises.bowl,
    "clap": gestures.clap,
    "jump": exercises.jump,
    "jumping_jacks": exercises.jumping_jacks,
    "kick": exercises.kick,
    "punch": gestures.punch,
    "throw": gestures.throw,
    "wave_one": gestures.wave_one,
    "wave_two": gestures.wave_two,
}
CHORE, GESTURE, HOP, STROLL = "chore", "gesture", "hop", "stroll"
_QUIET = {OTHER: idling.other, "idle": idling.idle, "stand": idling.stand, "empty": idling.stand}
_EVERYDAY = {"housework": everyday.housework, "greet": everyday.greet, "stagger": everyday.stagger}
_NO_ACTION = _QUIET | _EVERYDAY | {CHORE: chores.chore, GESTURE: unknown.gesture, "crouch": floor.crouch}
_STEPS = _KEYED | _NO_ACTION | {"punch_somebody": everyday.punch_somebody, "kick_somebody": everyday.kick_somebody}
FLOOR_ACTIONS = ("fall", "get_up", "lie_down")
_ALSO_SEATED = {"clap", "wave_one", "wave_two", "stand_up", "fall", "lie_down", "housework", *_QUIET}
_ALSO_LYING = {"get_up", "idle", "stand", "empty"}
TRAVELLING = ("walk", "run")
ACTIONS = sorted([*_KEYED, *TRAVELLING, "jog", "sit_down", "stand_up", *FLOOR_ACTIONS])
_LABELS = {name: name for name in ACTIONS} | dict.fromkeys([OTHER, CHORE, GESTURE, HOP, "crouch", *_EVERYDAY], OTHER)
_LABELS |= {"punch_somebody": "punch", "kick_somebody": "kick", STROLL: "walk"}

Step = str | tuple[str, float]
"""An action or another step of docs/simulator.md, and about how many seconds."""

Captures = Mapping[str, Sequence[np.ndarray]]
"""Recorded motions by action: (poses, 16 joints, 3) in metres at 30 Hz, facing +z."""


@dataclass(frozen=True)
class Performance:
    body: Body
    joints: np.ndarray  # (poses, 16, 3)
    present: np.ndarray  # (poses,) bool
    labels: list[Label]
    seed: int

    @property
    def duration_s(self) -> float:
        return len(self.joints) / RATE

    def cut(self, start_s: float, end_s: float) -> Self:
        part = slice(round(start_s * RATE), round(end_s * RATE))
        labels = [
            replace(label, start_s=max(label.start_s - start_s, 0), end_s=min(label.end_s, end_s) - start_s)
            for label in self.labels
            if label.end_s > start_s and label.start_s < end_s
        ]
        return replace(self, joints=self.joints[part], present=self.present[part], labels=labels)


def perform(
    script: Iterable[Step],
    seed: int = 0,
    *,
    facing_deg: float | None = None,
    pause_s: tuple[float, float] = (1.0, 2.0),
    radius_m: float = 1.5,
    run_effort: tuple[float, float] = (0.0, 1.0),
    captures: Captures | None = None,
) -> Performance:
    """The seed picks the person and the style of each step.

    Walks and runs cross a circle of `radius_m`; a run's effort is between 0, a slow jog, and 1.
    An action that is in `captures` is played from one of those. The figure sits, lies down or rises where it must.
    """
    rng = np.random.default_rng(seed)
    body = Body.random(rng)
    actor = _Actor(rng, rng.uniform(0, 360) if facing_deg is None else facing_deg, radius_m, run_effort, captures or {})
    for step in script:
        name, seconds = (step, None) if isinstance(step, str) else step
        if name not in _LABELS and name not in _STEPS:
            raise ValueError(f"unknown step {name!r}; choose from {', '.join(sorted({*_LABELS, *_STEPS}))}")
        lying = floor.is_lying(actor.rest)
        stays_down = name in _ALSO_LYING or (name == "fall" and floor.is_on_bed(actor.rest))
        if (lying and not stays_down) or (name == "get_up" and not lying):
            actor.do("get_up" if lying else "lie_down", None)
            actor.do("stand", rng.uniform(*pause_s))
        seated = exercises.is_seated(actor.rest) and not floor.is_lying(actor.rest)
        if name == "stand_up" and not seated and not actor.visible:
            actor.rest = exercises.seated_pose(rng, actor.standing)
        elif (name == "stand_up" and not seated) or (seated and name not in _ALSO_SEATED):
            actor.do("stand_up" if seated else "sit_down", None)
            actor.do("stand", rng.uniform(*pause_s))
        if not actor.visible and name in ACTIONS and name not in TRAVELLING:
            actor.do("stand", rng.uniform(*pause_s))
        actor.do(name, seconds)
        if name in _LABELS:
            actor.do("stand", rng.uniform(*pause_s))
    joints = sk.with_bones(np.concatenate(actor.joints), body.bones) * body.scale
    return Performance(body, joints, np.concatenate(actor.present), actor.labels, seed)


@dataclass
class _Actor:
    rng: np.random.Generator
    facing_deg: float
    radius_m: float
    run_effort: tuple[float, float]
    captures: Captures

    def __post_init__(self) -> None:
        rng = self.rng
        self.rest = self.standing = idling.standing_pose(rng)
        self.left_handed = rng.random() < 0.3
        self.spot = np.array([1, 0, 1]) * rng.uniform(-0.3, 0.3, 3)
        self.joints: list[np.ndarray] = []
        self.present: list[np.ndarray] = []
        self.labels: list[Label] = []
        self.visible = False
        self._count = 0
        self._last_pose = np.zeros((16, 3))

    def do(self, name: str, seconds: float | None) -> None:
        rng, turn, metres = self.rng, 0.0, 0.0
        travelling = name in (*TRAVELLING, STROLL, HOP)
        if travelling:
            turn, metres = self._route()
        on_floor = name in (*FLOOR_ACTIONS, "crouch") or floor.is_lying(self.rest)
        joints = self._floor_motion(name, seconds) if on_floor else self._motion(name, seconds, metres)
        if not on_floor and self.left_handed != (rng.random() < 0.15):
            joints = sk.mirrored(joints)
        first, last = _moving_span(joints)
        ground = joints[:, sk.PELVIS] * [1, 0, 1]
        poses, steps = joints - ground[:, None], np.arange(len(joints))
        if self.visible:  # fade out the jump from the pose before
            poses += (self._last_pose - poses[0]) * (1 - sk.eased(steps / (0.5 * RATE)))[:, None, None]
        facing = self.facing_deg + turn * (sk.eased(steps / (0.6 * RATE)) if self.visible else np.ones(len(steps)))
        path = self.spot + np.cumsum(sk.turned(np.diff(ground, axis=0, prepend=ground[:1]), facing), axis=0)
        if not travelling and not on_floor and (stray := np.linalg.norm(path[-1]) - self.radius_m) > 0:
            path -= np.outer(steps / len(steps), sk.unit(path[-1]) * min(stray, 0.002 * len(steps)))
        self.joints.append(sk.turned(poses, facing[:, None]) + path[:, None])
        self.visible = name != "empty"
        self.present.append(np.full(len(joints), self.visible))
        self.spot, self.facing_deg, self._last_pose = path[-1], float(facing[-1]) % 360, poses[-1]
        if name in _LABELS:
            start_s, end_s = (round((self._count + at) / RATE, 3) for at in (first, last))
            self.labels.append(Label(start_s, end_s, _LABELS[name], round(self.facing_deg, 1) % 360))
        self._count += len(joints)

    def _route(self) -> tuple[float, float]:
        """The turn towards the far side of the circle, and the way there."""
        if not self.visible:
            self.spot = sk.turned(-sk.FRONT * self.radius_m, self.facing_deg)
            return 0.0, 2 * self.radius_m
        way = sk.turned(-sk.unit(self.spot), self.rng.uniform(-50, 50)) * self.radius_m - self.spot
        return (np.degrees(np.arctan2(-way[0], way[2])) - self.facing_deg + 180) % 360 - 180, float(np.linalg.norm(way))

    def _floor_motion(self, name: str, seconds: float | None) -> np.ndarray:
        line = Timeline(self.rng, self.rest if floor.is_lying(self.rest) else floor.upright(self.rest))
        if name in ("fall", "lie_down"):
            self.rest = floor.fall(line) if name == "fall" else floor.lie_down(line)
        elif name == "get_up":
            floor.get_up(line, self.standing)
            self.rest = self.standing
        else:
            {"crouch": floor.crouch, "idle": floor.stir}.get(name, idling.stand)(line, seconds or 2)
        return floor.joints_on_floor(line.track())

    def _motion(self, name: str, seconds: float | None, metres: float) -> np.ndarray:
        rng, line = self.rng, Timeline(self.rng, self.rest)
        was_seated = exercises.is_seated(self.rest)
        if name in ("sit_down", "stand_up"):
            self.rest = self.standing if was_seated else exercises.seated_pose(rng, self.standing)
        if name in self.captures and (name == "stand_up" or not was_seated):
            return _replayed(self.captures[name][int(rng.integers(len(self.captures[name])))], rng)
        if name in TRAVELLING:
            return joints_of(
                loosened(gait(name, rng, self.rest, seconds, metres, rng.uniform(*self.run_effort)), rng, 0.8)
            )
        if name == HOP:
            return unknown.hopping(rng, self.rest, metres)
        if name == STROLL:
            return joints_of(everyday.strolling(gait("walk", rng, self.rest, seconds, metres, 0), line))
        seconds = seconds or (2 if name == "empty" else rng.uniform(2.5, 4.5))
        if name == "jog":
            return joints_of(loosened(gait(name, rng, self.rest, seconds, 0, 0), rng, 0.8))
        if name in ("sit_down", "stand_up"):
            exercises.change_seat(line, self.rest)
        else:
            _STEPS[name](line, seconds)
        return joints_of(loosened(line.track(), rng, rng.uniform(0.1, 0.7)))


def _replayed(capture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At another pace, by the standard figure."""
    joints = sk.sampled(capture, np.arange(0, len(capture) - 1, rng.uniform(0.8, 1.35)))
    joints[..., 1] -= np.median(sk.clearance(joints[:5]))
    return sk.with_bones(joints, sk.BONES)


def _moving_span(joints: np.ndarray) -> tuple[int, int]:
    """From when some joint has left its first place, to when the last is near its final one."""
    left, arriving = (np.linalg.norm(joints - joints[end], axis=2).max(axis=1) > 0.08 for end in (0, -1))
    return int(left.argmax()), len(joints) - int(arriving[::-1].argmax())
