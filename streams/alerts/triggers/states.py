"""What the rules on lasting states share: an episode begins, raises an alert when it is due, and ends.

While no camera can see, the last known state holds: time counts, and no episode ends.
"""

from collections.abc import Collection

from schemas.records import SECOND_US
from streams.alerts.hours import end_of_stretch
from streams.alerts.memory import Episode
from streams.alerts.room import Move, Pose
from streams.alerts.rules import micros
from streams.alerts.triggers.base import WHOLE_ZONE, Trigger, span

GAP_S = 5.0  # a posture can be misread for a few seconds, and somebody who tries to get up can fall back
VANISHED_US = 60 * SECOND_US  # of sight, in which somebody who was lost may be found under a new number


class StateTrigger(Trigger):
    over = "it is over"
    """Why an alert is resolved."""
    _stretch: tuple[int, int | None] = (-1, None)  # the last answer of `end_of_stretch`, which is asked at every status

    def _holding(self, now_us: int, moves: list[Move]) -> Collection[str]:
        """The keys of the episodes that hold now."""
        raise NotImplementedError

    def _what(self, episode: Episode) -> str:
        raise NotImplementedError

    def _must_wait(self, episode: Episode, now_us: int) -> bool:
        """Whether it may raise no alert now, though its time goes on counting."""
        return episode.vanished_us is not None

    def on_change(self, now_us: int, moves: list[Move]) -> None:
        spells, holding = self.memory.spells, self._holding(now_us, moves)
        for key in holding:
            episode = spells.get(key) or spells.setdefault(key, Episode(since_us=now_us))
            if episode.lapsed_us is not None:
                episode.lapsed_us, episode.not_before_us = None, now_us
        for key, episode in spells.items():
            if key not in holding and episode.lapsed_us is None and episode.vanished_us is None:
                episode.lapsed_us = now_us

    def advance(self, now_us: int) -> None:
        if not self.memory.spells:
            return
        for key, episode in list(self.memory.spells.items()):
            if episode.lapsed_us is not None:
                if (end_us := self._seen_for(episode.lapsed_us, self._gap_us)) <= now_us:
                    self._end(key, int(end_us), self._why_over(episode))
                continue
            if not episode.alerted:
                self._raise_if_due(key, episode, now_us)
            if (
                episode.vanished_us is not None
                and (end_us := self._given_up_us(episode, episode.vanished_us)) <= now_us
            ):
                self._end(key, int(end_us), None)

    def _raise_if_due(self, key: str, episode: Episode, now_us: int) -> None:
        if self._must_wait(episode, now_us):
            episode.not_before_us = now_us
            return
        cooled_us = self.memory.alerted_us.get(WHOLE_ZONE, 0) + micros(self.rule.cooldown_s)
        earliest_us = max(episode.since_us + self.rule.needed_us, episode.not_before_us, cooled_us)
        if earliest_us <= now_us and (due_us := self._within_hours(key, earliest_us)) is not None and due_us <= now_us:
            blind = "" if self.zone.room.is_seen or self.rule.kind == "blind" else " (no camera can see now)"
            self._raise_episode(episode, due_us, episode.since_us, self._what(episode) + blind)

    def _within_hours(self, key: str, earliest_us: int) -> int | None:
        """When it is due, if time counts only within the rule's hours."""
        rule = self.rule
        if self._stretch[0] != earliest_us:
            since_us = earliest_us - rule.needed_us
            self._stretch = earliest_us, end_of_stretch(rule.hours, self.rules.zone_of(rule), since_us, rule.needed_us)
        return self._stretch[1]

    def _given_up_us(self, episode: Episode, vanished_us: int) -> float:
        return self._seen_for(vanished_us, VANISHED_US)

    def _why_over(self, episode: Episode) -> str:
        return self.over

    def _seen_for(self, since_us: int, length_us: int) -> float:
        """When the cameras will have seen for so long without a break."""
        room = self.zone.room
        return max(since_us, room.sight_us) + length_us if room.is_seen else float("inf")

    @property
    def _gap_us(self) -> int:
        return micros(GAP_S if self.rule.gap_s is None else self.rule.gap_s)

    def _fits(self, pose: Pose) -> bool:
        rule = self.rule
        return (not rule.posture or pose.posture in rule.posture) and rule.is_where(list(pose.areas))

    @property
    def _how(self) -> str:
        """The rule's postures and areas in words, each after a space."""
        rule = self.rule
        named = {"": rule.posture, "in ": rule.inside, "outside ": rule.outside}
        return "".join(f" {word}{' or '.join(names)}" for word, names in named.items() if names)

    @property
    def _how_long(self) -> str:
        return f" for {span(self.rule.needed_us)}" if self.rule.needed_us else ""
