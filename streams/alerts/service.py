"""Runs a rules file against the live topics."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue
from typing import NoReturn

from confluent_kafka import Message

from producers.kafka.waiting import in_thread, when_available
from schemas.codec import EVENT, PRESENCE, STATUS, Codec
from schemas.records import Event, Presence
from schemas.settings import Settings
from streams.alerts.alert import Alert
from streams.alerts.delivery import DeliveryQueue
from streams.alerts.dispatch import Dispatcher, stop_queues
from streams.alerts.evaluator import RuleEvaluator, Site, in_order, time_of
from streams.alerts.feed import acknowledgements_in
from streams.alerts.feed_writer import FEED, FeedWriter
from streams.alerts.health import REPORT_S, AlertsHealth
from streams.alerts.life import AlertLives
from streams.alerts.metrics import AlertMetrics
from streams.alerts.misspellings import Misspellings
from streams.alerts.overview import Answer, Overview, ZoneState
from streams.alerts.readers import AlertReaders, Batch
from streams.alerts.rules import check_rules
from streams.alerts.rules_file import RulesFile
from streams.alerts.state_file import StateFile
from streams.edited_file import EditedFile, FileWatcher
from streams.topics.decoding import decoded
from streams.topics.reader import POLL_S, appended_us

log = logging.getLogger(__name__)

SAVE_S = 5.0  # between saves when there is no alert; after a kill, this much is read again
TICK_S = 0.25
LOOK_S = 0.5  # between looks at the rules file and the site
CATCHING_UP_S = 10.0  # reminders wait so long for the topics, which may hold their acknowledgements
RESENT_AT_START = 100
RESEND_CLOSED_S = 600.0  # a broker that loses its records may have lost these before the page read them


def _now_us() -> int:
    return time.time_ns() // 1000


def serve(
    settings: Settings,
    file: EditedFile,
    *,
    state: Path | None,
    include_replays: bool = False,
    watched: Callable[[], Site | None] = lambda: None,
    on_health: Callable[[AlertsHealth], None] | None = None,
) -> NoReturn:
    """Alert until interrupted. The rules file is read again whenever it changes."""
    watcher = FileWatcher(file, file.text_in_force())
    evaluator = RuleEvaluator(check_rules(watcher.text, file.path), include_replays)
    with closing(StateFile(state or RulesFile(file.path).default_state)) as store:
        AlertService(settings, watcher, store, evaluator, watched, on_health).run()


class AlertService:
    """What is open or parked needs no broker: it is repeated, escalated and delivered while the broker is away."""

    def __init__(
        self,
        settings: Settings,
        watcher: FileWatcher,
        store: StateFile,
        evaluator: RuleEvaluator,
        watched: Callable[[], Site | None],
        on_health: Callable[[AlertsHealth], None] | None,
    ) -> None:
        self._settings, self._watcher, self._store, self._evaluator = settings, watcher, store, evaluator
        self._file = file = RulesFile(watcher.file.path)
        self._watched, self._on_health, self._site = watched, on_health, watched()
        evaluator.configure(evaluator.rules, self._site)
        evaluator.restore(store.memories())
        self._lives = AlertLives(evaluator.rules, file.source, store.open_lives(), store.find_life)
        self._misspellings = Misspellings(evaluator.rules)
        self._answers: SimpleQueue[Answer] = SimpleQueue()
        self._dispatcher = Dispatcher(file.path.stem, store, self._answers.put)
        self._feed = FeedWriter(settings)
        self._feed_queue = DeliveryQueue(FEED, self._feed, store)
        self.readers: AlertReaders | None = None
        self._resets: int | None = None
        self._resent: list[Alert] = []
        self._overview, self._room_changes = self._overview_now(), evaluator.room_changes
        self._done_s: dict[str, float] = {}

    def run(self) -> NoReturn:
        settings, store, rules = self._settings, self._store, self._evaluator.rules
        with ExitStack() as stack:
            if settings.metrics_port is not None:
                metrics = AlertMetrics(store, self._dispatcher, lambda: self.readers)
                metrics.serve(settings.metrics_host, settings.metrics_port)
            stack.callback(lambda: self.readers.close() if self.readers else None)
            self._dispatcher.configure(rules, self._overview)
            stack.callback(self._dispatcher.close)
            self._feed_queue.start()
            stack.callback(lambda: self._report(running=False))
            stack.callback(stop_queues, [self._feed_queue])
            group = self._file.group(settings, rules)
            opening = in_thread(lambda: when_available(lambda: AlertReaders(settings, store, group)))
            self._take_outcomes()
            self._lives.keep_following(self._evaluator.followed_alerts(), _now_us())
            caught_up, behind_since_s = False, time.monotonic()
            while True:
                if self.readers:
                    caught_up = self._apply(self.readers, self.readers.read(POLL_S if caught_up else POLL_S / 10))
                elif opening.done():
                    self.readers = opening.result()
                    self._save()
                    self._report(running=True)
                    log.warning("watching with the rules of %s; the state is in %s", self._file.path, store.path)
                else:
                    time.sleep(POLL_S / 2)
                behind_since_s = time.monotonic() if caught_up else behind_since_s
                is_late = time.monotonic() - behind_since_s > CATCHING_UP_S
                self._step(tick_zones=caught_up or (is_late and not self.readers), tick_lives=caught_up or is_late)

    def _apply(self, readers: AlertReaders, batch: Batch) -> bool:
        """Whether it has caught up."""
        evaluator, store, now_us = self._evaluator, self._store, _now_us()
        evaluator.with_presence = readers.has_presence
        if readers.missed_status():
            evaluator.forget_clocks()
        events = self._new_records(EVENT, batch.events, readers)
        changes = self._new_records(PRESENCE, batch.presence, readers)
        # In a worker's backlog, an event can overtake the change that says who was there, or that sight was lost.
        if evaluator.is_backlog(events, time.monotonic()):
            more_events, more_changes = readers.read_stragglers()
            events += self._new_records(EVENT, more_events, readers)
            changes += self._new_records(PRESENCE, more_changes, readers)
        sent_us = min(now_us, max(map(appended_us, batch.presence), default=now_us))
        for record in in_order(changes, events):
            evaluator.on_record(record, sent_us)
        for message in batch.statuses:
            for status in decoded(STATUS, [message], readers.newer):
                if not store.is_erased(status.zone, status.time_us):
                    self._misspellings.check(status)
                    evaluator.on_status(status, min(now_us, appended_us(message)))
        for each in acknowledgements_in(batch.acknowledgements):
            self._answers.put(Answer(each.id, by=each.by, false_alarm=each.false_alarm))
        if readers.resets != self._resets:
            self._resend(after_loss=bool(readers.resets))
            self._resets = readers.resets
        return batch.caught_up

    def _new_records[Record: (Event, Presence)](
        self, codec: Codec[Record], messages: list[Message], readers: AlertReaders
    ) -> list[Record]:
        return [record for record in decoded(codec, messages, readers.newer) if self._is_new(record)]

    def _is_new(self, record: Event | Presence) -> bool:
        """An ignored replay is not remembered, so that it can be tried again with --include-replays."""
        time_us = record.start_us if isinstance(record, Event) else time_of(record)
        store = self._store
        return self._evaluator.accepts(record) and not store.is_erased(record.zone, time_us) and store.is_new(record)

    def _resend(self, after_loss: bool) -> None:
        """The alerts topic may have lost what it held. With no sign of that, new alerts must not wait for many."""
        if after_loss:
            self._feed.reconnect()
        lives = [*self._store.closed_lives(time.time() - RESEND_CLOSED_S), *self._lives.open.values()]
        self._resent = [life.latest for life in (lives if after_loss else lives[-RESENT_AT_START:])]

    def _step(self, tick_zones: bool, tick_lives: bool) -> None:
        evaluator, lives = self._evaluator, self._lives
        if self._is_due("look", LOOK_S):
            self._follow_edits()
        is_tick = tick_lives and self._is_due("tick", TICK_S)
        if is_tick and tick_zones:
            evaluator.tick(_now_us(), time.monotonic())
        self._take_outcomes()
        while not self._answers.empty():
            answer = self._answers.get()
            for alert_id in answer.alerts_among(life.latest for life in lives.open.values()):
                lives.acknowledge(alert_id, answer.by, answer.false_alarm, _now_us())
        if is_tick:
            lives.tick(_now_us())
        has_changes = bool(lives.changed)
        if has_changes or self._resent or self._is_due("save", SAVE_S):
            self._save()
        if has_changes or (is_tick and (self._overview.active_rules or evaluator.room_changes != self._room_changes)):
            self._show()
        if self._is_due("report", REPORT_S):
            self._report(running=True)
        for queue in (self._feed_queue, *self._dispatcher.queues()):
            if queue.crash:
                raise queue.crash

    def _is_due(self, job: str, every_s: float) -> bool:
        if is_due := time.monotonic() - self._done_s.get(job, -every_s) >= every_s:
            self._done_s[job] = time.monotonic()
        return is_due

    def _take_outcomes(self) -> None:
        for alert in self._evaluator.take_alerts():
            self._lives.raise_alert(alert, _now_us())
        for ending in self._evaluator.take_endings():
            self._lives.end(ending, _now_us())

    def _follow_edits(self) -> None:
        evaluator = self._evaluator
        self._take_outcomes()  # under the rules that raised them
        if (site := self._watched()) != self._site:
            self._site = site and {zone: set(cameras) for zone, cameras in site.items()}
            evaluator.configure(evaluator.rules, self._site)
        if self._watcher.apply_edit(self._change_rules) and self._refusal:
            log.error("%s", self._refusal)

    def _change_rules(self, text: str) -> None:
        rules = check_rules(text, self._file.path)
        self._dispatcher.configure(rules, self._overview)
        if self._watcher.tried or text != self._watcher.text:
            log.warning("read %s again; its rules are %s", self._file.path, ", ".join(rules.rules))
        self._misspellings = Misspellings(rules)
        self._evaluator.configure(rules, self._site)
        self._lives.configure(rules)

    @property
    def _refusal(self) -> str | None:
        return self._watcher.refusal and f"the rules were not changed: {self._watcher.refusal}"

    def _save(self) -> None:
        """Saves before it commits or delivers, so an alert that is sent again after a crash is identical."""
        readers, evaluator, lives = self.readers, self._evaluator, self._lives
        by_channel = defaultdict[str, list[Alert]](list, {FEED: self._resent} if self._resent else {})
        for notice in lives.take_notices():
            by_channel[FEED].append(notice.change)
            for name in notice.channels:
                by_channel[name].append(notice.message)
        cluster, marks, unread = (readers.cluster, readers.marks, readers.newer.unread) if readers else ("", {}, None)
        self._store.save(cluster, marks, evaluator.changed.values(), by_channel, unread, lives.changed.values())
        evaluator.changed.clear()
        lives.changed.clear()
        self._resent, self._done_s["save"] = [], time.monotonic()
        self._dispatcher.wake(by_channel)
        self._feed_queue.wake()
        if readers:
            readers.commit(self._file.group(self._settings, evaluator.rules))

    def _overview_now(self) -> Overview:
        zones = {zone: ZoneState.of(room) for zone, room in self._evaluator.rooms().items()}
        return Overview(zones, self._lives.active_rules(_now_us()))

    def _show(self) -> None:
        self._room_changes = self._evaluator.room_changes
        if (overview := self._overview_now()) != self._overview:
            self._overview = overview
            self._dispatcher.show(overview)

    def _report(self, running: bool) -> None:
        feed_fault = self._feed_queue.fault and f"alerts do not reach the page: {self._feed_queue.fault}"
        no_broker = None if self.readers and self.readers.events.is_reading else "the alerts cannot read the broker"
        health = AlertsHealth(
            source=self._file.source,
            rules_file=self._file.identity,
            time=datetime.now(UTC),
            running=running,
            problem=self._refusal or no_broker or feed_fault or None,
            open_alerts=len(self._lives.open),
            channels=self._dispatcher.health(),
        )
        if self.readers:  # or it would go before the topic is made
            self._feed.report(health)
        if self._on_health:
            self._on_health(health)
