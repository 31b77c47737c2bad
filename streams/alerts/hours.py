"""Hours of the day, as a clock on the wall shows them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from schemas.records import SECOND_US

DAY_MINUTES = 24 * 60
_MINUTE_US = 60 * SECOND_US
_CLOCK_CHANGE_MINUTES = 30  # clocks go forward or back on the hour or the half hour of UTC
_SEARCH_US = 3 * DAY_MINUTES * _MINUTE_US  # it holds a whole span on a day when the clocks do not change
_CLOCK = r"(\d\d?)(?:[:.](\d\d))?\s*(am|pm)?"
_SPAN = re.compile(rf"\s*{_CLOCK}\s*(?:-|–|—|to)\s*{_CLOCK}\s*", re.IGNORECASE)


def time_zone(name: object) -> ZoneInfo:
    wanted = str(name).strip().replace(" ", "_").casefold()
    for known in available_timezones():
        if known.casefold() == wanted:
            return ZoneInfo(known)
    raise ValueError(f'unknown time zone {name!r}; expected a name such as "Europe/Paris" or "UTC"')


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    hours, minutes = int(hour), int(minute or 0)
    if minutes > 59 or hours * 60 + minutes > DAY_MINUTES or (half and not 1 <= hours <= 12):
        raise ValueError(f"{hour}:{minutes:02}{half or ''} is not a time of day")
    if half:
        hours = hours % 12 + (12 if half.lower() == "pm" else 0)
    return hours * 60 + minutes


@dataclass(frozen=True)
class Hours:
    """Includes its start but not its end. It may run across midnight."""

    start_minute: int
    end_minute: int

    @classmethod
    def parse(cls, text: object) -> Hours:
        match = _SPAN.fullmatch(text) if isinstance(text, str) else None
        if match is None:
            raise ValueError('expected a span such as "22:00-06:00"')
        start, end = match.groups()[:3], match.groups()[3:]
        if bool(start[2]) != bool(end[2]):
            raise ValueError("give am or pm for both times, or for neither")
        hours = cls(_minutes(*start) % DAY_MINUTES, _minutes(*end))
        if hours.start_minute == hours.end_minute:
            raise ValueError("the span is empty; leave it out to mean the whole day")
        return hours

    def __contains__(self, local: datetime) -> bool:
        minute = local.hour * 60 + local.minute
        if self.start_minute < self.end_minute:
            return self.start_minute <= minute < self.end_minute
        return minute >= self.start_minute or minute < self.end_minute


def is_within(spans: Sequence[Hours], zone: tzinfo | None, time_us: int) -> bool:
    """No spans means all day."""
    return not spans or any(datetime.fromtimestamp(time_us // SECOND_US, zone) in span for span in spans)


def end_of_stretch(spans: Sequence[Hours], zone: tzinfo, since_us: int, length_us: int) -> int | None:
    """When the first unbroken stretch of this length within the spans ends, from `since_us` on. None if none fits."""
    if not spans:
        return since_us + length_us
    edges = [minute for span in spans for minute in (span.start_minute, span.end_minute)]
    start_us = now_us = since_us
    while now_us < since_us + _SEARCH_US:
        local = datetime.fromtimestamp(now_us // SECOND_US, zone)
        minute, utc_minute = local.hour * 60 + local.minute, now_us // _MINUTE_US
        to_edge = min((edge - minute - 1) % DAY_MINUTES + 1 for edge in edges)
        next_us = (utc_minute + min(to_edge, _CLOCK_CHANGE_MINUTES - utc_minute % _CLOCK_CHANGE_MINUTES)) * _MINUTE_US
        if not any(local in span for span in spans):
            start_us = next_us
        elif start_us + length_us <= next_us:
            return start_us + length_us
        now_us = next_us
    return since_us + length_us if start_us == since_us else None
