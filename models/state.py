"""Plain data and NumPy arrays to bytes and back, for saving a zone."""

from typing import Any

import msgpack
import numpy as np

_ARRAY = 1


def _from_numpy(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return msgpack.ExtType(_ARRAY, msgpack.packb([value.dtype.str, value.shape, value.tobytes()]))


def _to_numpy(_code: int, data: bytes) -> np.ndarray:
    dtype, shape, values = msgpack.unpackb(data)
    return np.frombuffer(values, dtype).reshape(shape).copy()


def pack(tree: Any) -> bytes:
    return msgpack.packb(tree, default=_from_numpy)


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_to_numpy)
