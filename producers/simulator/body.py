"""A figure's build and clothes, as rounded solids around its joints."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from producers.simulator import skeleton as sk
from producers.simulator.skeleton import UP, unit

SKIN, HAIR, TOP, BOTTOM, SHOES = range(5)


@dataclass(frozen=True)
class Solids:
    """Each part is the hull of three balls, which may be stretched from the figure's left to its right."""

    centres: np.ndarray  # (poses, parts, 3 balls, 3)
    radii: np.ndarray  # (parts, 3 balls)
    stretch: np.ndarray  # (poses, parts, 3 balls, 3): a ball's half width along this is hypot(radius, its length)
    materials: list[int]


@dataclass(frozen=True)
class Body:
    scale: float  # 1 is 1.72 m
    bones: np.ndarray
    girth: float
    belly: float
    hips: float
    head: float
    neck: float
    fingers: float  # metres from the wrist: a fist, or an open hand
    stoop: float
    hair: float  # metres that it hangs
    sleeves: float  # metres of slack
    trousers: float
    bare_arms: bool
    hem: float  # how far a coat or skirt reaches, in thighs; 0 for none
    coat: bool
    colours: np.ndarray  # (materials, 3) RGB
    shown: tuple[int, int | None] = (0, None)  # the range of its parts that are drawn

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        u = rng.uniform
        legs, arms, trunk, shoulders = u(0.88, 1.04), u(0.92, 1.06), u(0.95, 1.08), u(0.82, 1.08)
        bones = sk.BONES * [1, *[u(0.9, 1.15), legs, legs, 1] * 2, trunk, *[shoulders, arms, arms] * 2]
        coat, skirt = rng.random() < 0.3, rng.random() < 0.08
        colours = rng.uniform(15, 110, (5, 3))
        colours[SKIN] = np.array([225, 170, 140]) * u(0.35, 0.85)
        colours[TOP, rng.integers(3)] = u(130, 220)
        return cls(
            scale=u(0.88, 1.1),
            bones=bones,
            girth=u(0.88, 1.35),
            belly=u(0.9, 1.2) + 0.12 * coat,
            hips=u(0.92, 1.12),
            head=u(0.88, 1.1),
            neck=u(0.085, 0.14),
            fingers=u(0.08, 0.16),
            stoop=u(0, 0.06),
            hair=u(0.05, 0.2) * (rng.random() < 0.3),
            sleeves=u(0.008, 0.03) if coat else u(0, 0.012),
            trousers=u(0, 0.17) ** 2 * (not skirt),
            bare_arms=not coat and rng.random() < 0.5,
            hem=u(0.3, 1.05) ** 3 if coat else u(0.7, 1.5) * skirt,
            coat=coat,
            colours=colours,
        )

    def solids(self, joints: np.ndarray) -> Solids:
        at = np.moveaxis(joints, 1, 0) / self.scale
        pelvis, neck, girth, limb = at[sk.PELVIS], at[sk.NECK], self.girth, self.girth**0.8
        spine = unit(neck - pelvis)
        hips, shoulders = unit(at[sk.L_HIP] - at[sk.R_HIP]), unit(at[sk.L_SHOULDER] - at[sk.R_SHOULDER])
        front = unit(np.cross(shoulders, spine))
        arch = front * (1 - spine[:, 1:2]).clip(0, 1) * 0.07  # a back rounds as it bends
        head = neck + unit(spine + 0.25 * UP) * self.neck + front * self.stoop + arch / 2
        seat = (pelvis - front * 0.015, 0.11 * girth * self.hips, hips * 0.125 * self.hips)
        waist = (pelvis * 0.62 + neck * 0.38 - arch, 0.1 * girth * self.belly, unit(hips + shoulders) * 0.105)
        chest = (pelvis * 0.28 + neck * 0.72 - arch, 0.108 * girth + self.sleeves, shoulders * 0.115)
        nape = (neck - spine * 0.035, 0.058 + self.sleeves, shoulders * 0.05)
        parts: list[tuple[int, list[tuple]]] = [
            (TOP, [seat, waist]),
            (TOP, [waist, chest]),
            (TOP, [chest, nape]),
            (TOP, [nape, *((at[joint], 0.046 * limb + self.sleeves / 2) for joint in (sk.L_SHOULDER, sk.R_SHOULDER))]),
            (SKIN, [(neck - spine * 0.03, 0.052), (head, 0.055)]),
            (SKIN, [(head + front * 0.012, 0.08 * self.head), (head - spine * 0.05 + front * 0.03, 0.058)]),
            (
                HAIR,
                [
                    (head + spine * 0.025 - front * 0.012, 0.086 * self.head),
                    (head - front * 0.05 - UP * self.hair, 0.06),
                ],
            ),
        ]
        hems = []
        for shoulder, elbow, wrist in (at[sk.L_SHOULDER :][:3], at[sk.R_SHOULDER :][:3]):
            slack, along = 0 if self.bare_arms else self.sleeves, unit(wrist - elbow)
            joint = (elbow, 0.04 * limb + slack)
            parts += [
                (
                    TOP,
                    [
                        (shoulder, 0.046 * limb + self.sleeves / 2),
                        (shoulder * 0.6 + elbow * 0.4, 0.05 * limb + self.sleeves),
                        joint,
                    ],
                ),
                (SKIN if self.bare_arms else TOP, [joint, (wrist, 0.027 * limb + slack)]),
                (SKIN, [(wrist, 0.026), (wrist + along * 0.07, 0.042), (wrist + along * self.fingers, 0.026)]),
            ]
        for hip, knee, ankle, toe in (at[sk.L_HIP :][:4], at[sk.R_HIP :][:4]):
            joint = (knee, 0.056 * limb + self.trousers * 0.7)
            calf = (knee * 0.65 + ankle * 0.35, 0.055 * limb + self.trousers * 0.7)
            parts += [
                (BOTTOM, [(hip - UP * 0.03, 0.088 * limb * self.hips + self.trousers * 0.3), joint]),
                (BOTTOM, [joint, calf, (ankle, 0.036 + self.trousers)]),
                (
                    SHOES,
                    [
                        (ankle, 0.042),
                        (ankle - (toe - ankle) * 0.2 - UP * 0.05, 0.04),
                        (toe + (toe - ankle) * 0.15, 0.033),
                    ],
                ),
            ]
            hem = hip + (knee - hip) * min(self.hem, 1) + (ankle - knee) * max(self.hem - 1, 0)
            hems.append((hem, 0.1 * limb + 0.015 * self.hem + self.sleeves / 2))
        if self.hem:
            parts.append((TOP if self.coat else BOTTOM, [seat, *hems]))
        parts = parts[slice(*self.shown)]
        balls = [ball for _, given in parts for ball in [*given, given[-1]][:3]]
        shape, round_ = (len(joints), len(parts), 3, 3), np.zeros_like(pelvis)
        return Solids(
            np.stack([ball[0] for ball in balls], axis=1).reshape(shape) * self.scale,
            np.array([ball[1] for ball in balls]).reshape(-1, 3) * self.scale,
            np.stack([ball[2] if len(ball) > 2 else round_ for ball in balls], axis=1).reshape(shape) * self.scale,
            [material for material, _ in parts],
        )
