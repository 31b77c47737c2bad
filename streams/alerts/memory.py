"""What the rules remember about a zone. It is saved as JSON, so a new field needs a default."""

from typing import Any

from pydantic import BaseModel, Field, model_validator

from schemas.records import Event
from streams.alerts.room import Room


class Hit(BaseModel):
    """An action that may become part of a count or a sequence."""

    event: str
    action: str
    time_us: int  # a count's actions by their start; a sequence's first action by its end
    subject: int = 0


class Bout(BaseModel):
    """One subject's action, as one event or as several with short gaps between them."""

    events: list[str]  # the first, and the latest few
    model: str
    start_us: int
    until_us: int
    counted: int = 0  # how often it has counted
    spent: bool = False  # it has led to an alert, or has had its chance


class Episode(BaseModel):
    """A state that may lead to an alert: somebody on the floor, no movement, a camera offline."""

    since_us: int
    alerted: bool = False
    alert: str | None = None  # its id
    subject: int | None = None
    areas: list[str] = []
    events: list[str] = []
    lapsed_us: int | None = None  # since when it has not held. It is over once that has lasted
    vanished_us: int | None = None  # when its subject was given up, though it was not seen to end
    not_before_us: int = 0  # it could not raise an alert until then
    settled: bool = False  # of stillness: somebody was seen to be still, and so cannot have left


class RuleMemory(BaseModel):
    hits: list[Hit] = []
    matched: list[str] = []  # the latest events that counted, which must not count again when they end
    bouts: dict[str, Bout] = {}  # by subject and action
    spells: dict[str, Episode] = {}  # the open episodes by camera or subject; "" is the zone itself
    alerted_us: dict[str, int] = {}  # by camera, for the cool-down
    replaced: list[int] = []  # hidden subjects whose episodes have gone to a new subject
    occupied_us: int | None = None  # since when somebody has been in the area of `away_from`


class ZoneMemory(BaseModel):
    zone: str
    replayed: bool
    expected: bool = False  # a rule or the site names it, but it has never been heard from
    reported_us: int | None = None  # the zone's clock when it last had a working camera
    cameras: list[str] = []
    seen_us: int | None = None  # and when a camera could last see
    status_us: int = 0  # and at its last status
    open_events: dict[int, Event] = {}  # by subject
    room: Room = Field(default_factory=Room)
    rules: dict[str, RuleMemory] = {}  # by the rule's kind and name

    @model_validator(mode="before")
    @classmethod
    def _from_first_release(cls, saved: Any) -> Any:
        """It had one subject."""
        return saved | {"open_events": {0: saved["under_way"]}} if saved.get("under_way") else saved

    def erase(self, since_us: int, until_us: int) -> None:
        """Forgets the actions and states that began in this time."""
        self.open_events = {n: each for n, each in self.open_events.items() if not since_us <= each.start_us < until_us}
        if since_us <= max(self.room.changed_us, self.room.adopted_us) < until_us:
            self.room = Room()
        for rule in self.rules.values():
            rule.hits = [each for each in rule.hits if not since_us <= each.time_us < until_us]
            rule.bouts = {key: each for key, each in rule.bouts.items() if not since_us <= each.start_us < until_us}
            rule.spells = {key: each for key, each in rule.spells.items() if not since_us <= each.since_us < until_us}
            rule.alerted_us = {key: at_us for key, at_us in rule.alerted_us.items() if not since_us <= at_us < until_us}
