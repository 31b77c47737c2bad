"""The topics between an alert process and those who answer its alerts. They hold JSON."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated

from confluent_kafka import Message
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from producers.kafka import connect, deliver, make_producer
from schemas.errors import UserError
from schemas.settings import Settings
from schemas.text import explain
from streams.alerts.alert import AlertChange, ShortText
from streams.alerts.health import AlertsHealth
from streams.topics.reader import Reader

log = logging.getLogger(__name__)


class Acknowledgement(BaseModel):
    id: Annotated[ShortText, Field(min_length=1)]  # of the alert, or of any message about it
    by: ShortText = ""
    false_alarm: bool = False
    time: AwareDatetime | None = None


def changes_in(messages: Iterable[Message]) -> Iterator[AlertChange]:
    """With repeats: of each `alert_id`, keep the highest `sequence`."""
    return _parsed(AlertChange, messages)


def health_in(messages: Iterable[Message]) -> Iterator[AlertsHealth]:
    return _parsed(AlertsHealth, messages)


def acknowledgements_in(messages: Iterable[Message]) -> Iterator[Acknowledgement]:
    return _parsed(Acknowledgement, messages)


def _parsed[Record: BaseModel](kind: type[Record], messages: Iterable[Message]) -> Iterator[Record]:
    for message in messages:
        try:
            yield kind.model_validate_json(message.value() or b"")
        except ValidationError as error:
            log.warning("skipped offset %s of %s: %s", message.offset(), message.topic(), explain(error, [kind]))


def acknowledge(settings: Settings, alert_id: str | Iterable[str], by: str = "", false_alarm: bool = False) -> None:
    """Returns once the broker has it. The alert process then answers with an `acknowledged` change."""
    topic, now = settings.topics.acknowledgements, datetime.now(UTC)
    ids = [alert_id] if isinstance(alert_id, str) else alert_id
    try:
        records = [Acknowledgement(id=each, by=by, false_alarm=false_alarm, time=now) for each in ids]
    except ValidationError as error:
        name = "an alert's id" if error.errors()[0]["loc"] == ("id",) else "the name"
        raise UserError(f"{name} must be one line of at most 200 characters") from None
    connect(settings, topic)
    messages = [{"topic": topic, "key": each.id, "value": each.model_dump_json()} for each in records]
    deliver(make_producer(settings, {"linger.ms": 0}), messages)


def latest_changes(messages: Iterable[Message], latest: dict[str, AlertChange] | None = None) -> dict[str, AlertChange]:
    """The present state of each alert, by its id. It brings `latest` up to date, if that is given."""
    latest = {} if latest is None else latest
    for change in changes_in(messages):
        known = latest.get(change.alert_id)
        if known is None or (change.raised, change.sequence) > (known.raised, known.sequence):
            latest[change.alert_id] = change
    return latest


def read_alerts(settings: Settings) -> list[AlertChange]:
    """The present state of every alert that the broker holds, the oldest first."""
    connect(settings, settings.topics.alerts)
    with Reader(settings, settings.topics.alerts, from_start=True) as reader:
        return sorted(latest_changes(reader.backlog()).values(), key=lambda each: each.raised)


def open_alerts(settings: Settings) -> list[AlertChange]:
    return [each for each in read_alerts(settings) if each.is_open]


def read_health(settings: Settings) -> list[AlertsHealth]:
    """The latest report of each rules file that has run within the last hour."""
    connect(settings, settings.topics.alerts_status)
    with Reader(settings, settings.topics.alerts_status, from_start=True) as reader:
        return list(health_in({message.key(): message for message in reader.backlog()}.values()))
