"""Moments as users type and read them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from schemas.codec import LAST_TIME_US
from schemas.errors import UserError
from schemas.records import SECOND_US

EPOCH = datetime.fromtimestamp(0, UTC)


def parse_time(text: str, zone: tzinfo | None = None) -> int:
    """Microseconds since 1970, from ISO 8601, a time of day, or Unix seconds.

    Without an offset it is the time in `zone`, or else this machine's.
    """
    spelled = text.strip().upper()
    try:
        if re.fullmatch(r"\d{9,10}(\.\d*)?", spelled):
            seconds = float(spelled)
        else:
            spelled = re.sub(r"^(?=\d:\d\d)", "0", spelled)
            spelled = re.sub(r"^(?=\d\d:\d\d)", f"{datetime.now(zone).date()}T", spelled)
            moment = datetime.fromisoformat(re.sub(r"\s*(UTC|GMT)$", "Z", spelled))
            seconds = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except ValueError, OverflowError:
        seconds = -1
    if not 0 < seconds * SECOND_US < LAST_TIME_US:
        raise UserError(f"{text!r} is not a time: write it as 2027-03-01T14:30:00Z, 14:30 (today) or Unix seconds")
    return round(seconds * SECOND_US)


def iso_time(time_us: int) -> str:
    return (EPOCH + timedelta(microseconds=time_us)).isoformat(timespec="milliseconds")


def local_time(time_us: int) -> str:
    return f"{datetime.fromtimestamp(time_us // SECOND_US):%Y-%m-%d %H:%M:%S}"
