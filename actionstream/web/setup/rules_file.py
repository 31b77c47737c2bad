"""The rules file, as Set-up shows and changes it."""

import json
import re
import threading
from pathlib import Path
from typing import Any

from actionstream.web.setup.forms import TableForm
from actionstream.web.setup.toml_file import change_file, read_tables
from actionstream.web.setup.toml_text import Change
from schemas.errors import UserError
from schemas.site import Camera
from schemas.text import read_text
from streams.alerts.channel_check import send_test
from streams.alerts.channels import CHANNELS
from streams.alerts.misspellings import unknown_names
from streams.alerts.rules import Rules, check_rules

KIND = "rules file"


class RulesEditor:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._changing = threading.Lock()

    def describe(self, cameras: list[Camera] | None) -> dict[str, Any]:
        """No address or password of a channel leaves the server."""
        warnings = unknown_names(self._rules(self.path), cameras) if self.path.exists() and cameras else []
        tables = read_tables(self.path, KIND)
        described = {
            "timezone": tables.get("timezone"),
            "rules": [{"name": name, "values": values} for name, values in self._tables("rules").items()],
            "channels": [{"name": name} | _channel(values) for name, values in self._tables("channels").items()],
            "warnings": warnings,
        }
        return dict(json.loads(json.dumps(described, default=str)))  # TOML has dates and times

    def save(self, section: str, form: TableForm) -> None:
        """`section` is rules or channels."""
        with self._changing:
            existing = self._tables(section)
            if form.new == (form.name in existing):
                raise UserError(f"the file {'has' if form.new else 'no longer has'} a {section[:-1]} named {form.name}")
            changes: list[Change] = [((section, form.name, key), value) for key, value in form.values.items()]
            if section == "channels" and not existing and "stdout" not in form.values and form.name != "terminal":
                changes.insert(0, (("channels", "terminal", "stdout"), True))  # as a file with no channels did
            change_file(self.path, KIND, changes, self._rules)

    def remove(self, section: str, name: str) -> None:
        with self._changing:
            change_file(self.path, KIND, [((section, name), None)], self._rules)

    def test_channel(self, name: str) -> str:
        return send_test(self._rules(self.path), name, self.path)

    def _tables(self, section: str) -> dict[str, dict[str, Any]]:
        tables = read_tables(self.path, KIND).get(section, {})
        if not (isinstance(tables, dict) and all(isinstance(each, dict) for each in tables.values())):
            self._rules(self.path)  # for its message
        return dict(tables)

    def _rules(self, path: Path) -> Rules:
        return check_rules(read_text(path, KIND), str(path))


def _channel(values: dict[str, Any]) -> dict[str, str]:
    kind = next((key for key in values if key in CHANNELS), "")
    url = re.match(r"\s*(\w+://)(?:.*@)?([^/?#]*)", str(values.get(kind)), re.DOTALL)
    # Apprise has tokens where other addresses have their host.
    return {"kind": kind, "address": "" if not url else url[1] if kind == "apprise" else url[1] + url[2]}
