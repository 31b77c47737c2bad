"""The site file, as Set-up shows and changes it."""

import re
import threading
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from actionstream.web.setup.forms import CameraForm
from actionstream.web.setup.toml_file import change_file, read_tables
from actionstream.web.setup.toml_text import Change
from schemas.errors import UserError
from schemas.site import Camera, CameraSettings, read_site
from schemas.text import explain

KIND = "site file"
_DEFAULTS = {"certificate": "", "input": "video", "rotate": 0, "exclude": [], "include": []}


class SiteEditor:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.problem: str | None = None
        self._stamp: object = object()
        self._changing = threading.Lock()

    def cameras(self) -> list[Camera]:
        return read_site(self.path, may_be_empty=True) if self.path.exists() else []

    def changed_cameras(self) -> list[Camera] | None:
        """None if the file is as it was at the last call, or is wrong."""
        stat = self.path.stat() if self.path.exists() else None
        if (stamp := stat and (stat.st_mtime_ns, stat.st_size, stat.st_ino)) == self._stamp:
            return None
        self._stamp, self.problem = stamp, None
        try:
            return self.cameras()
        except UserError as error:
            self.problem = str(error)
            return None

    def describe(self) -> list[dict[str, Any]]:
        """No password leaves the server."""
        shown = {"certificate", "input", "rotate", "areas", "exclude", "include"}
        return [
            {"zone": each.zone, "name": each.name, "source": _shown(each.settings.source), "resting": each.resting}
            | each.settings.model_dump(include=shown)
            for each in self.cameras()
        ]

    def as_edited(self, form: CameraForm) -> Camera:
        """The camera as it would be if the form were saved."""
        values = {} if form.new else self._table(form.zone, form.name)
        values |= {
            key: value for key, value in form.model_dump(include={"source", *_DEFAULTS}).items() if value is not None
        }
        try:
            settings = CameraSettings.model_validate({key: value for key, value in values.items() if value != ""})
        except ValidationError as error:
            raise UserError(explain(error, [CameraSettings])) from None
        return Camera(form.zone, form.name, settings, self.path.parent)

    def save(self, form: CameraForm) -> None:
        with self._changing:
            zones = self._zones()
            zone = next((name for name in (form.zone, *zones) if name in zones and _same(name, form.zone)), form.zone)
            cameras = zones.get(zone, {}).get("cameras", {})
            if form.new and any(_same(name, form.name) for name in cameras):
                raise UserError(f"{zone} has a camera named {form.name} already")
            address = self.as_edited(form).address if form.new or form.source else None
            if address and address.kind == "file" and not Path(address.target).exists():
                raise UserError(f"there is no file {address}. A camera's address starts with rtsp:// or http://")
            keys, old = ("zones", zone, "cameras", form.name), {} if form.new else self._table(zone, form.name)
            values = form.model_dump(mode="json", exclude_none=True)
            changes: list[Change] = [((*keys, "source"), form.source)] if form.source else []
            for key, default in _DEFAULTS.items():
                if key in values and values[key] != old.get(key, default):
                    changes.append(((*keys, key), None if values[key] == default else values[key]))
            if "areas" in values:
                areas = dict.fromkeys(old.get("areas", {})) | values["areas"]
                changes += [((*keys, "areas", name), corners) for name, corners in areas.items()]
                changes.append(self._resting(zone, form.name, list(values["areas"]), form.resting))
            self._change(changes)

    def remove(self, zone: str, name: str) -> None:
        with self._changing:
            self._table(zone, name)
            if len(self._zones()[zone]["cameras"]) == 1:
                self._change([(("zones", zone), None)])
            else:
                self._change([(("zones", zone, "cameras", name), None), self._resting(zone, name, [], [])])

    def _resting(self, zone: str, camera: str, areas: list[str], resting: list[str] | None) -> Change:
        """The zone's resting areas once this camera has `areas`, of which `resting` are for rest."""
        cameras = [each for each in self.cameras() if each.zone == zone]
        before, own = cameras[0].resting if cameras else (), {name.casefold() for name in areas}
        others = {name.casefold() for each in cameras if each.name != camera for name in each.settings.areas}
        wanted = {name.casefold() for name in (before if resting is None else resting)} & own
        kept = [name for name in before if name.casefold() in (others - own) | wanted]
        added = [name for name in areas if name.casefold() in wanted - {each.casefold() for each in kept}]
        return ("zones", zone, "resting"), kept + added or None

    def _zones(self) -> dict[str, Any]:
        self.cameras()  # a wrong file is not changed
        return dict(read_tables(self.path, KIND).get("zones", {}))

    def _table(self, zone: str, name: str) -> dict[str, Any]:
        if (table := self._zones().get(zone, {}).get("cameras", {}).get(name)) is None:
            raise UserError(f"the site file no longer has the camera {zone}/{name}")
        return dict(table)

    def _change(self, changes: list[Change]) -> None:
        change_file(self.path, KIND, changes, lambda draft: read_site(draft, may_be_empty=True))


def _same(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()


def _shown(source: str) -> str:
    """Of a URL, the scheme and the host: some cameras take their password in the path or the query."""
    if url := re.match(r"\s*([\w+]+://)(?:.*@)?([^/?#]*)", source, re.DOTALL):
        return url[1] + url[2]
    return "(hidden)" if "@" in source else source
