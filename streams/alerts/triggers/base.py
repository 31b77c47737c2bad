"""What every kind of rule has: hours, a cool-down, and a way to raise and end alerts."""

import hashlib
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from schemas.records import SECOND_US, Event, Status
from streams.alerts.alert import AlertChange
from streams.alerts.memory import Episode, RuleMemory, ZoneMemory
from streams.alerts.room import Move
from streams.alerts.rules import Rule, Rules, micros

WHOLE_ZONE = ""


class Ending(NamedTuple):
    """The cause of an alert is over. With no reason it can no longer be followed, so a person must close the alert."""

    alert_id: str
    time_us: int
    reason: str | None


@dataclass
class Outcomes:
    raised: list[AlertChange] = field(default_factory=list)
    ended: list[Ending] = field(default_factory=list)


def clock_span(length_us: int) -> str:
    """As the messages of 0.1 give it."""
    seconds = length_us / SECOND_US
    return f"{round(seconds, 1):g} s" if seconds < 120 else f"{timedelta(seconds=round(seconds))}"


def span(length_us: int) -> str:
    minutes, seconds = divmod(round(length_us / SECOND_US, 1), 60)
    parts = zip((*divmod(minutes, 60), round(seconds, 1)), ("h", "min", "s"), strict=True)
    return " ".join(f"{count:g} {unit}" for count, unit in parts if count) or "0 s"


@dataclass
class Trigger:
    """One rule in one zone. Each kind uses the calls that it needs."""

    rules: Rules
    name: str
    rule: Rule
    zone: ZoneMemory
    memory: RuleMemory
    outcomes: Outcomes

    def on_event(self, event: Event) -> None:
        """An action has started or ended."""

    def on_status(self, status: Status) -> None:
        """The zone has reported, with a working camera. Its memory still has the times of the status before."""

    def on_change(self, now_us: int, moves: list[Move]) -> None:
        """The room has changed."""

    def advance(self, now_us: int) -> None:
        """The room has stayed as it is until now."""

    def end_all(self, now_us: int, reason: str | None) -> None:
        for key in list(self.memory.spells):
            self._end(key, now_us, reason)

    def _end(self, key: str, now_us: int, reason: str | None) -> None:
        if (episode := self.memory.spells.pop(key, None)) and episode.alert:
            self.outcomes.ended.append(Ending(episode.alert, now_us, reason))

    def _is_cooling(self, time_us: int, camera: str = WHOLE_ZONE) -> bool:
        last_us = self.memory.alerted_us.get(camera)
        return last_us is not None and abs(time_us - last_us) < micros(self.rule.cooldown_s)

    def _raise_moment(self, cause: str, time_us: int, what: str, **details: Any) -> None:
        """For something that has happened. In the cool-down it raises nothing."""
        if not self._is_cooling(time_us):
            self.memory.alerted_us[WHOLE_ZONE] = time_us
            self._raise(cause, time_us, what, **details)

    def _raise_episode(self, episode: Episode, now_us: int, time_us: int, what: str, **details: Any) -> None:
        """For something that goes on."""
        cause = f"{episode.since_us}" + ("" if episode.subject is None else f" {episode.subject}")
        details |= {"subject": episode.subject, "areas": episode.areas, "events": episode.events}
        episode.alerted, episode.alert = True, self._raise(cause, time_us, what, lasting=True, **details)
        self.memory.alerted_us[details.get("camera", WHOLE_ZONE)] = now_us

    def _raise(self, cause: str, time_us: int, what: str, **details: Any) -> str:
        zone, rule = self.zone, self.rule
        cause += "" if rule.actions else zone.room.replay  # an event's id has the replay in it already
        content = "\0".join([self.name, zone.zone, str(zone.replayed), details.get("camera", ""), cause])
        alert_id, time = hashlib.sha256(content.encode()).hexdigest()[:32], self.rules.local_time(rule, time_us)
        self.outcomes.raised.append(
            AlertChange(
                id=alert_id,
                alert_id=alert_id,
                rule=self.name,
                kind=rule.kind,
                severity=rule.severity,
                zone=zone.zone,
                message=f"{zone.zone}{' (replay)' if zone.replayed else ''}: {what}, {time:%Y-%m-%d %H:%M:%S %Z}",
                time=time,
                raised=time,
                changed=time,
                replayed=zone.replayed,
                **details,
            )
        )
        return alert_id
