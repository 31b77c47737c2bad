"""Reads the topics from where these rules stopped."""

import logging
import time
from concurrent.futures import Future
from contextlib import ExitStack
from typing import NamedTuple

import psutil
from confluent_kafka import Message

from producers.kafka import connect
from producers.kafka.waiting import in_thread
from schemas.errors import UserError
from schemas.records import SECOND_US
from schemas.settings import Settings
from streams.alerts.commits import Commits
from streams.alerts.state_file import Marks, StateFile
from streams.topics.follower import Follower
from streams.topics.marks import Mark
from streams.topics.newer import NewerRecords
from streams.topics.reader import BATCH, POLL_S

log = logging.getLogger(__name__)

RETRY_S = 60.0
MAX_GATHERED = 50_000
MAX_GATHERING_S = 2.0
STRAGGLERS_S = 0.6  # longer than any fetch waits


class Batch(NamedTuple):
    events: list[Message]
    presence: list[Message]
    statuses: list[Message]
    acknowledgements: list[Message]
    caught_up: bool


class AlertReaders:
    """It joins no group, so a restart waits for no rebalance, and each rules file gets every event.

    The places come from the state file, or else from what was committed under `group`. With neither, reading begins at
    this process's launch. After an upgrade it goes back to the first record that the earlier release had to leave out.
    It does without the topics that 0.1 lacked, for as long as they are missing or the ACLs refuse them.
    """

    def __init__(self, settings: Settings, store: StateFile, group: str) -> None:
        self._settings, self._store, topics = settings, store, settings.topics
        self._launched_us = round(psutil.Process().create_time() * SECOND_US)
        cluster = connect(settings, topics.events, topics.status)
        self.cluster, self.newer = cluster.id, NewerRecords(store.unread(cluster.id))
        self._followers: dict[str, Follower] = {}
        self._opening: dict[str, Future[Follower]] = {}
        self._retry_s: dict[str, float] = {}
        with ExitStack() as stack:
            self._commits = Commits(settings, group, topics.events)
            stack.callback(self.close)
            self._status_gaps = 0 if store.marks(cluster.id, topics.status) else -1
            self._open(topics.events, store.marks(cluster.id, topics.events) or self._commits.read(cluster.partitions))
            for topic in (topics.status, topics.presence, topics.acknowledgements):
                self._open(topic, store.marks(cluster.id, topic))
            for topic in list(self._opening):
                self._take_opened(topic)
            stack.pop_all()
        self.events, self.status = self._followers[topics.events], self._followers[topics.status]

    def close(self) -> None:
        for follower in self._followers.values():
            follower.close()
        self._commits.close()

    def _open(self, topic: str, marks: dict[int, Mark]) -> None:
        # If an offset of 0.1 has lost its meaning, nothing says what was read. Old events must raise no alerts.
        launched_ms = self._launched_us // 1000
        marks = {n: mark if mark.topic_id else mark._replace(since_ms=launched_ms) for n, mark in marks.items()}
        for partition, first in self.newer.take_readable(topic).items():
            topic_id = marks[partition].topic_id if partition in marks else ""
            marks[partition] = Mark(first.offset, topic_id, None, first.appended_us // 1000)
        since_us = time.time_ns() // 1000 if topic in self._retry_s else self._launched_us
        self._opening[topic] = in_thread(lambda: Follower(self._settings, topic, since_us=since_us, marks=marks))

    def _take_opened(self, topic: str) -> None:
        try:
            self._followers[topic] = self._opening.pop(topic).result()
        except UserError as error:
            if topic in (self._settings.topics.events, self._settings.topics.status):
                raise
            if topic not in self._retry_s:
                log.warning("going on without %s: %s", topic, error)
            self._retry_s[topic] = time.monotonic() + RETRY_S

    def _retry(self) -> None:
        for topic, retry_s in list(self._retry_s.items()):
            if topic in self._opening:
                if self._opening[topic].done():
                    self._take_opened(topic)
            elif topic not in self._followers and time.monotonic() > retry_s:
                self._open(topic, self._store.marks(self.cluster, topic))

    @property
    def has_presence(self) -> bool:
        return self._settings.topics.presence in self._followers

    def read(self, timeout_s: float) -> Batch:
        """Status comes only with all the events and changes that were sent before it, as far as that can be told."""
        self._retry()
        topics = self._settings.topics
        first = [self._followers[topic] for topic in (topics.events, topics.presence) if topic in self._followers]
        messages: dict[str, list[Message]] = {topics.events: self.events.poll(timeout_s), topics.presence: []}
        deadline_s = time.monotonic() + MAX_GATHERING_S
        while behind := [each for each in first if each.behind]:
            if time.monotonic() > deadline_s or sum(map(len, messages.values())) > MAX_GATHERED:
                break
            for follower in behind:
                messages[follower.topic] += follower.poll(POLL_S)
        statuses = [] if behind else self.status.poll(0)
        for follower in first:
            messages[follower.topic] += follower.poll(0)
        answers = self._followers.get(topics.acknowledgements)
        acknowledgements = answers.poll(0) if answers else []
        caught_up = len(statuses) < BATCH and not any(each.behind for each in self._followers.values())
        return Batch(messages[topics.events], messages[topics.presence], statuses, acknowledgements, caught_up)

    def read_stragglers(self) -> tuple[list[Message], list[Message]]:
        """Further events, and the changes of presence that were sent with them or with those just read."""
        events: list[Message] = []
        changes: list[Message] = []
        began_s = time.monotonic()
        presence = self._followers.get(self._settings.topics.presence)
        while presence and (waited_s := time.monotonic() - began_s) < STRAGGLERS_S:
            events += self.events.poll(0) if waited_s < STRAGGLERS_S / 4 else []
            changes += presence.poll(POLL_S / 4)
        return events, changes

    def missed_status(self) -> bool:
        """Whether any status has been passed over since the last call, or before the first."""
        before, self._status_gaps = self._status_gaps, self.status.lost + self.status.resets
        return before != self._status_gaps

    @property
    def resets(self) -> int:
        """It rises when the broker has lost records, and so perhaps those of the alerts topic too."""
        return sum(each.resets for each in self._followers.values())

    @property
    def marks(self) -> Marks:
        return {topic: dict(follower.marks) for topic, follower in self._followers.items()}

    def commit(self, group: str) -> None:
        """Call it only once the state file has these marks."""
        if group != self._commits.group:
            self._commits.close()
            self._commits = Commits(self._settings, group, self.events.topic)
        self._commits.write(self.events.marks)
