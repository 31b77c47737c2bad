"""Rules on the lasting state of a whole zone."""

from collections.abc import Collection

from schemas.codec import MAX_TRACKS
from streams.alerts.memory import Episode
from streams.alerts.names import matches
from streams.alerts.room import Move, Occupant
from streams.alerts.triggers.base import WHOLE_ZONE
from streams.alerts.triggers.states import StateTrigger


class BlindTrigger(StateTrigger):
    over = "a camera can see again"

    def _holding(self, now_us: int, moves: list[Move]) -> Collection[str]:
        return [] if self.zone.room.is_seen else [WHOLE_ZONE]

    def _what(self, episode: Episode) -> str:
        return f"no camera has been able to see{self._how_long}"


class PeopleTrigger(StateTrigger):
    over = "the number of people is within its limit"

    def _count(self) -> int:
        room = self.zone.room
        count = sum(self._fits(each.pose) for each in room.occupants.values())
        return count + (room.crowded and count == MAX_TRACKS)

    def _holding(self, now_us: int, moves: list[Move]) -> Collection[str]:
        above, below = self.rule.people_above, self.rule.people_below
        holds = self._count() > above if above is not None else self._count() < (below or 0)
        return [WHOLE_ZONE] if holds else []

    def _must_wait(self, episode: Episode, now_us: int) -> bool:
        """ "Cannot see" is not "nobody", and a camera that sees again needs a moment to find people."""
        return self.rule.people_below is not None and self._seen_for(0, self._gap_us) > now_us

    def _what(self, episode: Episode) -> str:
        above, below = self.rule.people_above, self.rule.people_below
        many = {0: "somebody", 1: "more than 1 person"}.get(above or 0, f"more than {above} people")
        few = "nobody" if below == 1 else f"fewer than {below} people"
        return f"{few if below else many}{self._how or ' present'}{self._how_long}"


class AwayTrigger(StateTrigger):
    """It is about the area, not a subject: somebody who goes to the bathroom comes back with a new number."""

    over = "they are back"

    def _is_there(self, occupant: Occupant | None) -> bool:
        areas = occupant.pose.areas if occupant and self._fits(occupant.pose) else ()
        return any(matches(self.rule.away_from, area) for area in areas)

    def _holding(self, now_us: int, moves: list[Move]) -> Collection[str]:
        memory = self.memory
        if any(map(self._is_there, self.zone.room.occupants.values())):
            memory.occupied_us = memory.occupied_us or now_us
            return []
        # Somebody who is lost there, as under a quilt, is taken to be there still.
        going = [move for move in moves if self._is_there(move.before) and move.how not in ("lost", "merged")]
        if going and memory.occupied_us:
            stayed_us, memory.occupied_us = now_us - memory.occupied_us, None
            if stayed_us >= self._gap_us:  # or they were only passing
                self._end(WHOLE_ZONE, now_us, self.over)
                areas = [area for each in going if each.before for area in each.before.pose.areas]
                memory.spells[WHOLE_ZONE] = Episode(since_us=now_us, subject=going[0].subject, areas=areas)
        return [WHOLE_ZONE] if WHOLE_ZONE in memory.spells and not memory.occupied_us else []

    def _must_wait(self, episode: Episode, now_us: int) -> bool:
        return self.rule.alone and sum(each.in_view for each in self.zone.room.occupants.values()) > 1

    def _within_hours(self, key: str, earliest_us: int) -> int | None:
        """Somebody who got up in the morning is not "out of bed at night" when the evening comes."""
        if self.rules.in_hours(self.rule, earliest_us):
            return earliest_us
        self._end(key, earliest_us, None)
        return None

    def _what(self, episode: Episode) -> str:
        verb = "has been" if self.rule.needed_us else "is"
        return f"somebody {verb} away from {' or '.join(self.rule.away_from or ())}{self._how_long}"
