"""An alert's life: raised, repeated, escalated, acknowledged and resolved. It has no clock and no I/O."""

import math
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel

from schemas.records import SECOND_US
from streams.alerts.alert import Alert, AlertChange, Change, micros_of
from streams.alerts.rules import Rule, Rules, micros
from streams.alerts.triggers.base import Ending

EXPIRY_US = 86_400 * SECOND_US  # for an alert that nobody is reminded of, and whose cause is over
NEW_US = 30 * SECOND_US
MAX_OPEN = 10_000


class Life(BaseModel):
    """It is saved as JSON, so a new field needs a default."""

    latest: AlertChange
    channels: list[str]  # that have been told of it
    told_us: int  # when they were last told
    escalated_us: int = 0  # the age at which it was last looked at for escalation


class Notice(NamedTuple):
    change: AlertChange  # for the feed
    message: Alert  # and for these channels
    channels: list[str]


class AlertLives:
    """Times are this machine's: a carer's time to answer begins when the alert goes out, however late that is."""

    def __init__(
        self,
        rules: Rules,
        source: str,
        saved: Iterable[Life] = (),
        find_closed: Callable[[str], Life | None] = lambda _: None,
    ) -> None:
        self._rules, self._source, self._find_closed = rules, source, find_closed
        self.open = {life.latest.alert_id: life for life in saved}
        self.changed: dict[str, Life] = {}
        """For the caller to save and clear."""
        self._notices: list[Notice] = []
        self._next_us: float = 0  # nothing is due before

    def take_notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return notices

    def configure(self, rules: Rules) -> None:
        """Open alerts repeat and escalate as their rules now say."""
        self._rules, self._next_us = rules, 0

    def raise_alert(self, alert: AlertChange, now_us: int) -> None:
        if alert.id in self.open:
            return
        now = datetime.fromtimestamp(now_us / SECOND_US, alert.time.tzinfo)
        latest = alert.model_copy(update={"raised": now, "changed": now, "source": self._source})
        life = self.open[alert.id] = Life(latest=latest, channels=self._rules.channels_of(alert.rule), told_us=now_us)
        self._announce(life, life.channels)
        self._next_us = min(self._next_us, self._due_us(life))
        if len(self.open) > MAX_OPEN:
            spare = (each for each in self.open.values() if not each.latest.lasting)
            self._resolve(next(spare, life), now_us, "too many alerts are open")

    def end(self, ending: Ending, now_us: int) -> None:
        if not (life := self.open.get(ending.alert_id)):
            return
        if ending.reason or life.latest.state == "acknowledged":
            self._resolve(life, now_us, ending.reason or "it can no longer be followed")
        else:  # nobody knows that all is well, so it waits for a person
            life.latest = life.latest.model_copy(update={"lasting": False})
            self.changed[ending.alert_id], self._next_us = life, 0

    def keep_following(self, alert_ids: Collection[str], now_us: int) -> None:
        """The causes of any others are forgotten."""
        for alert_id, life in list(self.open.items()):
            if life.latest.lasting and alert_id not in alert_ids:
                self.end(Ending(alert_id, now_us, None), now_us)

    def acknowledge(self, message_id: str, by: str, false_alarm: bool, now_us: int) -> None:
        alert_id = message_id.strip().lower().partition("-")[0]
        life = self.open.get(alert_id) or self.changed.get(alert_id) or self._find_closed(alert_id)
        if not life or life.latest.is_answered(false_alarm):
            return
        state = "resolved" if life.latest.state == "resolved" else "acknowledged"
        by = life.latest.acknowledged_by or by
        self._change(life, "acknowledged", now_us, state=state, acknowledged_by=by, false_alarm=false_alarm)

    def tick(self, now_us: int) -> None:
        if now_us < self._next_us:
            return
        for life in list(self.open.values()):
            if self._due_us(life) <= now_us:
                self._remind(life, now_us)
        self._next_us = self.next_due_us

    def active_rules(self, now_us: int) -> frozenset[str]:
        """Those with an alert that is new or, unless the rule is one of 0.1, that goes on or is being repeated."""
        return frozenset(life.latest.rule for life in self.open.values() if self._is_active(life, now_us))

    def _is_active(self, life: Life, now_us: int) -> bool:
        rule, latest = self._rule_of(life), life.latest
        if latest.state == "raised" and now_us - life.told_us < NEW_US:
            return True
        return bool(rule and not rule.is_of_first_release and (latest.lasting or rule.repeat_s or rule.escalate))

    @property
    def next_due_us(self) -> float:
        return min(map(self._due_us, self.open.values()), default=math.inf)

    def _rule_of(self, life: Life) -> Rule | None:
        return self._rules.rules.get(life.latest.rule)

    def _due_us(self, life: Life) -> float:
        if life.latest.state != "raised":
            return math.inf
        rule, raised_us = self._rule_of(life), micros_of(life.latest.raised)
        steps = [micros(step.after_s) for step in rule.escalate] if rule else []
        due: list[float] = [raised_us + after_us for after_us in steps if after_us > life.escalated_us]
        if rule and rule.repeat_s:
            due.append(life.told_us + micros(rule.repeat_s))
        return min(due, default=math.inf if life.latest.lasting else life.told_us + EXPIRY_US)

    def _remind(self, life: Life, now_us: int) -> None:
        """After a long stop it sends one reminder, not each that was missed."""
        rule, age_us = self._rule_of(life), now_us - micros_of(life.latest.raised)
        steps = [step for step in rule.escalate if life.escalated_us < micros(step.after_s) <= age_us] if rule else []
        if steps:
            further = self._rules.channels_named([name for step in steps for name in step.notify])
            life.escalated_us, life.channels = age_us, list(dict.fromkeys(life.channels + further))
        if rule and rule.repeat_s and life.told_us + micros(rule.repeat_s) <= now_us:
            # The rule's channels may have changed since the alert was raised.
            life.channels = list(dict.fromkeys(life.channels + self._rules.channels_of(life.latest.rule)))
            life.told_us = now_us
            self._change(life, "escalated" if steps else "repeated", now_us, life.channels)
        elif steps:
            self._change(life, "escalated", now_us, further)
        else:
            self._resolve(life, now_us, "nobody acknowledged it for a day")

    def _resolve(self, life: Life, now_us: int, reason: str) -> None:
        self._change(life, "resolved", now_us, state="resolved", lasting=False, reason=reason)

    def _change(
        self, life: Life, change: Change, now_us: int, channels: list[str] | None = None, **fields: Any
    ) -> None:
        latest, rule = life.latest, self._rule_of(life)
        now, sequence = datetime.fromtimestamp(now_us / SECOND_US, latest.time.tzinfo), latest.sequence + 1
        fields |= {"id": f"{latest.alert_id}-{sequence}", "sequence": sequence, "change": change, "changed": now}
        life.latest = latest.model_copy(update=fields)
        self._announce(life, channels or (life.channels if rule and change in rule.updates else []))

    def _announce(self, life: Life, channels: list[str]) -> None:
        latest, rule = life.latest, self._rule_of(life)
        message = latest.as_first_release() if rule and rule.is_of_first_release else latest
        self._notices.append(Notice(latest, message, [name for name in channels if name in self._rules.channels]))
        self.changed[latest.alert_id] = life
        if not latest.is_open:
            self.open.pop(latest.alert_id, None)
