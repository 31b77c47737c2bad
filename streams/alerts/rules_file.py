"""A rules file on disk: what it is called, and when it has changed."""

import hashlib
from pathlib import Path

from schemas.errors import UserError
from schemas.settings import Settings, user_folder
from schemas.text import read_text
from streams.alerts.rules import Rules, check_rules


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


class RulesFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity = str(path.parent.resolve() / path.name)
        """A link to the file is not followed: Kubernetes changes its target with every edit."""
        self.source = f"{path.stem}-{_digest(self.identity)}"
        self._judged: str | None = None  # the text, or the error of reading it
        self._seen: str | None = None

    @property
    def default_state(self) -> Path:
        return user_folder("XDG_STATE_HOME", ".local/state") / f"alerts-{self.source}.db"

    def group(self, settings: Settings, rules: Rules) -> str:
        return f"{settings.prefix}.alerts.{_digest(self.identity, sorted(rules.rules))}"

    def changed_rules(self) -> Rules | None:
        """The rules, at the first look and after each change. Raises UserError once for each wrong text.

        A text must be the same at two looks, so that a file is not read while it is being written.
        """
        if self.path.is_fifo():  # it can be read only once
            return None
        error = None
        try:
            text = read_text(self.path, "rules file")
        except UserError as unreadable:
            text, error = str(unreadable), unreadable
        before, self._seen = self._seen, text
        if text != before or text == self._judged:
            return None
        self._judged = text
        if error:
            raise error
        return check_rules(text, self.path)
