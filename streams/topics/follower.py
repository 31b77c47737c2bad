"""Reads a topic for as long as a process runs, whatever happens to the broker or the topic meanwhile."""

import heapq
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from typing import NamedTuple, Self

from confluent_kafka import Message

from producers.kafka.clients import REQUEST_TIMEOUT_S
from producers.kafka.cluster import ClusterView, TopicInfo
from producers.kafka.waiting import in_thread
from schemas.errors import Unavailable, UserError
from schemas.settings import Settings
from streams.topics.marks import Found, Mark, find_marks
from streams.topics.reader import POLL_S, Reader, place, report_expired, report_reset, time_ms

log = logging.getLogger(__name__)

LOOK_S = 2.0  # between looks at the topic's id and partitions


class _Look(NamedTuple):
    info: TopicInfo
    marks: dict[int, Mark]  # as they were before it
    reader: Reader | None = None  # if a new one was needed
    found: Mapping[int, Found] = {}


class Follower:
    """After an outage, or any change of the topic, it makes a new consumer: the old one can stay silent for ever.

    Only the constructor waits for the broker. `poll` never does, and does not raise.
    """

    def __init__(
        self,
        settings: Settings,
        topic: str,
        *,
        from_start: bool = False,
        since_us: int | None = None,
        marks: Mapping[int, Mark] | None = None,
        partitions: Callable[[int], Iterable[int]] = range,
    ) -> None:
        """It begins at `marks`, or else as a Reader does. `partitions` chooses some, given how many there are."""
        self.topic, self._settings, self._partitions = topic, settings, partitions
        self.lost = 0
        """Records that the broker deleted before they were read."""
        self.resets = 0
        """Times that the topic was replaced or cut short, which loses an unknown number of records."""
        self.problem: str | None = None
        self.marks = dict(marks or {})
        self._view = ClusterView(settings, [topic])
        self._info = self._view.look().topics[topic]
        self._confirmed = dict(self.marks)  # those from before the topic was last seen to be the same one
        self._reader: Reader | None = None
        self._look: Future[_Look] | None = None
        self._looked_s = self._working_s = time.monotonic()
        if self.marks:
            self._use(self._open(self._info, self.marks))
            return
        since_ms = 0 if from_start else (time.time_ns() // 1000 if since_us is None else since_us) // 1000
        chosen = list(partitions(self._info.partitions))
        self._reader = Reader(settings, topic, from_start=from_start, since_us=since_us, partitions=chosen)
        self.marks = {each: Mark(at, self._info.id, None, since_ms) for each, at in self._reader.positions.items()}
        self._confirmed = dict(self.marks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if reader := self._reader:
            self._reader, self._looked_s = None, -LOOK_S
            reader.close()

    def poll(self, timeout_s: float = POLL_S) -> list[Message]:
        """Whatever has arrived, as soon as anything has."""
        self._check_topic()
        if (reader := self._reader) is None:
            time.sleep(timeout_s)
            return []
        expired, self._working_s = reader.expired, time.monotonic()
        try:
            messages = reader.poll(timeout_s)
        except UserError as error:
            self._report(error)
            self._looked_s = time.monotonic()  # the same error may follow at once
            return []
        if reader.was_disconnected:  # what came since may lie beyond records that the broker has lost
            self.close()
            return []
        self.lost += reader.expired - expired
        for partition, last in {place(message)[0]: message for message in messages}.items():
            self.marks[partition] = self.marks[partition].after(last)
        return messages

    def follow(self, idle_exit_s: float | None = None, key: str | None = None) -> Iterator[Message]:
        """Messages as they come: for ever, or until it has caught up and none has come for `idle_exit_s`."""
        heard = time.monotonic()
        while True:
            if messages := [each for each in self.poll() if key is None or each.key() == key.encode()]:
                yield from messages
                heard = time.monotonic()
            elif idle_exit_s is not None and time.monotonic() - heard >= idle_exit_s and self.caught_up():
                return

    def backlog_by_time(self) -> Iterator[Message]:
        """What the partitions hold now, in the order of the broker's clock. Afterwards `poll` goes on from there."""
        self.close()
        with ExitStack() as stack:
            backlogs = []
            for partition, mark in self.marks.items():
                reader = stack.enter_context(Reader(self._settings, self.topic, partitions=[partition]))
                reader.seek({partition: mark.offset})
                backlogs.append(reader.backlog())
            for message in heapq.merge(*backlogs, key=time_ms):
                self.marks[place(message)[0]] = self.marks[place(message)[0]].after(message)
                yield message

    @property
    def is_reading(self) -> bool:
        return self._reader is not None

    @property
    def behind(self) -> bool:
        """Whether some of what the topic held when it last connected is still unread."""
        return self._reader is not None and self._reader.behind

    def ends(self) -> dict[int, int] | None:
        """Each partition's end now. None while the broker is away, and it raises Unavailable if that lasts."""
        if self._reader:
            return {partition: self._reader.span(partition)[1] for partition in self.marks}
        if self.problem and time.monotonic() - self._working_s > REQUEST_TIMEOUT_S:
            raise Unavailable(self.problem)
        return None

    def has_reached(self, ends: Mapping[int, int] | None) -> bool:
        positions = self._reader.positions if self._reader else {}
        return ends is not None and all(positions.get(partition, -1) >= end for partition, end in ends.items())

    def caught_up(self) -> bool:
        return self.has_reached(self.ends())

    def _check_topic(self) -> None:
        if self._look is None:
            if time.monotonic() - self._looked_s > LOOK_S:
                marks, needs_reader = dict(self.marks), self._reader is None
                self._look = in_thread(lambda: self._look_again(marks, needs_reader))
        elif self._look.done():
            look, self._look, self._looked_s = self._look, None, time.monotonic()
            try:
                self._use(look.result())
            except UserError as error:
                self._report(error)
                self._looked_s = time.monotonic() - LOOK_S / 2

    def _look_again(self, marks: dict[int, Mark], needs_reader: bool) -> _Look:
        info = self._view.look().topics[self.topic]
        if not needs_reader:
            return _Look(info, marks)
        # Later marks may come from the new topic, and so lie beyond its first records.
        return self._open(info, marks if info.id == self._info.id else self._confirmed)

    def _open(self, info: TopicInfo, marks: dict[int, Mark]) -> _Look:
        known = {partition: mark for partition, mark in marks.items() if partition < info.partitions}
        added = set(self._partitions(info.partitions)) - known.keys()
        reader = Reader(self._settings, self.topic, partitions=[*known, *added])
        found, since_ms = find_marks(reader, info.id, known), min(mark.since_ms for mark in marks.values())
        for partition, offset in reader.offsets_at(dict.fromkeys(added, since_ms)).items():
            found[partition] = Found(Mark(offset, info.id, None, since_ms))
        reader.seek({partition: each.mark.offset for partition, each in found.items()})
        return _Look(info, marks, reader, found)

    def _use(self, look: _Look) -> None:
        if look.reader is None:
            if look.info == self._info:
                self._confirmed = look.marks
            else:
                self.close()
            return
        self._reader, self._info = look.reader, look.info
        self.marks = {partition: each.mark for partition, each in look.found.items()}
        self._confirmed = dict(self.marks)
        if expired := sum(each.expired for each in look.found.values()):
            self.lost += expired
            report_expired(self.topic, expired)
        if any(each.reset for each in look.found.values()):
            self.resets += 1
            report_reset(self.topic)
        elif self.problem:
            log.warning("reading %s again", self.topic)
        self.problem = None

    def _report(self, error: UserError) -> None:
        self.close()
        if self.problem is None:
            log.warning("waiting to read %s: %s", self.topic, error)
        self.problem = str(error)
