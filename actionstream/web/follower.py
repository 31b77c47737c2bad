"""Reads the topics into the live zones and the store, and reconnects when the broker is back."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

from confluent_kafka import KafkaException, Message

from actionstream.web.alerts import Alerts
from actionstream.web.bookmarks import Bookmarks
from actionstream.web.gaps import PresenceGaps
from actionstream.web.history import add_presence
from actionstream.web.silhouette_buffer import KEPT_H, SilhouetteBuffer
from actionstream.web.silhouettes import strip
from actionstream.web.store import CLIP_US, DAY_US, EventStore, alert_span
from actionstream.web.zones import Zones
from producers.kafka.clients import CONNECT_TIMEOUT_S
from producers.kafka.cluster import Cluster, ClusterView
from schemas.codec import EVENT, PRESENCE, STATUS
from schemas.errors import Unavailable, UserError
from schemas.records import SECOND_US, Features
from schemas.settings import Settings
from streams.alerts.feed import changes_in, health_in
from streams.topics.decoding import decoded, entry_in
from streams.topics.newer import NewerRecords
from streams.topics.reader import BATCH, Reader, appended_us, report_reset

log = logging.getLogger(__name__)

PAUSE_S = 0.1
MAINTENANCE_S = 2
SAVE_ZONES_S = 30  # after a power cut, a zone's last seconds count as not known
LOOK_BACK_US = 5 * SECOND_US  # so that the zones are there when the page first opens


def now_us() -> int:
    return time.time_ns() // 1000


class TopicFollower(threading.Thread):
    def __init__(self, settings: Settings, store: EventStore, zones: Zones, alerts: Alerts) -> None:
        super().__init__(name="follower", daemon=True)
        self.broker = "connecting"
        self.problem: str | None = None
        self.refusal: str | None = None  # of a topic that the page can do without
        self._settings, self._store, self._zones, self._alerts = settings, store, zones, alerts
        self._zones_saved_s = -float("inf")
        self._gaps = PresenceGaps(store)
        self._view = ClusterView(settings, [settings.topics.features, settings.topics.status, settings.topics.events])
        self._topic_ids: dict[str, str] = {}
        self._stopping = threading.Event()
        self.buffer = SilhouetteBuffer(kept_h=min(KEPT_H, settings.features_retention_h))
        self.newer = NewerRecords(store.note("unread"))
        self._saved_unread = self.newer.unread
        self._recovery: threading.Thread | None = None

    def stop(self) -> None:
        self._stopping.set()
        for thread in filter(None, (self, self._recovery)):
            thread.join(CONNECT_TIMEOUT_S + 1)
        self._store.add_zones(self._zones.known_until_us())

    def need_broker(self) -> None:
        if self.broker != "connected":
            raise UserError("the broker does not answer; try again once it is back")

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._store.trim(now_us())
                self._follow()
            except (UserError, KafkaException) as error:
                self.broker = "away"
                lost = f"lost the broker at {self._settings.broker}; trying again"
                self._report(str(error) if isinstance(error, UserError) else lost)
            except sqlite3.Error as error:
                self._report(f"cannot store events in {self._store.path}: {error}")
            self._stopping.wait(1)

    def _report(self, problem: str) -> None:
        if self.problem is None:
            log.warning("%s", problem)
        self.problem = problem

    def _follow(self) -> None:
        """Until a topic changes, or the broker has been away. Then the readers' offsets may mean something else."""
        settings, topics = self._settings, self._settings.topics
        cluster = self._look()
        self._gaps.note_log(f"{cluster.id} {cluster.topics[topics.events].id}", now_us())
        with ExitStack() as stack:
            since_us = now_us() - LOOK_BACK_US
            features = stack.enter_context(Reader(settings, topics.features, since_us=since_us))
            statuses = stack.enter_context(Reader(settings, topics.status, since_us=since_us))
            events = stack.enter_context(Reader(settings, topics.events, from_start=True))
            bookmarks = Bookmarks(events, self._store, self.newer)
            self.refusal = None
            presence = self._optional(stack, topics.presence, from_start=True)
            feed = self._optional(stack, topics.alerts, from_start=True)
            health = self._optional(stack, topics.alerts_status, since_us=since_us)
            marked = [
                (reader, Bookmarks(reader, self._store, self.newer, note), take)
                for reader, note, take in (
                    (presence, "presence_bookmarks", self._take_presence),
                    (feed, "alert_bookmarks", self._take_alerts),
                )
                if reader
            ]
            self._go_back()
            expected = self._store.live_zones(now_us() - DAY_US)
            maintain_at_s = time.monotonic() + MAINTENANCE_S
            while not self._stopping.is_set():
                behind = events.behind
                batches = [reader.poll(0) for reader in (features, statuses, events)]
                if events.was_disconnected:
                    self.broker = "connecting"
                    self._store.note_progress(self._zones.take_progress())
                    return
                self._take_records(batches[0])
                self._take_statuses(batches[1])
                if unread := bookmarks.unread(batches[2]):
                    self._take_events(unread, behind, since_us)
                self._save_unread()  # before a bookmark passes them
                if unread:
                    bookmarks.save(unread)
                for reader, own, take in marked:
                    batches.append(reader.poll(0))
                    if unread := own.unread(batches[-1]):
                        take(unread)
                        self._save_unread()
                        own.save(unread)
                if health:
                    self._alerts.add_health(health_in(health.poll(0)))
                if not features.behind:
                    self._zones.expect(expected, time.monotonic())
                    expected, self.broker, self.problem = [], "connected", None
                if time.monotonic() > maintain_at_s:
                    if self._look() != cluster:
                        return
                    self._maintain(caught_up=not events.behind)
                    if presence and not presence.behind:
                        self._gaps.store_gaps(time.monotonic())
                    maintain_at_s = time.monotonic() + MAINTENANCE_S
                if max(map(len, batches)) < BATCH:
                    self._stopping.wait(PAUSE_S)

    def _optional(self, stack: ExitStack, topic: str, **start: Any) -> Reader | None:
        """The ACLs of a site that began with 0.1 do not have the later topics."""
        try:
            return stack.enter_context(Reader(self._settings, topic, **start))
        except Unavailable:
            raise
        except UserError as error:
            self.refusal = f"{error}, so Day or the alerts are missing here. Allow it, and restart the page"
            return None

    def _look(self) -> Cluster:
        cluster = self._view.look()
        for name, topic in cluster.topics.items():
            if self._topic_ids.get(name, topic.id) != topic.id:
                report_reset(name)
            self._topic_ids[name] = topic.id
        return cluster

    def _go_back(self) -> None:
        """After an upgrade, fetch the silhouettes that the earlier release left out. An old status is of no use."""
        topics, take = self._settings.topics, self.newer.take_readable
        if records := take(topics.features):
            self._note_missing_silhouettes(min(first.appended_us for first in records.values()))
        take(topics.status)

    def _save_unread(self) -> None:
        if (unread := self.newer.unread) != self._saved_unread:
            self._store.set_note("unread", unread)
            self._saved_unread = unread

    def _note_missing_silhouettes(self, since_us: int) -> None:
        self._store.set_note("owed_us", min(since_us, self._store.note("owed_us") or now_us()))

    def _take_records(self, messages: list[Message]) -> None:
        records = list(_features(messages, self.newer))
        self._zones.add_records(records, time.monotonic())
        shown = [record for record in records if record.frame_count]
        self.buffer.add(shown, now_us())
        self._store.add_silhouettes(shown)

    def _take_statuses(self, messages: list[Message]) -> None:
        statuses = list(decoded(STATUS, messages, self.newer))
        self._zones.add_statuses(statuses, time.monotonic(), now_us())
        self._gaps.add_statuses(statuses, time.monotonic())

    def _take_events(self, messages: list[Message], behind: bool, since_us: int) -> None:
        found = [(event, appended_us(each)) for each in messages for event in decoded(EVENT, [each], self.newer)]
        events, sent_us = [event for event, _ in found], {event.id: time_us for event, time_us in found}
        started = [event for event in events if event.phase == "started"]
        missing_us = [time_us for event in started if (time_us := self.buffer.lost_since_us(event, since_us))]
        if behind:  # these happened while nobody was reading
            missing_us += [*map(appended_us, messages), *(event.start_us for event in events if not event.replayed)]
        if missing_us:
            self._note_missing_silhouettes(min(missing_us) - CLIP_US)
        changed = self._store.add_events(events, now_us(), sent_us)
        self._store.add_silhouettes(self.buffer.around(changed))
        self._store.note_progress(self._zones.take_progress())
        self._zones.events_changed(changed, time.monotonic(), now_us())

    def _take_presence(self, messages: list[Message]) -> None:
        add_presence(self._store, decoded(PRESENCE, messages, self.newer))

    def _take_alerts(self, messages: list[Message]) -> None:
        for alert in self._alerts.add(changes_in(messages)):
            if alert.is_open:
                self._store.add_silhouettes(self.buffer.between(alert.zone, *alert_span(alert.time_us)))

    def _maintain(self, caught_up: bool) -> None:
        self._store.trim(now_us())
        self._store.note_progress(self._zones.take_progress())
        if time.monotonic() - self._zones_saved_s > SAVE_ZONES_S:
            self._store.add_zones(self._zones.known_until_us())
            self._zones_saved_s = time.monotonic()
        self._zones.forget_old(time.monotonic())
        self._alerts.maintain()
        if not caught_up or (self._recovery and self._recovery.is_alive()):
            return
        # Two notes, so that silhouettes that go missing during a recovery are not forgotten when it ends.
        if since_us := min(filter(None, map(self._store.note, ("owed_us", "recovering_us"))), default=None):
            self._store.set_note("recovering_us", since_us)
            self._store.set_note("owed_us", None)
            self._recovery = threading.Thread(target=self._recover, args=(since_us,), daemon=True)
            self._recovery.start()

    def _recover(self, since_us: int) -> None:
        """Fetch the silhouettes of missed events, as far as the broker still has them. A failure is tried again."""
        with (
            suppress(UserError, KafkaException, sqlite3.Error),
            Reader(self._settings, self._settings.topics.features, since_us=since_us) as reader,
        ):
            backlog, newer = reader.backlog(), NewerRecords()
            while messages := list(islice(backlog, BATCH)):
                self._store.add_silhouettes(record for record in _features(messages, newer) if record.frame_count)
                if self._stopping.wait(PAUSE_S / 2):  # leaves time for the live view
                    return
            self._store.set_note("recovering_us", None)


def _features(messages: Iterable[Message], newer: NewerRecords) -> Iterator[Features]:
    """The feature records, with only what the page draws."""
    entries = (entry_in(message, newer) for message in messages)
    return (strip(entry) for entry in entries if isinstance(entry, Features))
