"""Falls, and the movements that look like them: lying down, getting up, crouching and sitting on the floor.

All are made of the same poses, so that only their path and pace tell them apart. A pose here has three more channels
than those of pose.py, which turn the whole figure: it topples forwards and to its left, and spins about its spine.
"""

from collections.abc import Iterator

import numpy as np

from producers.simulator import skeleton as sk
from producers.simulator.exercises import is_seated
from producers.simulator.pose import CHANNELS, ZERO, Timeline, joints_of, pose, raised

PITCH, SIDEWAYS, SPIN = range(len(ZERO), len(ZERO) + 3)
_HOVER, _SPEED, _TURN = (CHANNELS[name] for name in ("hover", "speed", "turn"))
_SUPPORTS = [sk.PELVIS, sk.NECK, sk.L_KNEE, sk.R_KNEE, sk.L_ANKLE, sk.R_ANKLE]
_SUPPORT_RADII_M = np.array([0.12, 0.12, 0.06, 0.06, 0.085, 0.085])
_LOWEST_JOINT_M = 0.035
_SLOW_FALL_SHARE = 0.25  # frail people sink rather than drop
_BED_M = (0.45, 0.72)  # the height of the pelvis of somebody on a sofa or a bed

Path = Iterator[tuple[np.ndarray, float]]
"""Key poses, each with the seconds that it takes to get there."""


def upright(rest: np.ndarray) -> np.ndarray:
    """A pose of pose.py, with this module's channels."""
    return np.append(rest, [0, 0, 0])


def is_lying(key: np.ndarray) -> bool:
    return len(key) > len(ZERO)


def is_on_bed(key: np.ndarray) -> bool:
    return bool(key[_HOVER])


def joints_on_floor(track: np.ndarray) -> np.ndarray:
    """Like `joints_of`, but the figure rests on whatever is lowest, and that part does not slide."""
    joints = joints_of(pose(track[:, : len(ZERO)], turn=0))
    joints = sk.turned(joints - joints[:, :1], track[:, SPIN, None])
    axis = np.radians(np.outer(track[:, PITCH], sk.SIDE) - np.outer(track[:, SIDEWAYS], sk.FRONT))[:, None]
    angle, axis = np.linalg.norm(axis, axis=2, keepdims=True), sk.unit(axis)
    along = axis * (joints * axis).sum(axis=2, keepdims=True)
    joints = along + (joints - along) * np.cos(angle) + np.cross(axis, joints) * np.sin(angle)
    joints = sk.turned(joints, track[:, _TURN, None])

    supports = joints[:, _SUPPORTS]
    heights = supports[..., 1] - _SUPPORT_RADII_M
    heights[:, 0] = np.minimum(heights[:, 0], -track[:, _HOVER])
    lowest = heights.min(axis=1, keepdims=True)
    weights = np.exp((lowest - heights) / 0.05)[..., None]
    slip = (np.diff(supports, axis=0, prepend=supports[:1]) * weights).sum(axis=1) / weights.sum(axis=1)
    pelvis = np.cumsum(sk.turned(sk.FRONT, track[:, _TURN]) * track[:, _SPEED, None] / sk.RATE - slip, axis=0)
    pelvis[:, 1] = -lowest[:, 0]
    joints += pelvis[:, None]
    joints[..., 1] = joints[..., 1].clip(_LOWEST_JOINT_M)
    return joints


