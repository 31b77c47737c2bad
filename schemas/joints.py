"""The body joints inside feature records."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from schemas.frames import BOX_UNITS
from schemas.records import Features, Track

JOINTS = (
    "head",
    *(
        f"{side}_{part}"
        for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
DEPTH_UNITS = 128  # per picture height

_JOINT = np.dtype([("x", "<i2"), ("y", "<i2"), ("depth", "i1"), ("visibility", "u1")])
_POSE = np.dtype([("offset_us", "<u4"), ("joints", _JOINT, len(JOINTS))])
_UNITS = {"x": BOX_UNITS, "y": BOX_UNITS, "depth": DEPTH_UNITS, "visibility": 255}


@dataclass(frozen=True, slots=True)
class Joints:
    """One person's joints in time order. Their times are their own, since only some frames have joints.

    A joint is x and y from the top left of the upright picture, which it may lie outside; its depth away from the
    camera, relative to the hips; and its visibility from 0 to 1. Lengths are in picture heights.
    """

    times_us: np.ndarray  # (n,) int64
    values: np.ndarray  # (n, 13, 4) float32, in the order of JOINTS

    def __len__(self) -> int:
        return len(self.times_us)

    def __getitem__(self, index: slice | np.ndarray) -> Self:
        return type(self)(self.times_us[index], self.values[index])

    def pack(self, start_us: int) -> bytes:
        """Values are clipped to what a record can hold. A joint that is not finite becomes an invisible one."""
        values = np.where(np.isfinite(self.values).all(axis=2, keepdims=True), self.values, 0)
        poses = np.empty(len(self), _POSE)
        poses["offset_us"] = self.times_us - start_us
        for column, (name, units) in enumerate(_UNITS.items()):
            limits = np.iinfo(_JOINT[name])
            poses["joints"][name] = np.rint(values[..., column].clip(limits.min / units, limits.max / units) * units)
        return poses.tobytes()

    @classmethod
    def of(cls, records: Iterable[Features], track: int | None = None) -> Self:
        """Unpack a track, by default each record's first, from records of one camera. Unreadable joints give none."""
        records = list(records)
        tracks, offsets_us, values = unpack_joints([record.track(track) for record in records])
        return cls(np.array([record.start_us for record in records], np.int64)[tracks] + offsets_us, values)


def unpack_joints(tracks: Sequence[Track]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each entry of several tracks: which track it is from, its time from the record's start, and its values."""
    pieces = [b"" if len(track.joints) % _POSE.itemsize else track.joints for track in tracks]
    poses = np.frombuffer(b"".join(pieces), _POSE)
    values = np.stack([poses["joints"][name] / units for name, units in _UNITS.items()], axis=2)
    counts = [len(piece) // _POSE.itemsize for piece in pieces]
    return np.repeat(np.arange(len(tracks)), counts), poses["offset_us"], values.astype(np.float32)


def last_joints(track: Track) -> list[tuple[float, float, float, float]]:
    """Its last entry of `Joints`, as plain numbers and at a fraction of the cost. Empty if it has none."""
    if len(track.joints) % _POSE.itemsize:
        return []
    joints = struct.iter_unpack("<hhbB", track.joints[-len(JOINTS) * _JOINT.itemsize :])
    return [(x / BOX_UNITS, y / BOX_UNITS, depth / DEPTH_UNITS, seen / 255) for x, y, depth, seen in joints]
