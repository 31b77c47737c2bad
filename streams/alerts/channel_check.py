"""Sends a test message to a channel."""

import uuid
from contextlib import closing
from datetime import datetime
from pathlib import Path

from schemas.errors import UserError
from streams.alerts.alert import Alert
from streams.alerts.channels import NoSubscriber, Undelivered
from streams.alerts.rules import Rules


def send_test(rules: Rules, channel_name: str, path: Path) -> str:
    """One attempt for each recipient, with no broker and no state. Returns what happened, or raises UserError."""
    names = [channel_name] if channel_name in rules.channels else rules.channels_named([channel_name])
    if len(names) != 1:
        raise UserError(f"{channel_name!r} is not one channel of {path}; they are {', '.join(rules.channels)}")
    name, now = names[0], datetime.now(rules.timezone).astimezone(rules.timezone).replace(microsecond=0)
    message = f"This is a test of the channel {name}, {now:%Y-%m-%d %H:%M:%S %Z}. Nothing has happened."
    alert = Alert(
        id=uuid.uuid4().hex, rule="test", kind="test", severity="info", zone="test", message=message, time=now
    )
    outcome, faults = f"channel {name} took the test message", []
    with closing(rules.channels[name]) as channel:
        channel.open_for_test(path.stem, rules.rules_of(name))
        recipients = channel.by_recipient().values()
        for number, recipient in enumerate(recipients, 1):
            try:
                recipient.send(alert)
            except NoSubscriber as error:  # those who listen for a real rule need not listen for this one
                outcome += f", but {error}"
            except Undelivered as error:
                faults.append(f"recipient {number}: " * (len(recipients) > 1) + str(error))
    if faults:
        raise UserError(f"channel {name} failed: {'; '.join(faults)}")
    return outcome
