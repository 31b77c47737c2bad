"""Points out names in a rule that its zones do not know, since such a rule never raises an alert."""

import logging
from collections.abc import Sequence

from schemas.records import Status
from schemas.site import Camera
from streams.alerts.names import is_like, matches
from streams.alerts.rules import Rules

log = logging.getLogger(__name__)


class Misspellings:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._checked: dict[str, str] = {}  # the model, by zone
        self._reported: set[tuple[str, str]] = set()  # rule and model

    def check(self, status: Status) -> None:
        if not status.scores or self._checked.get(status.zone) == status.model:
            return
        self._checked[status.zone] = status.model
        for name, rule in self._rules.rules.items():
            wanted = [*(rule.actions or ()), *(rule.followed_by or ()), *["fall"] * (rule.kind == "fallen")]
            unknown = [action for action in wanted if not any(is_like(action, known) for known in status.scores)]
            if unknown and matches(rule.zones, status.zone) and (name, status.model) not in self._reported:
                self._reported.add((name, status.model))
                problem = f"rule {name} names {', '.join(unknown)}, but the model of {status.zone}"
                log.warning("%s knows only %s", problem, ", ".join(status.scores))


def unknown_names(rules: Rules, cameras: Sequence[Camera]) -> list[str]:
    """A sentence for each rule's zones, cameras and areas that the site lacks."""
    problems = []
    for name, rule in rules.rules.items():
        own = [camera for camera in cameras if matches(rule.zones, camera.zone)]
        areas = (rule.inside, rule.outside, rule.enters, rule.leaves, rule.away_from)
        for what, wanted, known in (
            ("zone", rule.zones or [], {camera.zone for camera in cameras}),
            ("camera", rule.cameras or [], {camera.name for camera in own}),
            ("area", [each for names in areas for each in names or ()], {a for c in own for a in c.settings.areas}),
        ):
            unknown = [each for each in wanted if not any(is_like(each, other) for other in known)]
            if unknown and (own or what == "zone"):
                there = f"there is only {', '.join(sorted(known))}" if known else f"there is no {what}"
                problems.append(f"rule {name} names the {what} {', '.join(unknown)}, but {there}")
    return problems
