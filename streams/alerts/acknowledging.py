"""Acknowledges alerts that a person names, and waits for the alert process to confirm it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from producers.kafka import connect
from schemas.errors import UserError
from schemas.settings import Settings
from streams.alerts import feed
from streams.alerts.alert import AlertChange
from streams.alerts.overview import Answer
from streams.topics.reader import Reader

MIN_ID_LENGTH = 6
ARRIVAL_S = 2.0  # a webhook can be quicker than the alerts topic
CONFIRMATION_S = 5.0


@dataclass
class _LatestAlerts:
    reader: Reader
    latest: dict[str, AlertChange] = field(default_factory=dict)

    def wait_until(self, condition: Callable[[], bool], timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not condition() and time.monotonic() < deadline_s:
            feed.latest_changes(self.reader.poll(), self.latest)

    def find(self, typed: str) -> str:
        start = typed.strip().lower().partition("-")[0]
        if len(start) < MIN_ID_LENGTH:
            raise UserError(f"{typed!r} is too short for an alert's id: give at least {MIN_ID_LENGTH} characters")
        self.wait_until(lambda: any(each.startswith(start) for each in self.latest), ARRIVAL_S)
        found = [each for each in self.latest if each.startswith(start)]
        if not found:
            raise UserError(f"there is no alert {typed}; `actionstream acknowledge` lists the open ones")
        if len(found) > 1:
            raise UserError(f"{len(found)} alerts have an id that begins with {start}: give more of it")
        return found[0]


def acknowledge_alerts(
    settings: Settings, ids: Sequence[str], zone: str | None, rule: str | None, by: str, false_alarm: bool
) -> list[AlertChange]:
    """The alerts of these `ids` or, with none, the unacknowledged ones of this zone and rule, as they are afterwards.

    One whose process has not confirmed in time has no `acknowledged_by` yet. It is acknowledged when that next runs.
    """
    connect(settings, settings.topics.alerts)
    with Reader(settings, settings.topics.alerts, from_start=True) as reader:
        known = _LatestAlerts(reader, feed.latest_changes(reader.backlog()))
        waiting = (each for each in known.latest.values() if each.state == "raised")
        chosen = list(dict.fromkeys(map(known.find, ids))) or Answer(zone=zone, rule=rule).alerts_among(waiting)

        if chosen:
            feed.acknowledge(settings, chosen, by, false_alarm)
            known.wait_until(
                lambda: all(known.latest[each].is_answered(false_alarm) for each in chosen), CONFIRMATION_S
            )
        return [known.latest[each] for each in chosen]
