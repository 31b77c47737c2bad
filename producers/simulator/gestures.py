"""Actions of the arms, in many styles. The right hand leads; a performance mirrors them for the left."""

import numpy as np

from producers.simulator.pose import CHANNELS, Timeline, pointing, pose, raised, reaching


def _wave_ends(rng: np.random.Generator, sweeping: bool) -> tuple[np.ndarray, np.ndarray, float]:
    """The arm at its outer and inner turning points, and the time between them."""
    u = rng.uniform
    if sweeping:
        plane, low = u(62, 95), u(15, 155)
        high = u(max(low + 22, 125), 180)
        ends = raised(low, plane, u(50, 95), u(0, 35)), raised(high, plane, u(65, 95), u(5, 75))
        return *ends, u(0.12, 0.4) + (high - low) * u(0.002, 0.005)
    elevation, plane, sweep, middle = rng.triangular(25, 65, 140), rng.triangular(0, 25, 95), u(16, 45), u(-14, 20)
    follow, ahead = u(0, 14), u(-0.1, 0.4)
    outer, inner = (
        pointing(raised(elevation - way * follow, plane + way * follow / 2), (np.sin(angle), np.cos(angle), ahead))
        for way in (1, -1)
        for angle in [np.radians(middle + way * sweep)]
    )
    return outer, inner, rng.triangular(0.11, 0.17, 0.45)


def _repeat(line: Timeline, keys: tuple[np.ndarray, np.ndarray], beat_s: float, seconds: float) -> None:
    line.to(keys[0], line.rng.uniform(0.25, 0.65))
    while True:
        line.to(keys[1], beat_s)
        line.to(keys[0], beat_s)
        if line.now_s > seconds - 0.5:
            break
    line.to(line.rest, line.rng.uniform(0.3, 0.7))


def wave_one(line: Timeline, seconds: float) -> None:
    outer, inner, beat_s = _wave_ends(line.rng, line.rng.random() < 0.4)
    tilt = line.rng.uniform(-5, 1)
    keys = pose(line.rest, right=outer, tilt=tilt / 2), pose(line.rest, right=inner, tilt=tilt)
    _repeat(line, keys, beat_s, seconds)


def wave_two(line: Timeline, seconds: float) -> None:
    rng = line.rng
    sweeping = rng.random() < 0.75
    outer, inner, beat_s = _wave_ends(rng, sweeping)
    left = (inner, outer) if not sweeping and rng.random() < 0.3 else (outer, inner)
    uneven = rng.normal(size=4) * 4
    keys = pose(line.rest, right=outer, left=left[0] + uneven), pose(line.rest, right=inner, left=left[1] + uneven)
    _repeat(line, keys, beat_s, seconds)


def clap(line: Timeline, seconds: float) -> None:
    rng, u = line.rng, line.rng.uniform
    height, flare, wide = rng.triangular(-0.27, -0.12, 0.06), rng.triangular(0, 10, 45), rng.random() < 0.35
    ahead = u(0.33, 0.5) if wide else u(0.2, 0.4)
    shut = reaching(-0.14, height, ahead, flare)
    if wide:
        angle, reach = np.radians(u(10, 90)), u(0.4, 0.54)
        apart, beat_s = (
            reaching(reach * np.sin(angle), height + u(-0.1, 0.03), reach * np.cos(angle), flare),
            u(0.25, 0.6),
        )
    else:
        apart, beat_s = (
            reaching(u(-0.06, 0.16), height + u(-0.05, 0.03), ahead * u(0.85, 1.05), flare),
            rng.triangular(0.1, 0.15, 0.36),
        )
    left = shut + (apart - shut) * (u(0.3, 1) if rng.random() < 0.2 else 1)
    _repeat(line, (pose(line.rest, right=apart, left=left), pose(line.rest, right=shut, left=shut)), beat_s, seconds)


