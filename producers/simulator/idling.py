"""Standing about, and movements that are no action."""

from collections.abc import Callable

import numpy as np

from producers.simulator.exercises import both, is_seated
from producers.simulator.pose import CHANNELS, ZERO, Timeline, pose, raised, reaching


def standing_pose(rng: np.random.Generator) -> np.ndarray:
    u = rng.uniform
    arms, knee = (u(-6, 8), u(2, 12), -u(0, 50), u(5, 28)), u(0, 8)
    return pose(both(ZERO, arms, (knee / 2, u(-2.5, 1.5) if rng.random() < 0.6 else u(1, 6), knee, 0)), lean=u(-3, 5))


def hand_on_hip(rng: np.random.Generator) -> np.ndarray:
    u = rng.uniform
    return np.array([-u(10, 25), u(30, 45), -u(65, 90), u(75, 100)])


def _parked_arms(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Places where people leave their hands."""
    u = rng.uniform
    for_both = [
        reaching(-u(0.2, 0.3), -u(0.15, 0.25), 0.17, 40),  # folded
        hand_on_hip(rng),
        np.array([-u(5, 18), u(10, 18), -40, u(30, 50)]),  # in the pockets
        np.array([-u(20, 35), u(8, 16), -85, u(45, 75)]),  # behind the back
        reaching(-0.14, -u(0.38, 0.46), 0.16),  # clasped
        reaching(-0.12, -u(0.1, 0.28), u(0.2, 0.3), 15),  # holding something to read
    ]
    for_one = [
        reaching(-0.08, u(0.08, 0.14), 0.08, u(5, 50)),  # at the ear
        reaching(-0.14, u(0.02, 0.12), 0.15, u(5, 50)),  # at the mouth
        reaching(-0.2, -u(0.05, 0.2), 0.28, 70),  # showing a watch
    ]
    arm = (choices := for_both + for_one)[choice := rng.integers(len(choices))]
    if choice < len(for_both) and rng.random() < 0.75:
        return {"left": arm, "right": arm}
    return {str(rng.choice(["left", "right"])): arm}


def _shifted(line: Timeline, base: np.ndarray) -> np.ndarray:
    rng = line.rng
    key = pose(base, twist=rng.normal(0, 9), tilt=rng.normal(0, 2), lean=line.rest[0] + rng.normal(0, 2.5))
    if is_seated(line.rest):
        return key
    sway, slack = rng.normal(0, 3), rng.uniform(0, 14, 2) * rng.permutation([0, 1])
    for name, sign, knee in zip(("left_leg", "right_leg"), (1, -1), slack, strict=True):
        key = pose(key, **{name: line.rest[CHANNELS[name]] + np.array([knee * 0.6, sign * sway, knee, 0])})
    return key


def _shuffle(line: Timeline, base: np.ndarray) -> np.ndarray:
    """A small step or two, which may turn the figure."""
    rng = line.rng
    turn, ahead, aside = rng.normal(0, 22), rng.normal(0, 7), rng.uniform(0, 8)
    for name in rng.permutation(["left_leg", "right_leg"]):
        base = pose(base, turn=base[3] * 0.8 + turn / 2)
        line.to(pose(base, **{name: (12 + ahead, aside, rng.uniform(20, 38), 12)}), rng.uniform(0.25, 0.4))
        line.to(base, rng.uniform(0.25, 0.4))
    return base


def stand(line: Timeline, seconds: float) -> None:
    line.to(line.rest, seconds)


def idle(line: Timeline, seconds: float) -> None:
    """Shift about: weight, feet and hands."""
    rng, key = line.rng, line.rest
    while line.now_s < seconds - 2.5:
        choice = rng.random()
        if choice < 0.35:
            arms = {side: line.rest[CHANNELS[side]] for side in ("left", "right")}
            key = pose(key, **arms | (_parked_arms(rng) if rng.random() < 0.7 else {}))
        if choice > 0.8 and not is_seated(line.rest):
            key = _shuffle(line, key)
        else:
            key = _shifted(line, key)
            line.to(key, rng.uniform(0.6, 1.4))
        line.to(key, min(rng.exponential(1), max(seconds - line.now_s - 1, 0)))
    line.to(line.rest, max(seconds - line.now_s, 0.6))


def _visit(line: Timeline, key: np.ndarray, way_s: float, hold_s: float) -> None:
    line.to(key, way_s)
    line.to(key, hold_s)
    line.to(line.rest, way_s * line.rng.uniform(0.9, 1.3))


def _park(line: Timeline) -> None:
    u = line.rng.uniform
    _visit(line, pose(_shifted(line, line.rest), **_parked_arms(line.rng)), u(0.5, 1), u(0.6, 2.5))


def _point(line: Timeline) -> None:
    u = line.rng.uniform
    arm = raised(u(40, 150), u(-15, 100), u(-20, 40), u(0, 35))
    _visit(line, pose(line.rest, right=arm, twist=u(-20, 25), lean=u(-3, 14)), u(0.6, 1.2), u(0.7, 2))


def _scratch(line: Timeline) -> None:
    u = line.rng.uniform
    arm = reaching(-u(0.05, 0.3), u(-0.35, 0.28), u(0.02, 0.14), u(20, 85))
    line.to(pose(line.rest, right=arm), u(0.5, 1))
    for _ in range(line.rng.integers(3, 9)):
        line.to(pose(line.rest, right=arm), u(0.15, 0.3))
    line.to(line.rest, u(0.5, 1))


def _stretch(line: Timeline) -> None:
    u = line.rng.uniform
    arms = raised(u(70, 170), u(0, 100), u(0, 90), u(0, 120))
    _visit(line, pose(both(line.rest, arms), lean=u(-12, 3), tilt=u(-15, 15)), u(0.9, 1.6), u(1, 2.2))


def _sway(line: Timeline) -> None:
    rng, u = line.rng, line.rng.uniform
    base = pose(line.rest, **_parked_arms(rng)) if rng.random() < 0.5 else line.rest
    channel, size = [("tilt", u(8, 28)), ("twist", u(25, 65)), ("turn", u(25, 90))][rng.integers(3)]
    for way in (1, -1, 1)[: rng.integers(1, 4)]:
        line.to(pose(base, **{channel: way * size}), u(0.7, 1.4))
    line.to(line.rest, u(0.7, 1.2))


def _talk(line: Timeline) -> None:
    """Hands that move at random, as in speech or at a workbench."""
    rng, u = line.rng, line.rng.uniform
    sides, top = ("right", "left")[: rng.integers(1, 3)], u(-0.25, 0.1)
    key = pose(line.rest, lean=u(-2, 18))
    for _ in range(rng.integers(3, 8)):
        for side in sides:
            if rng.random() < 0.7:
                key = pose(key, **{side: reaching(u(-0.15, 0.25), u(-0.45, top), u(0.12, 0.38), u(5, 40))})
        line.to(key, u(0.45, 1))
    line.to(line.rest, u(0.5, 0.9))


def _flail(line: Timeline) -> None:
    """Any poses at all, one after another."""
    rng, u = line.rng, line.rng.uniform
    sides = ("right", "left")[: rng.integers(1, 3)]
    for _ in range(rng.integers(2, 5)):
        arms = {side: raised(u(0, 130), u(-30, 120), u(-80, 60), u(0, 120)) for side in sides}
        line.to(pose(_shifted(line, line.rest), lean=u(-5, 22), tilt=rng.normal(0, 6), **arms), u(0.7, 1.4))
    line.to(line.rest, u(0.6, 1.1))


def _lift_foot(line: Timeline) -> None:
    u = line.rng.uniform
    leg = (u(-20, 35), u(0, 18), u(25, 95), 25)
    _visit(line, pose(line.rest, right_leg=leg, lean=u(0, 15)), u(0.6, 1.1), u(0.4, 1.5))


def _step_about(line: Timeline) -> None:
    key = line.rest
    for _ in range(line.rng.integers(1, 4)):
        key = _shuffle(line, key)
    line.to(line.rest, 0.8)


_UPPER_BODY: list[Callable[[Timeline], None]] = [_park, _park, _point, _scratch, _stretch, _talk, _talk, _flail]


def other(line: Timeline, seconds: float) -> None:
    choices = _UPPER_BODY if is_seated(line.rest) else [*_UPPER_BODY, _sway, _lift_foot, _step_about]
    while not line.keys or line.now_s < seconds - 2:
        choices[line.rng.integers(len(choices))](line)
