"""Reads what a summary needs from the topics."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from confluent_kafka import Message

from producers.kafka import connect
from schemas.codec import EVENT, PRESENCE, STATUS
from schemas.records import SECOND_US, Event, Presence, Status
from schemas.settings import Settings
from streams.alerts.names import matches
from streams.topics.decoding import decoded
from streams.topics.reader import Reader, appended_us

EARLIER_RECORDS = 200  # of each zone, for its state at the start
CLOCK_MARGIN_US = 60 * SECOND_US  # a worker's clock can be behind a camera's


class History(NamedTuple):
    changes: list[Presence]
    events: list[Event]
    known_until_us: dict[str, int]

    def add_status(self, status: Status) -> None:
        """A zone's first also stands in for a change of presence, since an empty room may never have had one."""
        if status.zone not in self.known_until_us and not (status.subjects or status.present):
            can_see, zone, time_us = status.can_see and not status.silent, status.zone, status.time_us
            empty = Presence("first", zone, time_us, "sight", None, False, None, False, [], 0, can_see, False)
            self.changes.insert(0, replace(empty, replayed=status.replayed))
        self.known_until_us[status.zone] = status.time_us


def read_history(settings: Settings, zones: list[str] | None, since_us: int) -> History:
    topics = settings.topics
    connect(settings, topics.presence, topics.events, topics.status)

    def of_zones(topic: str) -> Iterator[Message]:
        with Reader(settings, topic, from_start=True) as reader:
            for message in reader.backlog():
                if matches(zones, (message.key() or b"").decode(errors="replace")):
                    yield message

    first: dict[bytes | None, Message] = {}
    last: dict[bytes | None, Message] = {}
    for message in of_zones(topics.status):
        first.setdefault(message.key(), message)
        last[message.key()] = message
    history = History(
        list(decoded(PRESENCE, _since(of_zones(topics.presence), since_us))),
        list(decoded(EVENT, _since(of_zones(topics.events), since_us))),
        {},
    )
    for status in decoded(STATUS, [*first.values(), *last.values()]):
        if not status.replayed:
            history.add_status(status)
    return history


def _since(messages: Iterable[Message], since_us: int) -> Iterator[Message]:
    """With the last few of each zone from before. The others need not be decoded."""
    earlier = defaultdict[bytes | None, deque[Message]](lambda: deque(maxlen=EARLIER_RECORDS))
    for message in messages:
        if appended_us(message) < since_us - CLOCK_MARGIN_US:
            earlier[message.key()].append(message)
        else:
            yield from earlier.pop(message.key(), ())
            yield message
    yield from chain.from_iterable(earlier.values())
