"""Brisk, deliberate movements that are none of the starter's actions. The right side leads."""

from collections.abc import Callable

import numpy as np

from producers.simulator.exercises import both
from producers.simulator.idling import hand_on_hip
from producers.simulator.pose import Timeline, pose, raised, reaching


def _trace(line: Timeline) -> None:
    """One hand goes from point to point before the body, as in wiping, sorting or signalling."""
    rng, u = line.rng, line.rng.uniform
    ahead, beat_s = u(0.22, 0.45), u(0.3, 0.6)
    for step in range(rng.integers(2, 5)):
        arm = reaching(u(-0.38, 0.42), u(-0.3, 0.3), ahead, u(10, 60))
        line.to(pose(line.rest, right=arm, twist=rng.normal(0, 5)), beat_s if step else u(0.4, 0.7))
    line.to(line.rest, u(0.4, 0.8))


def _sweep(line: Timeline) -> None:
    """One hand goes across the body, once."""
    u = line.rng.uniform
    height = u(-0.28, 0.15)
    ends = (
        reaching(u(0.2, 0.5), height, u(0.1, 0.35), u(5, 40)),
        reaching(-u(0.15, 0.4), height, u(0.2, 0.4), u(30, 80)),
    )
    for arm, way_s in zip(line.rng.permutation(ends), (u(0.4, 0.8), u(0.25, 0.7)), strict=True):
        line.to(pose(line.rest, right=arm), way_s)
    line.to(line.rest, u(0.4, 0.8))


def _circle(line: Timeline) -> None:
    rng, u = line.rng, line.rng.uniform
    radius, aside, height, ahead = u(0.15, 0.4), u(-0.1, 0.1), u(-0.1, 0.12), u(0.25, 0.45)
    first, way, step_s = u(0, 2 * np.pi), rng.choice([-1, 1]), u(0.13, 0.25)
    for step in range(rng.integers(8, 12)):
        angle = first + way * step * np.pi / 4
        arm = reaching(aside + radius * np.sin(angle), height + radius * np.cos(angle), ahead, 35)
        line.to(pose(line.rest, right=arm), step_s if step else u(0.4, 0.7))
    line.to(line.rest, u(0.4, 0.8))


def _heave(line: Timeline) -> None:
    """Both hands push, lift or take something, once."""
    rng, u = line.rng, line.rng.uniform
    width, dip = u(-0.12, 0.12), u(0, 30) * rng.integers(2)
    near = both(line.rest, reaching(width, u(-0.25, 0.2), u(0.14, 0.28), u(10, 50)), (dip, 3, 2 * dip, 0))
    far = both(line.rest, raised(u(70, 165), u(-10, 20), 0, u(5, 40)))
    keys = [near, far, near][: rng.integers(2, 4)] if rng.random() < 0.75 else [far, near]
    for key in keys:
        line.to(key, u(0.3, 0.75))
    line.to(line.rest, u(0.4, 0.8))


def _curl(line: Timeline) -> None:
    rng, u = line.rng, line.rng.uniform
    low = np.array([u(0, 20), u(4, 18), u(-20, 25), u(10, 70)])
    high, beat_s = low + np.array([u(0, 25), 0, 0, u(115, 145) - low[3]]), u(0.45, 1)
    for arms in [high, low] * rng.integers(1, 3):
        line.to(both(line.rest, arms), beat_s)
    line.to(line.rest, 0.4)


def _swing(line: Timeline) -> None:
    """A bat, a racket or a broom goes round at waist or shoulder height."""
    rng, u = line.rng, line.rng.uniform
    height, two_handed, dip = u(-0.35, 0.1), rng.random() < 0.6, u(0, 15)
    base = both(line.rest, legs=(dip, u(2, 10), 2 * dip, 0))
    for side, up, way_s in ((1, u(0, 0.15), u(0.5, 0.9)), (0, -0.1, u(0.15, 0.3)), (-1, u(0, 0.2), u(0.15, 0.3))):
        ahead = 0.45 - 0.2 * abs(side)
        arms = {"right": reaching(side * (0.2 if two_handed else 0.4) - 0.14, height + up, ahead, 45)}
        if two_handed:
            arms["left"] = reaching(-side * 0.2 - 0.14, height + up, ahead, 45)
        line.to(pose(base, twist=side * u(15, 60), lean=u(0, 15), **arms), way_s)
    line.to(line.rest, u(0.6, 1))


def _squat(line: Timeline) -> None:
    u = line.rng.uniform
    thigh, way_s = u(70, 105), u(0.6, 1.2)
    low = both(line.rest, raised(u(60, 100), u(-10, 15), -20, u(0, 60)), (thigh, u(3, 22), thigh + u(20, 40), 0))
    line.to(pose(low, lean=u(15, 45)), way_s)
    line.to(line.rest, way_s)


def _lunge(line: Timeline) -> None:
    rng, u = line.rng, line.rng.uniform
    depth, way_s = u(0.6, 1), u(0.45, 0.8)
    base = both(line.rest, hand_on_hip(rng)) if rng.random() < 0.5 else line.rest
    base = pose(base, anchor=1)
    stepping = pose(base, right_leg=(35, 2, 50, 10))
    low = pose(base, right_leg=(85 * depth, 2, 90 * depth, 0), left_leg=(-u(8, 25), 2, 80 * depth, 50), lean=u(0, 15))
    for key in stepping, low, stepping, pose(line.rest, anchor=1):
        line.to(key, way_s)


_CHORES: list[Callable[[Timeline], None]] = [_trace, _sweep, _circle, _heave, _heave, _curl, _swing, _squat, _lunge]


def chore(line: Timeline, _seconds: float) -> None:
    _CHORES[line.rng.integers(len(_CHORES))](line)
