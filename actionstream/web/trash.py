"""Deleted recordings and models, which can be restored for a time."""

import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from schemas.errors import UserError
from schemas.records import SECOND_US

KEEP_S = 30 * 86_400
_ITEM = re.compile(r"(\d+)-(recordings|models)")


class Trash:
    """Each item is a folder, TIME-KIND. KIND is the folder that its files came from."""

    def __init__(self, data: Path) -> None:
        self._data, self._folder = data, data / "deleted"

    def put(self, kind: str, files: Iterable[Path]) -> None:
        item = self._folder / f"{time.time_ns() // 1000}-{kind}"
        item.mkdir(parents=True)
        for path in files:
            shutil.move(path, item)

    def listing(self) -> list[dict[str, Any]]:
        """Newest first."""
        found = filter(None, (_ITEM.fullmatch(path.name) for path in self._folder.glob("*")))
        rows = [
            {"id": each[0], "deleted_us": int(each[1]), "kind": each[2], "name": self._name(each[0])} for each in found
        ]
        return sorted(rows, key=lambda row: -row["deleted_us"])

    def restore(self, id: str) -> None:
        target, files = self._data / self._item(id)["kind"], list((self._folder / id).iterdir())
        if taken := [path.name for path in files if (target / path.name).exists()]:
            raise UserError(f"there is another {taken[0]} in {target} now: move that one first")
        for path in files:
            shutil.move(path, target)
        self.remove(id)

    def remove(self, id: str) -> None:
        shutil.rmtree(self._folder / self._item(id)["id"])

    def remove_old(self) -> None:
        for row in self.listing():
            if time.time() - row["deleted_us"] / SECOND_US > KEEP_S:
                self.remove(row["id"])

    def _name(self, id: str) -> str:
        """The names of a recording's other files begin with its own."""
        return min((path.stem for path in (self._folder / id).glob("*")), key=len, default="")

    def _item(self, id: str) -> dict[str, Any]:
        """Looked up among the items, so that no id can lead outside the folder."""
        for row in self.listing():
            if row["id"] == id:
                return row
        raise UserError("that is no longer among the deleted items")