class _Poses:
    """Each call draws a new variant."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.u = rng, rng.uniform
        self.side = rng.choice([-1, 1])

    def make(self, pitch: float, thigh: float, knee: float, reach: float, sideways: float = 0) -> np.ndarray:
        """`thigh` and `reach`, of the arms, are forwards from straight down in the room."""
        u, key = self.u, upright(ZERO)
        for name in ("left", "right"):
            arm = raised(np.clip(reach + pitch + u(-25, 25), -40, 170), u(0, 45), u(-40, 10), u(0, 70))
            leg = (thigh + pitch + u(-6, 6), u(-2, 16), knee + u(-8, 8), 20)
            key = pose(key, **{name: arm, f"{name}_leg": np.array(leg)})
        key[PITCH], key[SIDEWAYS] = pitch, sideways
        return pose(key, twist=u(-20, 20), tilt=u(-8, 8))

    def stoop(self) -> np.ndarray:
        thigh = self.u(15, 55)
        return self.make(self.u(35, 95), thigh, thigh * self.u(1.2, 1.8), 15)

    def squat(self) -> np.ndarray:
        return self.make(self.u(10, 65), self.u(80, 110), self.u(120, 150), 25)

    def kneel(self) -> np.ndarray:
        thigh = self.u(0, 60)
        key = self.make(self.u(0, 45), thigh, thigh + 92, 15)
        if self.rng.random() < 0.4:  # on one knee
            key = pose(key, left_leg=(key[PITCH] + 90 + thigh / 3, 8, 95 + thigh * 0.7, 0))
        return key

    def all_fours(self) -> np.ndarray:
        thigh = self.u(-15, 45)
        return self.make(self.u(68, 105), thigh, thigh + 92, 10)

    def sitting(self, pitch: float | None = None) -> np.ndarray:
        thigh = self.u(92, 140)
        return self.make(self.u(-25, 25) if pitch is None else pitch, thigh, 2 * (thigh - 90), self.u(-25, 45))

    def on_bed(self, height_m: float) -> np.ndarray:
        return pose(self.make(self.u(-10, 30), 85, self.u(70, 100), 15), hover=height_m)

    def lying(self, way_deg: float, angle: float | None = None, curled: bool = False) -> np.ndarray:
        """With the head towards `way_deg`: 0 is forwards, and 90 to the left. An `angle` under 80 props it up."""
        rng, u, key = self.rng, self.u, upright(ZERO)
        angle = u(82, 92) if angle is None else angle
        # How far it has rolled from its back: 0 is on the back, 90 on a side, and 180 on the front.
        natural = 180 - abs((way_deg + 180) % 360 - 180)
        rolled = np.clip(natural + rng.choice([0, -80, 80]) + rng.normal(0, 12), 0, 180)
        curl = u(0, 1) * np.interp(rolled, [0, 90, 115, 180], [75, 105, 25, 3])
        if curled:
            rolled, curl = u(65, 115), u(85, 125)
        for name in ("left", "right"):
            hip = curl * (u(0.7, 1.1) if curled or rng.random() < 0.75 else u(0, 0.5))
            knee = min(hip * (2 if rolled < 45 else u(0.8, 1.6)) + u(0, 15), 155)
            leg = (hip + (90 - angle) * np.cos(np.radians(rolled)), u(-3, 15) * abs(rolled / 90 - 1), knee, 30)
            key = pose(
                key,
                **{name: raised(u(5, 160) * u(0.3, 1), u(10, 95), u(-60, 60), u(0, 120)), f"{name}_leg": np.array(leg)},
            )
        key[PITCH], key[SIDEWAYS] = angle * np.cos(np.radians(way_deg)), angle * np.sin(np.radians(way_deg))
        key[SPIN] = (natural - rolled) * (1 if np.sin(np.radians(way_deg)) >= 0 else -1)
        return key

    def way(self, middle_deg: float, spread_deg: float) -> float:
        return middle_deg * self.side + self.rng.normal(0, spread_deg)

    def flailing(self, key: np.ndarray) -> np.ndarray:
        u = self.u
        return pose(key, **{name: raised(u(10, 130), u(-10, 100), 0, u(0, 80)) for name in ("left", "right")})


def _follow(line: Timeline, path: Path, pace: float = 1) -> np.ndarray:
    """Gives the last pose. The figure may turn on its way, and stays turned."""
    steps = list(path)
    turn, total_s, done_s = line.rng.normal(0, 25), sum(seconds for _, seconds in steps), 0.0
    for key, seconds in steps:
        done_s += seconds
        line.to(pose(key, turn=line.rest[_TURN] + turn * done_s / total_s), seconds * pace)
    return line.keys[-1]


def fall(line: Timeline) -> np.ndarray:
    """From standing, from a seat or out of bed. Gives the pose that it ends in."""
    poses, rng = _Poses(line.rng), line.rng
    if is_on_bed(line.rest):
        return _follow(line, _roll_off(poses, line.rest))
    from_standing = [_topple, _onto_seat] * 3 + [_onto_knees, _crumple, _into_heap] * 2 + [_pitch_over, _tumble]
    styles = [_slump] if is_seated(line.rest) else from_standing
    pace = rng.uniform(1.3, 1.9) if rng.random() < _SLOW_FALL_SHARE else rng.triangular(0.7, 1, 1.4)
    return _follow(line, styles[rng.integers(len(styles))](poses, line.rest), pace)


def _topple(poses: _Poses, start: np.ndarray) -> Path:
    u, rng = poses.u, poses.rng
    way_deg = poses.way(float(rng.choice([0, 0, 90, 180])), 30)
    end, speed = poses.lying(way_deg), u(0.2, 2) * (abs(way_deg) < 60) * (rng.random() < 0.65)
    if rng.random() < 0.18:  # across a bed
        end = pose(end, hover=u(*_BED_M) * 0.8)
    give = u(5, 45)
    for share, seconds in ((0.25, u(0.35, 0.65)), (0.65, u(0.22, 0.35))):
        key = poses.flailing(start + (end - start) * share)
        key = pose(
            key, left_leg=(give + u(-15, 35), 5, give * 1.6, 10), right_leg=(give + u(-25, 15), 5, give * 1.6, 10)
        )
        yield pose(key, speed=speed), seconds
    yield from _landing(poses, end, u(0.18, 0.35))


def _onto_knees(poses: _Poses, start: np.ndarray) -> Path:
    u = poses.u
    low = poses.kneel() if poses.rng.random() < 0.6 else poses.stoop()
    speed = u(0.2, 2) * (poses.rng.random() < 0.65)
    yield pose(low, speed=speed), u(0.4, 0.8)
    yield pose(poses.all_fours(), speed=speed), u(0.2, 0.4)
    yield from _landing(poses, poses.lying(poses.way(u(0, 75), 10)), u(0.2, 0.5))


def _pitch_over(poses: _Poses, start: np.ndarray) -> Path:
    """While bent over."""
    u, bent = poses.u, poses.stoop()
    yield bent, u(0.6, 1.2)
    yield bent, u(0.1, 1.5)
    end = poses.lying(poses.way(u(0, 100), 10))
    yield pose((poses.all_fours() + bent + end) / 3, speed=u(0, 1)), u(0.35, 0.6)
    yield from _landing(poses, end, u(0.25, 0.5))


def _onto_seat(poses: _Poses, start: np.ndarray) -> Path:
    u = poses.u
    yield pose(poses.flailing(poses.make(u(-10, 45), u(45, 85), u(70, 115), 40)), speed=-u(0, 0.7)), u(0.4, 0.8)
    if poses.rng.random() < 0.5:
        yield poses.squat(), u(0.15, 0.4)
    yield poses.sitting(u(-35, 15)), u(0.2, 0.35)
    end = poses.lying(poses.way(180 - u(0, 70), 10), u(45, 80) if poses.rng.random() < 0.3 else None)
    yield from _landing(poses, end, u(0.3, 0.65))


def _crumple(poses: _Poses, start: np.ndarray) -> Path:
    u = poses.u
    end = poses.lying(poses.way(u(30, 150), 10), u(58, 80) if poses.rng.random() < 0.25 else None)
    low = poses.squat()
    low[SIDEWAYS] = end[SIDEWAYS] * u(0.1, 0.4)
    yield pose(low, speed=u(0, 1.6) * (end[PITCH] > 0) * poses.rng.integers(2)), u(0.5, 0.95)
    yield from _landing(poses, end, u(0.35, 0.7))


def _into_heap(poses: _Poses, start: np.ndarray) -> Path:
    """The legs give way, and the body ends curled on its side or folded over its knees."""
    u, rng = poses.u, poses.rng
    speed = u(0.2, 1.8) * (rng.random() < 0.7)
    yield pose((poses.stoop() + poses.squat()) / 2, speed=speed), u(0.35, 0.7)
    if rng.random() < 0.7:
        end = poses.lying(poses.way(u(20, 120), 10), u(68, 92), curled=True)
    else:
        thigh = u(45, 70)
        end = poses.make(u(95, 112), thigh, thigh + 90, 60, poses.side * u(0, 25))
    yield pose(end, speed=speed / 2), u(0.3, 0.6)
    yield end, u(0.2, 0.4)


def _tumble(poses: _Poses, start: np.ndarray) -> Path:
    """Onto a shoulder, and over it with the legs in the air."""
    u = poses.u
    speed, end = u(0.5, 2), poses.lying(poses.way(u(10, 70), 10), curled=poses.rng.random() < 0.5)
    yield pose(poses.stoop(), speed=speed), u(0.35, 0.6)
    over = poses.flailing(end)
    over[[PITCH, SIDEWAYS]] *= u(1.1, 1.5)
    yield pose(over, speed=speed), u(0.35, 0.55)
    yield end, u(0.35, 0.7)


def _slump(poses: _Poses, start: np.ndarray) -> Path:
    u = poses.u
    way_deg = poses.way(u(0, 110), 10)
    tipped = poses.make(45 * np.cos(np.radians(way_deg)) + u(0, 20), 80, 95, 20, 30 * np.sin(np.radians(way_deg)))
    yield tipped, u(0.4, 0.9)
    end = poses.lying(way_deg if poses.rng.random() < 0.7 else poses.way(140, 20), curled=poses.rng.random() < 0.25)
    low = poses.all_fours() if abs(way_deg) < 50 else poses.squat()
    yield low + (end - low) * u(0, 0.5), u(0.25, 0.45)
    yield from _landing(poses, end, u(0.25, 0.55))


def _roll_off(poses: _Poses, start: np.ndarray) -> Path:
    edge = start.copy()
    edge[SPIN] += poses.side * 60
    yield edge, poses.u(0.4, 0.8)
    if poses.rng.random() < 0.5:  # the hands and knees land first
        yield pose(edge, hover=start[_HOVER] * 0.6, left_leg=(50, 5, 70, 20), right_leg=(40, 5, 60, 20)), 0.35
    end = pose(poses.flailing(edge), hover=0)
    end[SPIN] += poses.side * poses.u(30, 100)
    yield pose(end, speed=poses.u(-1.5, 1.5)), poses.u(0.3, 0.45)
    yield end, 0.2


def _landing(poses: _Poses, end: np.ndarray, seconds: float) -> Path:
    """The legs may swing up before they come to rest."""
    hit, swing = poses.flailing(end), poses.u(0, 85) * poses.rng.integers(2)
    for name in ("left_leg", "right_leg"):
        hit[CHANNELS[name]] += [swing * (end[PITCH] < 0), 0, swing * (end[PITCH] >= 0), 0]
    yield hit, seconds
    yield end, poses.u(0.2, 0.4) + swing / 120


def _way_down(poses: _Poses, start: np.ndarray) -> Path:
    """To lying, on purpose."""
    u, rng = poses.u, poses.rng
    if is_seated(start) or rng.random() < 0.4:
        height_m = u(*_BED_M)
        if not is_seated(start):
            yield poses.stoop() * 0.6, u(0.5, 0.9)
            yield from _pausing(poses, poses.on_bed(height_m), u(0.45, 0.8))
        end = pose(poses.lying(poses.way(u(60, 180), 5), u(60, 90), curled=rng.random() < 0.2), hover=height_m)
        halfway, way_s = (poses.on_bed(height_m) + end) / 2, rng.triangular(0.3, 0.45, 1.2)
        if rng.random() < 0.6:  # the knees swing up as the back goes down
            halfway = pose(halfway, **{name: (u(80, 125), 5, u(50, 120), 20) for name in ("left_leg", "right_leg")})
        yield halfway, way_s
        yield end, way_s * u(0.8, 1.3)
        return
    yield (poses.stoop() if rng.random() < 0.6 else poses.squat() * 0.6), u(0.6, 1.2)
    yield from _pausing(poses, poses.kneel() if rng.random() < 0.5 else poses.squat(), u(0.5, 1.1))
    forwards = rng.random() < 0.4
    yield from _pausing(poses, poses.all_fours() if forwards else poses.sitting(), u(0.6, 1.3))
    way_deg = poses.way(u(0, 70) if forwards else u(90, 180), 5)
    yield poses.lying(way_deg, u(50, 72)), u(0.6, 1.3)
    yield poses.lying(way_deg, curled=rng.random() < 0.15), u(0.5, 1.2)


def _pausing(poses: _Poses, key: np.ndarray, seconds: float) -> Path:
    yield key, seconds
    if poses.rng.random() < 0.6:
        yield key, poses.u(0.1, 1.2)


def lie_down(line: Timeline) -> np.ndarray:
    """On the floor or on a bed. Gives the pose that it ends in."""
    return _follow(line, _way_down(_Poses(line.rng), line.rest), line.rng.uniform(0.7, 1.2))


def get_up(line: Timeline, standing: np.ndarray) -> None:
    poses, u = _Poses(line.rng), line.rng.uniform
    if is_on_bed(line.rest):
        keys = [poses.on_bed(line.rest[_HOVER].item()), poses.stoop() * 0.6]
    else:
        first = poses.all_fours() if line.rest[PITCH] > 0 else poses.sitting()
        keys = [first, poses.kneel() if line.rng.random() < 0.5 else poses.squat(), poses.stoop()]
    steps = [step for index, key in enumerate(keys) for step in _pausing(poses, key, u(0.5, 1.1) + 0.5 * (not index))]
    _follow(line, iter(steps), u(0.7, 1.3))
    line.to(upright(standing), u(0.6, 1.2))


def stir(line: Timeline, seconds: float) -> None:
    """Lie there, and perhaps move the limbs or roll a little."""
    poses, rng = _Poses(line.rng), line.rng
    while line.now_s < seconds - 1 and rng.random() < 0.7:
        key = poses.flailing(line.rest)
        key[SPIN] += rng.normal(0, 25)
        key[CHANNELS[str(rng.choice(["left_leg", "right_leg"]))]] += np.array([1, 0, 2, 0]) * rng.uniform(0, 35)
        line.to(key, rng.uniform(0.5, 1.5))
    line.to(line.rest, max(seconds - line.now_s, 0.6))


def crouch(line: Timeline, seconds: float) -> None:
    """Go low without lying down, as to tie a shoe, look under a bed or sit on the floor, and stand up again."""
    poses, rng, u = _Poses(line.rng), line.rng, line.rng.uniform
    choices = [
        [poses.squat],
        [poses.squat],
        [poses.kneel],
        [poses.kneel, poses.all_fours],
        [poses.squat, poses.sitting],
    ]
    choices.append([poses.all_fours])
    stages = choices[rng.integers(len(choices))]
    keys = [stage() for stage in stages]
    if rng.random() < 0.5 or stages == choices[-1]:
        line.to(pose(poses.stoop(), speed=u(0, 0.4)), u(0.55, 1.1))
    for key in keys:
        line.to(key, u(0.55, 1.2) if line.keys else u(0.8, 1.6))
    until_s, crawl = line.now_s + u(0, seconds), u(0, 0.5) * (stages[-1] == poses.all_fours) * rng.integers(2)
    while line.now_s < until_s:
        line.to(pose((keys[-1] + stages[-1]()) / 2, speed=crawl), u(0.4, 1.2))
    for key in keys[-2::-1]:
        line.to(key, u(0.6, 1.2))
    line.to(line.rest, u(0.6, 1.4))