def punch(line: Timeline, seconds: float) -> None:
    rng, u = line.rng, line.rng.uniform
    fists = reaching(u(-0.15, 0.02), rng.triangular(-0.24, -0.01, 0.13), u(0.14, 0.28), u(5, 60))
    crouch, stagger, lean = u(0, 22) * rng.integers(2), u(0, 16), u(-2, 14)
    legs = {"left_leg": (crouch + stagger, u(2, 10), 2 * crouch, 0), "right_leg": (crouch - stagger, 6, 2 * crouch, 0)}
    guard = pose(line.rest, right=fists, left=fists, lean=lean / 2)
    if rng.random() < 0.5:
        guard = pose(guard, lean=lean, twist=stagger * u(0, 1.5), **legs)
    hands = [("right", "left"), ("right", "left", "left"), ("right",)][rng.choice(3, p=[0.7, 0.1, 0.2])]
    if len(hands) == 1 and rng.random() < 0.4:
        guard = pose(guard, left=line.rest[CHANNELS["left"]])
    height, reach = rng.triangular(-0.14, 0.05, 0.18), u(0.36, 0.55)
    swing, beat_s = rng.triangular(0, 10, 40), rng.triangular(0.11, 0.18, 0.42)
    hooking, flowing, inwards = rng.random() < 0.15, len(hands) == 2 and rng.random() < 0.6, u(-0.26, -0.06)
    looping = flowing and rng.random() < 0.7
    line.to(guard, u(0.25, 0.55))
    count = 0
    while not count or line.now_s < seconds - 0.6:
        hand = hands[count % len(hands)]
        twist = swing * (-1 if hand == "right" else 1)
        if hooking:
            line.to(pose(guard, **{hand: reaching(0.2, height - 0.05, 0.25, 80)}), beat_s * 0.6)
            arm = reaching(-0.12, height, 0.36, 85)
        else:  # the shoulders turn, and the fist still goes straight ahead
            arm = reaching(inwards + reach * np.sin(np.radians(swing)) * 0.8, height + u(-0.04, 0.04), reach, u(35, 95))
        out = pose(guard, twist=twist, lean=guard[CHANNELS["lean"]] + u(0, 5), **{hand: arm})
        if looping and not hooking:  # as the fists pass each other, the elbows swing out
            arms = {side: reaching(u(-0.1, 0.02), height - u(0, 0.16), u(0.2, 0.32), u(15, 50)) for side in hands}
            arms[hand] = reaching(u(-0.1, 0.04), height - u(0, 0.08), u(0.24, 0.36), u(45, 85))
            line.to(pose(guard, **arms), beat_s * 0.7)
            line.to(out, beat_s * 0.8)
        else:
            line.to(out, beat_s * (1.4 if flowing else 0.85))
        if not flowing:
            line.to(guard, beat_s * 1.1)
            if rng.random() < 0.25:
                line.to(guard, u(0.05, 0.35))
        count += 1
    line.to(line.rest, u(0.4, 0.7))


def throw(line: Timeline, seconds: float) -> None:
    rng, u = line.rng, line.rng.uniform
    effort, pace = u(0, 1) ** 2, u(0.65, 1.3)
    cocked = pointing(raised(u(65, 140), u(25, 85) + 25 * effort), (u(-0.7, 0.3), u(0.1, 1), u(-1, 0)))
    step = u(8, 24) if rng.random() < effort else 0
    aim = raised(u(30, 90), u(0, 50), -30, u(10, 80)) if rng.random() < effort else line.rest[CHANNELS["left"]]
    back = pose(line.rest, right=cocked, left=aim, twist=u(0, 15) + 45 * effort, lean=-8 * effort, tilt=-u(0, 7))
    out = pose(
        line.rest, right=raised(u(105, 165), u(0, 40), 10, u(5, 35)), twist=-15 * effort, lean=u(0, 5) + 14 * effort
    )
    if step:
        back = pose(back, left_leg=(step + 10, 4, 30, 0), anchor=-1)
        out = pose(out, left_leg=(step + 6, 4, 18, 0), right_leg=(-step, 4, 12, 25), anchor=-1)
    if rng.random() < 0.6:
        line.to(pose(line.rest, right=raised(u(20, 55), u(10, 85), u(0, 70), u(70, 130))), 0.35 * pace)
        line.to(back, 0.35 * pace)
    else:
        line.to(back, 0.65 * pace)
    line.to(back, u(0.02, 0.3))
    line.to(out, u(0.1, 0.28))
    through = raised(u(35, 105), u(-30, 15), -20, u(5, 30))
    line.to(pose(out, right=through, twist=-u(0, 10) - 28 * effort, lean=u(0, 6) + 25 * effort), u(0.1, 0.28))
    line.to(line.rest, u(0.4, 0.8))
