"""`summary`."""

import os
import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo

from actionstream.api.following import settings_for
from actionstream.web.history import store_of_running_site, stored_events, stored_presence
from actionstream.web.store import Selection
from schemas.errors import UserError
from schemas.records import SECOND_US, Event, Presence
from schemas.settings import Settings
from schemas.times import parse_time
from streams.alerts.hours import time_zone
from streams.alerts.names import matches
from streams.history import History, read_history
from streams.summary import NIGHT, DaySummary, midnight_us, summarize

__all__ = ["DaySummary", "summary"]

DAYS = 7
STATUS_US = 60 * SECOND_US  # of an input, only each zone's first and last status matter
PathLike = str | os.PathLike[str]
When = str | date | datetime


def summary(
    input: PathLike | None = None,
    *,
    zone: str | None = None,
    since: When | None = None,
    until: When | None = None,
    timezone: str | None = None,
    night: str = NIGHT,
    broker: str | None = None,
) -> list[DaySummary]:
    """For each zone and day: from the broker, by default for the last 7 days; or from a recording or a video.

    A date as `until` includes that day. Days follow `timezone`, or else this machine's clock. A video begins at
    `since`, or else at the start of today.
    """
    try:
        local = time_zone(timezone) if timezone else None
    except ValueError as error:
        raise UserError(str(error)) from None
    now_us, today = time.time_ns() // 1000, datetime.now(local).date()
    since_us = None if since is None else _time_us(since, local, today, days_later=0)
    until_us = None if until is None else _time_us(until, local, today, days_later=1)
    if since_us is not None and until_us is not None and since_us >= until_us:
        raise UserError("the summary must begin before it ends")
    summarize([], [], since_us or 0, since_us or 0, local, night)  # a mistake shows before anything is read
    zones = None if zone is None else [name.strip() for name in zone.split(",")]
    if input is None:
        until_us = min(until_us or now_us, now_us)
        last_day = datetime.fromtimestamp((until_us - 1) // SECOND_US, local).date()
        first_us = since_us or midnight_us(last_day - timedelta(days=DAYS - 1), local)
        history, replayed = _live_history(settings_for(broker), zones, first_us, until_us), False
    else:
        history, first_us = _history_of(input, zones, since_us or midnight_us(today, local))
        first_us, until_us = since_us or first_us, until_us or max(history.known_until_us.values(), default=0)
        replayed = any(each.replayed for each in history.changes)
    days = summarize(
        history.changes, history.events, first_us, until_us, local, night, history.known_until_us, replayed
    )
    return [each for each in days if each.moments or any(span.state != "unknown" for span in each.timeline)]


def _time_us(when: When, local: tzinfo | None, today: date, days_later: int) -> int:
    """A time without an offset is on the summary's clock."""
    text = when.isoformat() if isinstance(when, date) else str(when).strip().lower()
    text = {"today": str(today), "yesterday": str(today - timedelta(days=1))}.get(text, text)
    if day := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        with suppress(ValueError, OverflowError):
            if 1970 < int(day[1]) < 2200:
                return midnight_us(date(*map(int, day.groups())) + timedelta(days=days_later), local)
    return parse_time(text, local)


def _live_history(settings: Settings, zones: list[str] | None, since_us: int, until_us: int) -> History:
    """A running site's page has stored more than its broker keeps. The broker adds what the page has not read yet."""
    history = read_history(settings, zones, since_us)
    with store_of_running_site(settings) as store:
        if not store:
            return history
        for zone, known_us in store.zones().items():
            if matches(zones, zone):
                history.changes.extend(stored_presence(store, zone, since_us, until_us))
                # These come first, so that the broker's later phase of an event replaces them.
                history.events[:0] = stored_events(store, Selection(zone, None, since_us, until_us, replayed=False))
                history.known_until_us.setdefault(zone, known_us)
    return history


def _history_of(input: PathLike, zones: list[str] | None, start_us: int) -> tuple[History, int]:
    """With the time at which it begins."""
    from actionstream.api.arguments import text_of, user_errors  # these bring in NumPy and OpenCV
    from actionstream.inputs.opening import FileInput, open_input
    from actionstream.offline.worker_records import worker_records

    history = History([], [], {})
    with user_errors():
        source = open_input(text_of(input, "the input"))
        for record in worker_records(source, None, start_us, STATUS_US):
            if not matches(zones, record.zone):
                continue
            if isinstance(record, Event):
                history.events.append(record)
            elif isinstance(record, Presence):
                history.changes.append(record)
            else:
                history.add_status(record)
    return history, start_us if isinstance(source, FileInput) else source.origin_us
