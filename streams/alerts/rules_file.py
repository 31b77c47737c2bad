"""A rules file on disk: the names that its alerts, its state and its offsets go by."""

import hashlib
from pathlib import Path

from schemas.settings import Settings, user_folder
from streams.alerts.rules import Rules


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


class RulesFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity = str(path.parent.resolve() / path.name)
        """A link to the file is not followed: Kubernetes changes its target with every edit."""
        self.source = f"{path.stem}-{_digest(self.identity)}"

    @property
    def default_state(self) -> Path:
        return user_folder("XDG_STATE_HOME", ".local/state") / f"alerts-{self.source}.db"

    def group(self, settings: Settings, rules: Rules) -> str:
        return f"{settings.prefix}.alerts.{_digest(self.identity, sorted(rules.rules))}"
