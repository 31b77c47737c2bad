"""What a rule raises, and a channel delivers."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, StringConstraints

from schemas.records import SECOND_US

Severity = Literal["info", "warning", "critical"]
Change = Literal["raised", "repeated", "escalated", "acknowledged", "resolved"]
State = Literal["raised", "acknowledged", "resolved"]
ShortText = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]

_HEADINGS = {
    "repeated": "Reminder",
    "escalated": "Not acknowledged",
    "acknowledged": "Acknowledged",
    "resolved": "Resolved",
}


class Alert(BaseModel):
    """The fields of release 0.1. They are all that the channels of a rule get if it uses no later setting."""

    id: str  # the idempotency key: derived from the rule, the zone and the cause
    rule: str
    kind: str  # any text, so that the kinds of a later release can be read
    severity: Severity
    zone: str
    message: str
    time: AwareDatetime
    action: str | None = None
    confidence: float | None = None
    camera: str | None = None
    events: list[str] = []
    replayed: bool = False

    @property
    def title(self) -> str:
        return "Test" if self.kind == "test" else f"{self.severity.capitalize()}: {self.rule} in {self.zone}"

    @property
    def text(self) -> str:
        """For people to read."""
        return f"{self.message}\nAlert {self.id}"

    @property
    def time_us(self) -> int:
        return micros_of(self.time)


class AlertChange(Alert):
    """One step in an alert's life, with the alert's whole state. Each step has an `id` of its own."""

    alert_id: str  # the `id` of its first step
    sequence: int = 0
    change: Change = "raised"
    state: State = "raised"
    lasting: bool = False  # its cause goes on
    subject: int | None = None
    areas: list[str] = []
    raised: AwareDatetime
    changed: AwareDatetime
    acknowledged_by: str | None = None
    false_alarm: bool = False
    reason: str | None = None  # why it was resolved
    source: str = ""  # the rules file

    @property
    def is_open(self) -> bool:
        return self.state == "raised" or (self.state == "acknowledged" and self.lasting)

    @property
    def title(self) -> str:
        return f"{_HEADINGS.get(self.change, self.severity.capitalize())}: {self.rule} in {self.zone}"

    @property
    def text(self) -> str:
        who = f" by {self.acknowledged_by}" if self.acknowledged_by else ""
        news = {
            "acknowledged": f"\nAcknowledged{who}{' as a false alarm' * self.false_alarm}",
            "resolved": f"\nResolved: {self.reason}",
        }
        return f"{self.message}{news.get(self.change, '')}\nAlert {self.alert_id}"

    def is_answered(self, false_alarm: bool) -> bool:
        """Whether such an acknowledgement would add nothing. The first counts, but it can be called false later."""
        return self.acknowledged_by is not None and self.false_alarm >= false_alarm

    def as_first_release(self) -> Alert:
        return Alert(**{name: getattr(self, name) for name in Alert.model_fields})


def micros_of(time: datetime) -> int:
    return round(time.timestamp() * SECOND_US)
