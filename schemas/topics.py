"""The names of the topics. docs/formats.md says what each holds."""

from typing import NamedTuple, Self

FIRST_MODEL_KEY, PUBLISH_KEY, RESTORE_KEY = "-1:0", "publish", "restore"  # in the switches topic


class Topics(NamedTuple):
    features: str
    events: str
    events_json: str
    presence: str
    presence_json: str
    status: str
    dead_letters: str
    models: str
    switches: str
    checkpoints: str
    alerts: str
    acknowledgements: str
    alerts_status: str

    @property
    def beside_events(self) -> tuple[str, ...]:
        """They say as much about people as the events do, and are kept as long."""
        return self.events_json, self.presence, self.presence_json, self.alerts, self.acknowledgements

    @classmethod
    def named(cls, prefix: str) -> Self:
        return cls(*(f"{prefix}.{field.replace('_', '-')}" for field in cls._fields))
