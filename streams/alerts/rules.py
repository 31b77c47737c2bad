"""Rules files."""

import re
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, Field, PlainValidator, ValidationError, model_validator

from schemas.codec import MAX_TRACKS
from schemas.errors import UserError
from schemas.records import SECOND_US, Posture
from schemas.site import AnyCase, Name, Table
from schemas.text import MAX_TEXT_BYTES, explain, parse_toml, read_text
from streams.alerts.alert import Severity
from streams.alerts.channels import BaseChannel, parse_channel
from streams.alerts.hours import Hours, end_of_stretch, is_within, time_zone
from streams.alerts.names import listed, matches

YEAR_S = 366 * 86_400
_UTC = ZoneInfo("UTC")


def micros(seconds: float | None) -> int:
    return round((seconds or 0) * SECOND_US)


def _updates(value: object) -> object:
    return ["acknowledged", "resolved"] * value if isinstance(value, bool) else listed(value)


Names = Annotated[list[Name], BeforeValidator(listed), Field(min_length=1, max_length=1000)]
Postures = Annotated[list[Annotated[Posture, AnyCase]], BeforeValidator(listed), Field(min_length=1)]
Updates = Annotated[list[Annotated[Literal["acknowledged", "resolved"], AnyCase]], BeforeValidator(_updates)]
Seconds = Annotated[float, Field(ge=0, le=YEAR_S)]
Period = Annotated[float, Field(gt=0, le=YEAR_S)]
Outage = Annotated[Seconds, Field(ge=5)]  # a healthy zone's status has gaps of its own
TimeZone = Annotated[ZoneInfo, PlainValidator(time_zone)]

_AREAS = ("inside", "outside")
_SETTINGS_OF = {
    "actions": (
        *("min_confidence", "min_duration_s", "count", "count_every_s", "followed_by", "within_s", "gap_s", "alone"),
        *_AREAS,
    ),
    "still_for_s": ("max_motion", "only_if_present", "alone"),
    "offline_for_s": ("cameras",),
    "blind_for_s": ("gap_s",),
    "on_floor_for_s": ("gap_s", "alone", *_AREAS),
    "fallen_for_s": ("min_confidence", "gap_s", "alone"),
    "enters": ("alone",),
    "leaves": ("alone",),
    "away_from": ("for_s", "gap_s", "alone", "posture"),
    "people_above": ("for_s", "gap_s", "posture", *_AREAS),
    "people_below": ("for_s", "gap_s", "posture", *_AREAS),
    # The last three are triggers only in a rule that has none of the above.
    "posture": ("for_s", "gap_s", "alone", *_AREAS),
    "inside": ("for_s", "gap_s", "alone", "outside"),
    "outside": ("for_s", "gap_s", "alone"),
}
_ALSO_SETTINGS = ("posture", *_AREAS)
_FIRST_RELEASE = {
    *("actions", "min_confidence", "min_duration_s", "count", "followed_by", "within_s"),
    *("still_for_s", "max_motion", "only_if_present", "offline_for_s", "cameras"),
    *("zones", "hours", "timezone", "severity", "cooldown_s", "notify"),
}


class Escalation(Table):
    after_s: Period
    notify: Names


