"""What a rule raises, and a channel delivers."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

Severity = Literal["info", "warning", "critical"]
Kind = Literal["action", "count", "sequence", "still", "offline"]


class Alert(BaseModel):
    id: str  # the idempotency key: derived from the rule, the zone and the cause
    rule: str
    kind: Kind
    severity: Severity
    zone: str
    message: str
    time: datetime
    action: str | None = None
    confidence: float | None = None
    camera: str | None = None
    events: list[str] = []
    replayed: bool = False

    @property
    def title(self) -> str:
        return f"{self.severity.capitalize()}: {self.rule} in {self.zone}"
