"""Actions of the whole body, in many styles. The right side leads."""

import numpy as np

from producers.simulator.pose import CHANNELS, Timeline, pose, raised, reaching

_SEATED_KNEE = 60


def is_seated(rest: np.ndarray) -> bool:
    return bool(rest[CHANNELS["left_leg"]][0] > _SEATED_KNEE)


def both(base: np.ndarray, arms: np.ndarray | tuple | None = None, legs: tuple | None = None) -> np.ndarray:
    result = base if arms is None else pose(base, left=arms, right=arms)
    return result if legs is None else pose(result, left_leg=legs, right_leg=legs)


def jump(line: Timeline, seconds: float) -> None:
    rng, u = line.rng, line.rng.uniform
    hopping = rng.random() < 0.65
    dip, height = (u(10, 30), u(0.03, 0.2)) if hopping else (u(28, 55), u(0.12, 0.36))
    spread, bend = u(-1, 4), u(5, 30) if rng.random() < 0.7 else u(50, 100)
    swing = 0 if rng.random() < 0.55 else u(10, 60 if hopping else 150)
    low = both(line.rest, (-min(swing, 70) / 2, u(5, 12), -15, bend), (dip, spread, dip * 2, 0))
    low = pose(low, lean=dip * u(0.2, 0.8), glide=0)
    off = both(line.rest, (swing * 0.7, u(5, 16), -15, bend), (3, spread, 6, 30))
    tuck = u(0, 8) if rng.random() < 0.8 else u(10, 35)
    top = pose(both(off, (swing, u(5, 18), -15, bend), (tuck, spread, tuck * 2, u(25, 55))), lift=height)
    rise_s, push_s = np.sqrt(2 * height / 9.8), 0.06 + dip * u(0.002, 0.005)
    line.to(low, u(0.25, 0.45))
    while True:
        for key, time_s in ((off, push_s), (top, rise_s), (off, rise_s), (low, push_s)):
            line.to(key, time_s)
        if line.now_s > seconds - 0.5:
            break
        if not hopping and rng.random() < 0.5:
            line.to(line.rest, 0.35)
            line.to(low, 0.35)
    line.to(line.rest, u(0.25, 0.45))


def jumping_jacks(line: Timeline, seconds: float) -> None:
    u = line.rng.uniform
    plane, top, spread, dip, beat_s = u(70, 95), u(115, 175), u(9, 24), u(5, 20), u(0.4, 0.65)
    shut = both(line.rest, raised(u(6, 25), 85, 30, u(3, 25)), (dip, u(-2, 2), 2 * dip, 0))
    wide = both(line.rest, raised(top, plane, 85, u(5, 65)), (dip, spread, 2 * dip, 0))
    air = pose(
        both(line.rest, raised(top * u(0.45, 0.65), plane, 70, u(3, 30)), (2, spread * 0.65, 5, 30)), lift=u(0.02, 0.12)
    )
    line.to(shut, 0.25)
    while True:
        for key in (air, wide, air, shut):
            line.to(pose(key, glide=1), beat_s / 2)
        if line.now_s > seconds - 0.6:
            break
    line.to(line.rest, 0.3)


def bend(line: Timeline, seconds: float) -> None:
    rng, u = line.rng, line.rng.uniform
    knees, lean = u(0, 20) if rng.random() < 0.6 else u(20, 50), u(65, 125)
    hand = np.array([u(0, 35), u(-6, 8), 0, u(0, 25)])
    spare = hand if rng.random() < 0.5 else np.array([u(-70, 10), u(5, 20), -30, u(10, 80)])
    leg, step = (
        np.array([knees + u(5, 14), u(0, 7), knees * 1.7, 0]),
        np.array([u(0, 16) * (rng.random() < 0.3), 0, 0, 0]),
    )
    low = pose(line.rest, lean=lean, right=hand, left=spare, twist=-u(0, 20) * (spare is not hand))
    low = pose(low, left_leg=leg + step, right_leg=leg - step)
    way_s = u(0.6, 1.3)
    line.to(low, way_s)
    line.to(low, u(0.05, 0.6))
    line.to(line.rest, way_s * u(0.85, 1.2))


