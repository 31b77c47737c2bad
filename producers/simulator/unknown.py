"""Movements that come close to the starter's gestures and gaits, and are none of them. The right side leads."""

import numpy as np

from producers.simulator import skeleton as sk
from producers.simulator.exercises import both
from producers.simulator.pose import Timeline, joints_of, loosened, pose, raised, reaching


def _draw_in_air(line: Timeline) -> None:
    """One large figure, round or with corners, with an arm that is nearly straight."""
    rng, u = line.rng, line.rng.uniform
    corners, radius, height = rng.choice([3, 4, 8, 8]), u(0.2, 0.48), u(-0.05, 0.2)
    first, way, lap_s = u(0, 2 * np.pi), rng.choice([-1, 1]), u(0.9, 2.2)
    order = [0, 2, 1, 3] if corners == 4 else range(corners + 1)
    for step, corner in enumerate(order):
        angle = first + way * corner * 2 * np.pi / corners
        arm = reaching(radius * np.sin(angle), height + radius * np.cos(angle), u(0.25, 0.45), 40)
        line.to(pose(line.rest, right=arm), lap_s / corners if step else u(0.4, 0.8))
    line.to(line.rest, u(0.4, 0.8))


def _bring_hands_together(line: Timeline) -> None:
    """Once: to fold the arms, to hold something to the chest, or to push it away."""
    rng, u = line.rng, line.rng.uniform
    near = both(line.rest, reaching(-u(0, 0.34), u(-0.25, 0.08), u(0.12, 0.25), u(5, 60)))
    wide = both(line.rest, raised(u(20, 90), u(40, 90), u(-30, 30), u(5, 70)))
    far = both(line.rest, reaching(u(-0.1, 0.08), u(-0.12, 0.12), u(0.42, 0.54), u(10, 60)))
    for key in [[near], [near, near], [wide, near], [near, far], [near, far, near]][rng.integers(5)]:
        line.to(key, u(0.3, 0.7))
    line.to(line.rest, u(0.4, 0.8))


def _reach_up(line: Timeline) -> None:
    """With one hand, the other or both, as to a shelf."""
    rng, u = line.rng, line.rng.uniform
    for _ in range(rng.integers(1, 3)):
        sides = [("right",), ("left",), ("right", "left")][rng.integers(3)]
        arms = {side: raised(u(90, 175), u(-10, 60), u(-20, 60), u(0, 70)) for side in sides}
        line.to(pose(line.rest, lean=u(-8, 12), **arms), u(0.45, 0.9))
        line.to(line.keys[-1], u(0.1, 0.6))
    line.to(line.rest, u(0.55, 1))


def _serve(line: Timeline) -> None:
    """One hand tosses something up, and the other comes over the head after it."""
    u = line.rng.uniform
    toss, drawn = raised(u(110, 170), u(0, 35), 0, u(0, 30)), raised(u(80, 140), u(50, 110), u(40, 90), u(60, 130))
    line.to(pose(line.rest, left=toss, right=drawn * u(0.3, 1), twist=u(0, 30)), u(0.45, 0.8))
    line.to(pose(line.rest, left=toss * u(0.4, 0.9), right=drawn, twist=u(0, 40)), u(0.2, 0.4))
    line.to(pose(line.rest, right=raised(u(145, 175), u(0, 40), 10, u(0, 25))), u(0.15, 0.3))
    line.to(pose(line.rest, right=raised(u(25, 70), u(-40, 10), -20, 20), lean=u(3, 25), twist=-20), u(0.2, 0.35))
    line.to(line.rest, u(0.4, 0.8))


def _tread(line: Timeline) -> None:
    """Walk on the spot."""
    u = line.rng.uniform
    thigh, swing, elbow, beat_s = u(15, 60), u(5, 40), u(10, 80), u(0.24, 0.36)
    for step in range(line.rng.integers(3, 7)):
        side, other = ("left", "right") if step % 2 else ("right", "left")
        arms = {side: (-swing, 8, -20, elbow), other: (swing, 8, -20, elbow)}
        line.to(pose(line.rest, **arms, **{f"{side}_leg": (thigh, 2, thigh * 1.6, 20)}), beat_s)
        line.to(both(line.rest, (0, 8, -20, elbow)), beat_s)
    line.to(line.rest, 0.4)


def gesture(line: Timeline, _seconds: float) -> None:
    choices = [_draw_in_air] * 4 + [_bring_hands_together] * 3 + [_serve] * 2 + [_reach_up, _tread]
    choices[line.rng.integers(len(choices))](line)


def hopping(rng: np.random.Generator, rest: np.ndarray, metres: float) -> np.ndarray:
    """The joints of somebody who travels by hops: on both feet, on one, or sideways."""
    u, style = rng.uniform, rng.choice(["both", "one", "sideways"])
    speed, period_s = u(0.9, 2.1), u(0.33, 0.52) if style == "one" else u(0.42, 0.72)
    steps = np.arange(round(sk.RATE * (metres / speed + 0.4)))
    phase = 2 * np.pi * steps / (sk.RATE * period_s)
    flight, one = (1 - np.cos(phase)) / 2, np.ones(len(steps))
    dip = u(12, 35) * (1 - flight)
    left = right = np.stack([u(4, 14) + dip - u(0, 14) * np.sin(phase), 2 * one, 10 + 1.6 * dip, 30 * flight], 1)
    if style == "one":
        left = np.stack([u(-15, 30) + u(0, 18) * np.sin(phase), 3 * one, u(55, 110) * one, 50 * one], 1)
    elif style == "sideways":
        left = right = np.stack([dip / 2, u(14, 28) * (1 - flight) - 1, dip, 20 * flight], 1)
    arm = np.stack([u(-10, 15) + u(0, 22) * np.sin(phase), u(5, 22) * one, -25 * one, u(10, 90) * one], 1)
    track = pose(np.tile(rest, (len(steps), 1)), left=arm, right=arm, left_leg=left, right_leg=right)
    lean = u(0, 6 if style == "sideways" else 14) + dip * u(0, 0.4)
    track = pose(track, lean=lean, lift=u(0.04, 0.16) * flight, speed=speed, glide=1)
    track = rest + (track - rest) * sk.eased(np.minimum(steps, steps[::-1]) / (0.4 * sk.RATE))[:, None]
    joints = joints_of(loosened(track, rng, 0.8))
    pelvis = joints[:, sk.PELVIS, None]
    return pelvis + sk.turned(joints - pelvis, 90 * (style == "sideways"))
