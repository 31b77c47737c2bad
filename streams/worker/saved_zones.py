"""Changes a partition's saved state without loading it, and so without its models or NumPy."""

from collections.abc import Callable
from typing import Any, Self

import msgpack

FORMAT = 2  # of streams/worker/partition.py


def _unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, strict_map_key=False)


class SavedPartition:
    def __init__(self, tree: dict[str, Any]) -> None:
        self._tree = tree

    @classmethod
    def read(cls, state: bytes) -> Self | None:
        """None if it has another format."""
        version, tree, *_ = _unpack(state)
        return cls(tree) if version == FORMAT else None

    def pack(self) -> bytes:
        return msgpack.packb([FORMAT, self._tree])

    @property
    def next_offset(self) -> int:
        return self._tree["next_offset"]

    @property
    def partitions(self) -> int:
        """How many the features topic had."""
        return self._tree.get("count", 0)

    def move_to_start(self, features_id: str, switches_id: str) -> None:
        """Its next record is the first of a new features topic."""
        place = {"next_offset": 0, "topic_id": features_id, "last_ms": None, "since_ms": 0}
        self._tree |= place | {"switches_id": switches_id, "rewind": None, "skipped_switch": None}

    def drop_zones(
        self, has_state_dropped: Callable[[str, int], bool], has_name_dropped: Callable[[str], bool]
    ) -> None:
        """The first is given a zone and the time of its last record. A zone that keeps its name keeps its model, and
        goes on numbering its subjects."""
        for engine in self._tree["engines"].values():
            kept, numbers = {}, engine.setdefault("last_subjects", {})
            for data in engine["zones"]:
                zone = _unpack(data)[1]
                if not has_state_dropped(zone["name"], zone["join"]["appended_us"]):
                    kept[zone["name"]] = data
                elif not zone["replayed"]:
                    numbers[zone["name"]] = zone["people"]["last_number"]
            engine["zones"] = list(kept.values())
            for by_zone in (engine["assigned"], numbers):
                for name in [name for name in by_zone if name not in kept and has_name_dropped(name)]:
                    del by_zone[name]
        self._tree["rewind"] = None  # an earlier state of every zone
