"""The silhouettes inside feature records."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from schemas.records import Features, Track

MASK_SHAPE = (64, 48)
MOTION_SHAPE = (32, 24)
BOX_UNITS = 4096  # per picture height

_SMALLEST_BOX = np.array([0, 0, 1, 1])
_PARTS = (("<u4", ()), ("<u2", (4,)), ("u1", (64, 6)), ("u1", (32, 3)))
_PART_BYTES = [np.dtype(part).itemsize for part in _PARTS]
_PART_SPANS = list(pairwise([0, *accumulate(_PART_BYTES)]))
_FRAME_BYTES = sum(_PART_BYTES)
_TIME_AND_BOX_BYTES = sum(_PART_BYTES[:2])
_BOX = struct.Struct("<4H")


@dataclass(frozen=True, slots=True)
class Frames:
    """One person's silhouettes in time order."""

    times_us: np.ndarray  # (n,) int64
    boxes: np.ndarray  # (n, 4) float32: left, top, width, height, in picture heights
    masks: np.ndarray  # (n, 64, 48) uint8, 0 or 1, stretched over the box
    motion: np.ndarray  # (n, 32, 24) likewise: where the picture changed since the frame before; 0 if unknown

    def __len__(self) -> int:
        return len(self.times_us)

    def __getitem__(self, index: slice | np.ndarray) -> Self:
        return type(self)(self.times_us[index], self.boxes[index], self.masks[index], self.motion[index])

    def pack(self, start_us: int) -> bytes:
        parts = [(self.times_us - start_us).astype("<u4"), (as_stored(self.boxes) * BOX_UNITS).astype("<u2")]
        for pictures in (self.masks, self.motion):
            rows = np.packbits(pictures, axis=2)
            rows[:, 1:] ^= rows[:, :-1].copy()  # neighbouring rows are alike, so this compresses far better
            parts.append(rows)
        # These settings compress such short runs nearly as well as the default ones, in under half the time.
        deflate = zlib.compressobj(wbits=12, memLevel=5, strategy=zlib.Z_RLE)
        return deflate.compress(b"".join(part.tobytes() for part in parts)) + deflate.flush()

    @classmethod
    def of(cls, records: Iterable[Features], track: int | None = None) -> Self:
        """Unpack a track, by default each record's first, from records of one camera. Unreadable frames give none."""
        records = list(records)
        packed = PackedFrames.of([record.track(track) for record in records])
        starts_us = np.array([record.start_us for record in records], np.int64)
        masks, motion = (np.unpackbits(restored_rows(rows), axis=2) for rows in (packed.masks, packed.motion))
        return cls(starts_us[packed.tracks] + packed.offsets_us, packed.boxes, masks, motion)


class PackedFrames(NamedTuple):
    """The frames of several tracks, with their pictures as records hold them. See `restored_rows`."""

    tracks: np.ndarray  # which track each frame is from
    offsets_us: np.ndarray  # from the start of its record
    boxes: np.ndarray
    masks: np.ndarray
    motion: np.ndarray

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> Self:
        inflated = list(map(_inflate, tracks))
        counts = [len(data) // _FRAME_BYTES for data in inflated]
        parts = []
        for (dtype, shape), (start, end) in zip(_PARTS, _PART_SPANS, strict=True):
            pieces = [data[start * count : end * count] for data, count in zip(inflated, counts, strict=True)]
            parts.append(np.frombuffer(b"".join(pieces), dtype).reshape(-1, *shape))
        offsets_us, boxes, masks, motion = parts
        return cls(np.repeat(np.arange(len(tracks)), counts), offsets_us, as_stored(boxes / BOX_UNITS), masks, motion)


def restored_rows(differences: np.ndarray) -> np.ndarray:
    """Pictures of eight pixels a byte, from each row's difference to the one above it."""
    rows, step = differences.copy(), 1
    while step < rows.shape[1]:  # several times as quick as bitwise_xor.accumulate, which goes a byte at a time
        rows[:, step:] ^= rows[:, :-step].copy()
        step *= 2
    return rows


def as_stored(boxes: np.ndarray) -> np.ndarray:
    """Boxes rounded as a record holds them, and never empty."""
    units: np.ndarray = np.rint(boxes * BOX_UNITS)
    units = np.maximum(units, _SMALLEST_BOX)
    return np.minimum(units, 65535).astype(np.float32) / BOX_UNITS


def last_box(track: Track) -> tuple[float, float, float, float] | None:
    """Of its last frame, at a fraction of the cost of unpacking the frames."""
    size = track.frame_count * _TIME_AND_BOX_BYTES
    try:
        data = zlib.decompressobj(0).decompress(track.frames, size) if size > 0 else b""
    except zlib.error:
        return None
    if not data or len(data) < size:
        return None
    left, top, width, height = _BOX.unpack_from(data, size - _BOX.size)
    return left / BOX_UNITS, top / BOX_UNITS, (width or 1) / BOX_UNITS, (height or 1) / BOX_UNITS


def _inflate(track: Track) -> bytes:
    size = track.frame_count * _FRAME_BYTES
    try:
        data = zlib.decompressobj().decompress(track.frames, size + 1)
    except zlib.error:
        return b""
    return data if len(data) == size else b""
