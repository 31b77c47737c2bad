"""The alerts that the page has heard of, and the health of the services that raise them."""

import heapq
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from actionstream.web.erasures import Erasures
from actionstream.web.store import EventStore
from schemas.codec import FEATURES
from schemas.errors import UserError
from schemas.records import Features
from streams.alerts.alert import AlertChange, micros_of
from streams.alerts.health import AlertsHealth

MOST_OPEN = 200  # that a browser is sent
MOST_PAST = 20
FORGET_SERVICE = timedelta(days=1)
SETTLED = timedelta(seconds=10)  # by then, a service's count of open alerts includes a change


class Alerts:
    """The follower's thread writes, and replaces whole what the server's thread reads."""

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._health = {each["source"]: AlertsHealth(**each) for each in store.note("alert_services") or []}
        self._started = datetime.now(UTC)
        with store.transaction() as database:
            rows = database.execute("SELECT id, json FROM alerts WHERE open = 1").fetchall()
        self._open = {id: AlertChange.model_validate_json(text) for id, text in rows}
        self._list()

    def add(self, changes: Iterable[AlertChange]) -> list[AlertChange]:
        """Returns those that changed the store. A repeat, or a change that came out of order, changes nothing."""
        changed = []
        with self._store.transaction() as database:
            erasures = Erasures(database)
            for change in changes:
                made_us = micros_of(change.raised) if change.replayed else change.time_us
                if erasures.cover(change.zone, change.time_us, change.time_us, made_us):
                    continue
                row = (
                    change.alert_id,
                    change.zone,
                    change.sequence,
                    change.is_open,
                    change.time_us,
                    micros_of(change.changed),
                )
                if database.execute(
                    """INSERT INTO alerts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
                    SET sequence = excluded.sequence, open = excluded.open, changed_us = excluded.changed_us,
                        json = excluded.json
                    WHERE excluded.sequence > sequence OR excluded.changed_us > changed_us
                        OR (excluded.sequence = sequence AND excluded.open > open)""",
                    (*row, change.model_dump_json()),
                ).rowcount:
                    changed.append(change)
        for change in changed:
            self._open[change.alert_id] = change
            if not change.is_open:
                del self._open[change.alert_id]
        if changed:
            self._list()
        return changed

    def add_health(self, reports: Iterable[AlertsHealth]) -> None:
        before, self._health = self._health, self._health | {each.source: each for each in reports}
        if self._health.keys() != before.keys():
            self._save_services()

    def maintain(self) -> None:
        """Closes the alerts that their service no longer has, as after its state file was lost."""
        now, known = datetime.now(UTC), self._health
        self._health = {
            name: each for name, each in known.items() if now - max(each.time, self._started) < FORGET_SERVICE
        }
        if self._health.keys() != known.keys():
            self._save_services()

        def is_forgotten(alert: AlertChange) -> bool:
            if health := self._health.get(alert.source):
                return health.running and not health.open_alerts and health.time - alert.changed > SETTLED
            return now - max(alert.changed, self._started) > FORGET_SERVICE

        if forgotten := [(id,) for id, alert in self._open.items() if is_forgotten(alert)]:
            with self._store.transaction() as database:
                database.executemany("UPDATE alerts SET open = 0 WHERE id = ?", forgotten)
            for (id,) in forgotten:
                del self._open[id]
            self._list()

    def overview(self) -> dict[str, Any]:
        now = datetime.now(UTC)
        services = self._health.values()
        running = [each for each in services if each.running and not each.is_stale(now)]
        # A service that was stopped on purpose is no fault while another runs: its rules file may have been renamed.
        judged = [each for each in services if each.running or not running]
        return {
            **self._listed,
            "running": bool(running),
            "problems": [problem for each in judged for problem in each.problems(now)],
        }

    def clip(self, alert_id: str) -> tuple[AlertChange, list[Features]]:
        with self._store.transaction() as database:
            if not (row := database.execute("SELECT number, json FROM alerts WHERE id = ?", (alert_id,)).fetchone()):
                raise UserError("the store no longer has this alert")
            rows = database.execute("SELECT record FROM alert_silhouettes WHERE alert = ? ORDER BY start_us", (row[0],))
            return AlertChange.model_validate_json(row[1]), [FEATURES.decode(each[0]) for each in rows]

    def _list(self) -> None:
        with self._store.transaction() as database:
            query = "SELECT json FROM alerts WHERE open = 0 ORDER BY changed_us DESC LIMIT ?"
            past = [AlertChange.model_validate_json(row[0]) for row in database.execute(query, (MOST_PAST,))]
        self._listed = {
            "open": [_describe(each, True) for each in heapq.nsmallest(MOST_OPEN, self._open.values(), _urgency)],
            "open_count": len(self._open),
            "past": [_describe(each, False) for each in past],
        }

    def _save_services(self) -> None:
        """So that one which died while the page was stopped is still missed. A problem's text may name a zone."""
        plain: dict[str, Any] = {"problem": None, "channels": []}
        self._store.set_note("alert_services", [each.model_dump(mode="json") | plain for each in self._health.values()])


def _describe(alert: AlertChange, is_open: bool) -> dict[str, Any]:
    times = {"time_us": alert.time_us, "raised_us": micros_of(alert.raised), "changed_us": micros_of(alert.changed)}
    plain = alert.model_dump(mode="json", exclude={"id", "time", "raised", "changed", "source"})
    return plain | times | {"open": is_open}


def _urgency(alert: AlertChange) -> tuple[bool, int, float]:
    return alert.state != "raised", ("critical", "warning", "info").index(alert.severity), -alert.raised.timestamp()
