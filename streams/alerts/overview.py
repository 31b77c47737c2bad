"""What a channel may show besides alerts, and how it passes on its receivers' answers."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from schemas.records import Posture
from streams.alerts.alert import AlertChange
from streams.alerts.names import matches
from streams.alerts.room import Room

_LOWEST_FIRST: tuple[Posture, ...] = ("lying", "sitting", "standing")


class ZoneState(NamedTuple):
    can_see: bool
    people: int
    posture: Posture | None  # the lowest that anybody has
    on_floor: bool

    @classmethod
    def of(cls, room: Room) -> ZoneState:
        poses = [each.pose for each in room.occupants.values()]
        posture = next((each for each in _LOWEST_FIRST if any(pose.posture == each for pose in poses)), None)
        return cls(room.is_seen, len(poses), posture, any(pose.on_floor for pose in poses))


class Overview(NamedTuple):
    zones: Mapping[str, ZoneState]
    active_rules: frozenset[str]  # those with an alert that needs attention now


class Answer(NamedTuple):
    """An acknowledgement of one alert or, with no `id`, of those that are open and match."""

    id: str | None = None
    zone: str | None = None
    rule: str | None = None
    by: str = ""
    false_alarm: bool = False

    def alerts_among(self, alerts: Iterable[AlertChange]) -> list[str]:
        if self.id:
            return [self.id]
        zones, rules = (None if name is None else [name] for name in (self.zone, self.rule))
        return [each.alert_id for each in alerts if matches(zones, each.zone) and matches(rules, each.rule)]


class Listener(NamedTuple):
    """Any thread may call these."""

    answer: Callable[[Answer], None]
    wake: Callable[[], None]  # a receiver is back, so what is parked need not wait for its next try
    resend: Callable[[], None] = lambda: None  # the receiver for which alerts are held is back
    had_held: bool = False  # some were held when the channel was last closed, so that receiver may still be away