class Rule(Table):
    actions: Names | None = None
    min_confidence: float = Field(default=0, ge=0, le=1)
    min_duration_s: Seconds = 0
    count: int = Field(default=1, ge=1, le=1000)
    count_every_s: Annotated[Seconds, Field(ge=1)] | None = None
    followed_by: Names | None = None
    within_s: Period | None = None

    still_for_s: Period | None = None
    max_motion: float = Field(default=0.1, ge=0)
    only_if_present: bool = False

    offline_for_s: Outage | None = None
    cameras: Names | None = None
    blind_for_s: Outage | None = None

    on_floor_for_s: Seconds | None = None
    fallen_for_s: Seconds | None = None
    enters: Names | None = None
    leaves: Names | None = None
    away_from: Names | None = None
    people_above: int | None = Field(default=None, ge=0, le=MAX_TRACKS)
    people_below: int | None = Field(default=None, ge=1, le=MAX_TRACKS)
    posture: Postures | None = None
    inside: Names | None = None
    outside: Names | None = None
    for_s: Seconds = 0
    gap_s: Annotated[Seconds, Field(le=3600)] | None = None
    alone: bool = False

    zones: Names | None = None
    hours: Annotated[list[Annotated[Hours, PlainValidator(Hours.parse)]], BeforeValidator(listed)] = Field(default=[])
    timezone: TimeZone | None = None
    severity: Annotated[Severity, AnyCase] = "warning"
    cooldown_s: Seconds = 0
    notify: Names | None = None
    repeat_s: Annotated[Seconds, Field(ge=1)] | None = None
    escalate: Annotated[list[Escalation], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)] = Field(
        default=[], max_length=10
    )
    updates: Updates = Field(default=[])

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        given = self.model_fields_set
        if not given & _SETTINGS_OF.keys() or len((given & _SETTINGS_OF.keys()).difference(_ALSO_SETTINGS)) > 1:
            raise ValueError(f"a rule needs exactly one of: {', '.join(_SETTINGS_OF)}")
        for name in sorted(given - {self.trigger, *_SETTINGS_OF[self.trigger]}):
            if owners := [trigger for trigger, settings in _SETTINGS_OF.items() if name in settings]:
                raise ValueError(f"{name} works only with {', '.join(owners)}")
        if self.count > 1 and self.followed_by:
            raise ValueError("give count or followed_by, not both")
        if (self.kind in ("count", "sequence")) != (self.within_s is not None):
            raise ValueError("within_s goes with followed_by, or with a count of 2 or more, and they need it")
        if self.count_every_s and self.kind != "count":
            raise ValueError("count_every_s goes with a count of 2 or more")
        if self.kind != "away" and end_of_stretch(self.hours, _UTC, 0, self.needed_us) is None:
            raise ValueError("its period is longer than its hours, so it would never raise an alert")
        return self

    @cached_property
    def trigger(self) -> str:
        return next(name for name in _SETTINGS_OF if name in self.model_fields_set)

    @cached_property
    def kind(self) -> str:
        if self.actions:
            return "sequence" if self.followed_by else "count" if self.count > 1 else "action"
        return "area" if self.trigger in _AREAS else re.sub("_(for_s|from)$", "", self.trigger)

    @cached_property
    def needed_us(self) -> int:
        """How long a state must last."""
        return micros(self.for_s or self.on_floor_for_s or self.fallen_for_s or self.blind_for_s)

    @cached_property
    def is_of_first_release(self) -> bool:
        """Whether it could have been written for 0.1, so that its receivers may know nothing of what came later."""
        return self.model_fields_set <= _FIRST_RELEASE

    def is_where(self, areas: list[str]) -> bool:
        """Whether somebody in these areas is `inside` and `outside`."""
        return (not self.inside or any(matches(self.inside, area) for area in areas)) and not (
            self.outside and any(matches(self.outside, area) for area in areas)
        )


class Rules(Table):
    timezone: TimeZone | None = None
    channels: dict[Name, Annotated[BaseChannel, PlainValidator(parse_channel)]] = Field(
        default_factory=lambda: {"stdout": parse_channel({"stdout": True})}, min_length=1, max_length=100
    )
    rules: dict[Name, Rule] = Field(min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for name, rule in self.rules.items():
            if rule.hours and not (rule.timezone or self.timezone):
                # The machine's own zone would be UTC in most containers, and the rule would be wrong by hours.
                raise ValueError(f'rules.{name} has hours, so it needs a time zone: timezone = "Europe/Paris"')
            for wanted in (*(rule.notify or ()), *(each for step in rule.escalate for each in step.notify)):
                if not self.channels_named([wanted]):
                    raise ValueError(f"rules.{name} notifies {wanted!r}; the channels are {', '.join(self.channels)}")
        return self

    def channels_named(self, patterns: list[str] | None) -> list[str]:
        return [channel for channel in self.channels if matches(patterns, channel)]

    def channels_of(self, name: str) -> list[str]:
        """Those that a rule notifies first. By default they are all but those that it escalates to."""
        rule = self.rules[name]
        named, later = self.channels_named(rule.notify), self._later_channels(rule)
        return named if rule.notify else [channel for channel in named if channel not in later] or named

    def rules_of(self, channel: str) -> list[str]:
        """Those that notify a channel, first or later."""
        return [
            name
            for name, rule in self.rules.items()
            if channel in self.channels_of(name) or channel in self._later_channels(rule)
        ]

    def _later_channels(self, rule: Rule) -> list[str]:
        return self.channels_named([each for step in rule.escalate for each in step.notify])

    def zone_of(self, rule: Rule) -> tzinfo:
        return rule.timezone or self.timezone or _UTC

    def local_time(self, rule: Rule, time_us: int) -> datetime:
        return datetime.fromtimestamp(time_us / SECOND_US, self.zone_of(rule))

    def in_hours(self, rule: Rule, time_us: int) -> bool:
        return not rule.hours or is_within(rule.hours, self.zone_of(rule), time_us)


def check_rules(text: str, name: Path | str = "rules.toml") -> Rules:
    """Raises UserError with the cause. `name` is for that message."""
    if len(text) > MAX_TEXT_BYTES:
        raise UserError(f"{name} is too large for a rules file: the limit is {MAX_TEXT_BYTES // 1_000_000} MB")
    try:
        return Rules.model_validate(parse_toml(text.removeprefix("\ufeff"), name))
    except ValidationError as error:
        tables: list[type[BaseModel]] = [Rules, Rule, Escalation, *BaseChannel.__subclasses__()]
        raise UserError(f"{name}: {explain(error, tables)}") from None


def read_rules(path: Path) -> Rules:
    return check_rules(read_text(path, "rules file"), path)