def bowl(line: Timeline, seconds: float) -> None:
    rng, u = line.rng, line.rng.uniform
    depth, pace = u(0.3, 1.1), u(0.65, 1.25)
    balance = raised(u(5, 75) * u(0.3, 1), u(0, 90), -20, u(10, 60))
    if rng.random() < 0.35:
        ball = reaching(-0.08, u(-0.3, -0.1), 0.28)
        line.to(pose(line.rest, right=ball, **({"left": ball} if rng.random() < 0.6 else {})), 0.45 * pace)
    front, behind = ("left_leg", "right_leg") if rng.random() < 0.8 else ("right_leg", "left_leg")
    planted = 1 if behind == "left_leg" else -1
    lean = 15 + depth * u(25, 55)
    back = pose(
        line.rest,
        right=(-u(30, 90), u(5, 25), 0, u(0, 20)),
        left=balance,
        lean=lean * 0.75,
        twist=u(0, 55),
        tilt=u(-5, 22),
        anchor=planted,
    )
    cross, trail = u(-7, 4), u(-8, 3)
    line.to(pose((line.keys or [line.rest])[-1], anchor=planted, lean=lean / 4, **{front: (22, 0, 35, 10)}), 0.3 * pace)
    back = pose(
        back, **{front: (22 + 20 * depth, cross, 15 + 25 * depth, 0), behind: (-u(5, 18), trail, 12 + 10 * depth, 15)}
    )
    legs = {front: (25 + 40 * depth, cross, 25 + 50 * depth, 0), behind: (-u(8, 25), trail, 12 + 48 * depth, 45)}
    low = pose(back, right=(u(0, 20), 6, 0, 5), lean=lean, twist=0, tilt=u(0, 16), speed=u(0, 0.3), **legs)
    line.to(back, 0.42 * pace)
    line.to(low, 0.38 * pace)
    through = pose(low, right=raised(u(45, 115), u(-20, 12), 0, u(5, 45)), lean=lean * 0.8, twist=-u(0, 22), speed=0)
    line.to(through, 0.32 * pace)
    line.to(through, u(0.02, 0.25))
    stays = planted if rng.random() < 0.7 else -planted  # it steps back, or brings the other foot up
    line.to(pose((through + line.rest) / 2, anchor=stays), u(0.3, 0.5))
    line.to(pose(line.rest, anchor=stays), u(0.3, 0.5))


def kick(line: Timeline, seconds: float) -> None:
    rng, u = line.rng, line.rng.uniform
    style = rng.choice(["front", "ball", "side"], p=[0.5, 0.25, 0.25])
    arms = (
        reaching(-0.05, u(-0.2, 0.05), 0.22) if rng.random() < 0.45 else raised(u(10, 55), u(40, 100), -10, u(10, 60))
    )
    ready = pose(both(line.rest, arms), left_leg=(8, 2, 14, 0))
    height, beat_s = u(45, 105), u(0.16, 0.3)
    if style == "side":
        chamber = pose(ready, right_leg=(height * 0.6, height * 0.45, 105, 40), tilt=-12, turn=-15)
        out = pose(ready, right_leg=(height * 0.35, height * 0.85, 8, 40), tilt=-u(15, 38), turn=-u(10, 60))
    else:
        drawn = (-u(15, 35), 5, u(50, 90), 70) if style == "ball" else (height * 0.8, 4, u(80, 115), 45)
        chamber = pose(ready, right_leg=drawn, lean=u(-4, 8))
        out = pose(ready, right_leg=(height * (0.75 if style == "ball" else 1), 3, u(0, 18), -35), lean=-u(2, 20))
    while True:
        line.to(chamber, u(0.3, 0.45))
        line.to(out, beat_s)
        line.to(pose(ready, right_leg=(height * 0.5, 6, u(40, 90), 25)), beat_s * 1.2)
        line.to(ready, 0.3)
        if line.now_s > seconds - 1.2:
            break
        line.to(ready, u(0.1, 0.4))
    line.to(line.rest, 0.3)


def seated_pose(rng: np.random.Generator, standing: np.ndarray) -> np.ndarray:
    u = rng.uniform
    thigh = u(66, 92)
    arms = (u(5, 28), u(4, 14), -u(10, 45), u(35, 70)) if rng.random() < 0.8 else (0, 10, 0, 10)
    return pose(both(standing, arms, (thigh, u(-2, 14), thigh + u(-15, 18), 0)), lean=u(-12, 12))


def change_seat(line: Timeline, goal: np.ndarray) -> None:
    """Sit down or stand up."""
    rng, u = line.rng, line.rng.uniform
    seat, rising = (line.rest, True) if is_seated(line.rest) else (goal, False)
    thigh, spread, knee, _ = seat[CHANNELS["left_leg"]]
    arms = (u(-25, 20), u(6, 20), -25, u(10, 60)) if rng.random() < 0.8 else (u(30, 70), 8, -10, u(10, 50))
    lean, pace = u(15, 60), u(0.55, 1.3)
    halfway = pose(both(seat, arms, (thigh * 0.62, spread * 0.7, knee * 0.75, 0)), lean=lean)
    perched = pose(both(seat, arms), lean=lean * 0.75)
    for key, time_s in ((perched, 0.4), (halfway, 0.3)) if rising else ((halfway, 0.55), (perched, 0.35)):
        line.to(key, time_s * pace)
    line.to(goal, 0.5 * pace)
