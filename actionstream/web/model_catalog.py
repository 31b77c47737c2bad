"""The models that Teach can publish: the files in its folder, those published before, and the starter."""

import logging
from functools import lru_cache
from pathlib import Path
from typing import Any

from actionstream.web.folder import COMPARISONS
from actionstream.web.store import EventStore
from actionstream.web.trash import Trash
from models.registry import starter_model
from schemas.errors import UserError
from schemas.model_file import Model, read_model
from schemas.records import ALL_ZONES
from schemas.settings import Settings
from schemas.writing import write_whole
from streams.topics.model_store import fetch_model
from streams.topics.model_table import await_workers, publish_model, published_models

ANSWER_WAIT_S = 4  # so that the list that the page asks for next shows the switch


class ModelCatalog:
    def __init__(self, settings: Settings, folder: Path, store: EventStore, trash: Trash) -> None:
        self._settings, self.folder, self._store, self._trash = settings, folder, store, trash
        self._starter = starter_model()
        self.names: dict[str, str] = (store.note("model_names") or {}) | {self._starter.id: "Starter model"}
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def starter_actions(self) -> list[str]:
        return self._starter.actions

    def actions(self) -> set[str]:
        return {action for _, model, _ in self._files() for action in model.actions} | set(self.starter_actions)

    def _files(self) -> list[tuple[Path, Model, int]]:
        found = [(path, path.stat().st_mtime_ns // 1000) for path in self.folder.glob("*.model")]
        return [(path, model, time_us) for path, time_us in found if (model := _read(path, time_us))]

    def listing(self, ask_broker: bool) -> list[dict[str, Any]]:
        """Newest first. `zones` are those where a model is in force; "" stands for all that have no other."""
        rows: dict[str, dict[str, Any]] = {}

        def row(model: Model) -> dict[str, Any]:
            facts = {name: getattr(model, name) for name in ("id", "method", "actions", "card")}
            return rows.setdefault(
                model.id, facts | {"starter": False, "trained_us": 0, "published_us": 0, "zones": []}
            )

        for _, model, trained_us in self._files():
            row(model)["trained_us"] = trained_us
        published = published_models(self._settings) if ask_broker else []
        for each in published:
            row(each.model).update(published_us=each.published_us, zones=sorted(each.zones))
        row(self._starter)["starter"] = True
        deleted, comparisons = self._store.note("deleted_models") or [], self._store.note(COMPARISONS) or {}
        for id, listed in list(rows.items()):
            listed.update(name=self.names.get(id), comparison=comparisons.get(id))
            if id in deleted and not (listed["trained_us"] or listed["zones"]):  # the broker keeps what was published
                del rows[id]
        if ask_broker and not any(ALL_ZONES in each.zones for each in published):
            row(self._starter)["zones"].insert(0, ALL_ZONES)
        return sorted(rows.values(), key=lambda row: (row["starter"], -(row["trained_us"] or row["published_us"])))

    def model(self, model_id: str) -> Model:
        for model in (self._starter, *(model for _, model, _ in self._files())):
            if model.id == model_id:
                return model
        return fetch_model(self._settings, model_id)

    def rename(self, model_id: str, name: str) -> None:
        """An empty name takes the name away."""
        if self.model(model_id).id == self._starter.id:
            raise UserError("the starter model keeps its name")
        self.names = {id: each for id, each in (self.names | {model_id: name}).items() if each}
        self._store.set_note("model_names", {id: each for id, each in self.names.items() if id != self._starter.id})

    def note_comparison(self, model_id: str, comparison: dict[str, Any]) -> None:
        self._store.set_note(COMPARISONS, (self._store.note(COMPARISONS) or {}) | {model_id: comparison})

    def delete(self, model_id: str) -> None:
        model = self.model(model_id)
        if model.id == self._starter.id:
            raise UserError("the starter model comes with actionstream, and cannot be deleted")
        if any(
            each.model.id == model.id and each.zones + each.waiting_zones for each in published_models(self._settings)
        ):
            raise UserError("this model is in use: publish another in its place first")
        if not (paths := [path for path, each, _ in self._files() if each.id == model.id]):
            write_whole(path := self.folder / f"{model.id}.model", model.data)  # so that it can be restored
            paths = [path]
        self._store.set_note("deleted_models", sorted({model.id, *(self._store.note("deleted_models") or [])}))
        self._trash.put("models", paths)

    def publish(self, model_id: str, zone: str | None) -> None:
        publish_model(self._settings, model := self.model(model_id), zone)
        await_workers(self._settings, model, ANSWER_WAIT_S)


@lru_cache(maxsize=64)
def _read(path: Path, _modified_us: int) -> Model | None:
    try:
        return read_model(path)
    except UserError as error:
        logging.getLogger(__name__).warning("%s", error)
        return None
