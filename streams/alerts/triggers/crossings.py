"""Rules on entering and leaving an area."""

from streams.alerts.names import matches
from streams.alerts.room import Move
from streams.alerts.triggers.base import Trigger


class CrossingTrigger(Trigger):
    def on_change(self, now_us: int, moves: list[Move]) -> None:
        rule = self.rule
        for move in filter(_is_a_step, moves):
            before, after = (set(each.pose.areas if each else ()) for each in (move.before, move.after))
            crossed = after - before if rule.enters else before - after
            areas = sorted(area for area in crossed if matches(rule.enters or rule.leaves, area))
            if (
                areas
                and self.rules.in_hours(rule, now_us)
                and (not rule.alone or self.zone.room.is_alone(move.subject))
            ):
                what = f"somebody {'entered' if rule.enters else 'left'} {', '.join(areas)}"
                self._raise_moment(f"{now_us} {move.subject}", now_us, what, subject=move.subject or None, areas=areas)


def _is_a_step(move: Move) -> bool:
    """Somebody who is lost has not left, and somebody who is first seen sitting or lying has not just come."""
    if move.how == "arrived" and move.after:
        return move.after.pose.posture not in ("sitting", "lying")
    return move.how not in ("lost", "merged", "there")
