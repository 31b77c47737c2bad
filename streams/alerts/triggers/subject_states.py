"""Rules on one person's lasting state. An episode follows them when they are lost and found under a new number."""

from collections.abc import Collection

from schemas.records import MISSED_US, SECOND_US, Event
from streams.alerts.memory import Episode
from streams.alerts.names import is_like
from streams.alerts.room import Move, Occupant
from streams.alerts.triggers.states import StateTrigger

NEW_US = 5 * SECOND_US  # somebody who has a state so soon after their arrival may have had it under another number
SWAP_US = SECOND_US  # if a state passes from one subject to another so quickly, their numbers were swapped
REMEMBERED_FALLS = 16


class PostureTrigger(StateTrigger):
    """Episodes are kept by the subject's number, or by another key once the subject has gone."""

    def _holds(self, subject: int, occupant: Occupant) -> bool:
        return self._fits(occupant.pose) and (not self.rule.alone or self.zone.room.is_alone(subject))

    def _holding(self, now_us: int, moves: list[Move]) -> Collection[str]:
        occupants = self.zone.room.occupants.items()
        return [str(n) for n, each in occupants if n not in self.memory.replaced and self._holds(n, each)]

    def _what(self, episode: Episode) -> str:
        verb = "has been" if self.rule.needed_us else "is"
        return f"somebody {verb}{self._state}{' alone' * self.rule.alone}{self._how_long}"

    @property
    def _state(self) -> str:
        return self._how

    def _why_over(self, episode: Episode) -> str:
        occupant = self.zone.room.occupants.get(episode.subject or 0)
        if occupant is None:
            return "they have gone"
        return (
            "they are not alone" if self.rule.alone and not self.zone.room.is_alone(episode.subject or 0) else self.over
        )

    def on_change(self, now_us: int, moves: list[Move]) -> None:
        memory, occupants = self.memory, self.zone.room.occupants
        for move in moves:
            if move.subject in memory.replaced and (move.after is None or move.after.in_view):
                memory.replaced.remove(move.subject)
            if move.after is None and (episode := memory.spells.pop(str(move.subject), None)):
                memory.spells[f"gone {move.subject} {now_us}"] = episode  # a worker that starts afresh reuses numbers
                if self._was_not_seen_to_end(move, episode, now_us):
                    episode.lapsed_us, episode.vanished_us = None, now_us
        super().on_change(now_us, moves)
        for number, occupant in occupants.items():
            if episode := memory.spells.get(str(number)):
                episode.subject, episode.areas = number, list(occupant.pose.areas)
                if not episode.alerted and episode.lapsed_us is None and now_us - episode.since_us <= SWAP_US:
                    self._take_over(number, occupant, now_us)

    def _was_not_seen_to_end(self, move: Move, episode: Episode, now_us: int) -> bool:
        return move.how == "lost" and episode.lapsed_us is None

    def _take_over(self, subject: int, occupant: Occupant, now_us: int) -> None:
        """Gives this subject an earlier episode that must have been theirs."""
        memory, is_new = self.memory, now_us - occupant.arrived_us <= NEW_US
        for key, earlier in memory.spells.items():
            owner = self.zone.room.occupants.get(int(key)) if key.isdigit() else None
            swapped = earlier.lapsed_us is not None and now_us - earlier.lapsed_us <= SWAP_US and owner is not None
            out_of_view = owner is None or (not owner.in_view and earlier.lapsed_us is None)
            if key != str(subject) and occupant.in_view and (swapped or (is_new and out_of_view)):
                if owner and not swapped:
                    memory.replaced.append(int(key))
                memory.spells[str(subject)] = memory.spells.pop(key)
                earlier.subject, earlier.areas, earlier.not_before_us = subject, list(occupant.pose.areas), now_us
                earlier.lapsed_us = earlier.vanished_us = None
                return


class OnFloorTrigger(PostureTrigger):
    over = "they are off the floor"

    def _holds(self, subject: int, occupant: Occupant) -> bool:
        return occupant.pose.on_floor and super()._holds(subject, occupant)

    def _must_wait(self, episode: Episode, now_us: int) -> bool:
        """Somebody who is lost on the floor is probably still there."""
        return False

    @property
    def _state(self) -> str:
        return f" on the floor{self._how}"


class FallenTrigger(PostureTrigger):
    """It takes a sight of them off the floor to end it, so it covers a fall behind a bed or out of the picture."""

    over = "they are up"

    def on_event(self, event: Event) -> None:
        memory, room = self.memory, self.zone.room
        if not is_like("fall", event.action) or event.confidence < self.rule.min_confidence:
            return
        if event.id not in memory.matched:
            memory.matched = [*memory.matched, event.id][-REMEMBERED_FALLS:]
            fresh = Episode(since_us=event.start_us, subject=event.subject, areas=event.areas)
            begun = memory.spells.setdefault(str(event.subject), fresh)
            begun.events = [*begun.events, event.id][-REMEMBERED_FALLS:]
        if episode := memory.spells.get(str(event.subject)):
            episode.not_before_us = max(episode.not_before_us, event.decided_us)
        self.on_change(max(room.clock_us, event.decided_us), [])

    def on_change(self, now_us: int, moves: list[Move]) -> None:
        occupants = self.zone.room.occupants
        super().on_change(now_us, moves)
        for key, episode in self.memory.spells.items():
            if key.isdigit() and int(key) not in occupants:  # they had gone before the event was read
                episode.lapsed_us, episode.vanished_us = None, episode.vanished_us or now_us
            elif key.isdigit():
                episode.vanished_us = None

    def _holding(self, now_us: int, moves: list[Move]) -> Collection[str]:
        occupants = self.zone.room.occupants
        for number, occupant in occupants.items():
            # Only somebody who turns up on the floor. One who walks in may be a carer.
            if occupant.pose.on_floor and str(number) not in self.memory.spells:
                self._take_over(number, occupant, now_us)
        return [
            str(n) for n, each in occupants.items() if str(n) in self.memory.spells and not self._is_up(n, each, now_us)
        ]

    def _is_up(self, subject: int, occupant: Occupant, now_us: int) -> bool:
        """They stand until their fall is over, which is no sign that they are up."""
        if now_us < self.memory.spells[str(subject)].not_before_us:  # the event has overtaken this change
            return False
        is_falling = (event := self.zone.open_events.get(subject)) and event.id in self.memory.matched
        return occupant.in_view and occupant.pose.posture is not None and not (occupant.pose.on_floor or is_falling)

    def _was_not_seen_to_end(self, move: Move, episode: Episode, now_us: int) -> bool:
        """Somebody who falls out of the picture keeps their old posture until they are taken to have left."""
        return episode.lapsed_us is None or now_us - episode.lapsed_us <= MISSED_US + SWAP_US

    def _must_wait(self, episode: Episode, now_us: int) -> bool:
        return self.rule.alone and not self.zone.room.is_alone(episode.subject or 0)

    def _given_up_us(self, episode: Episode, vanished_us: int) -> float:
        return super()._given_up_us(episode, max(vanished_us, episode.since_us + self.rule.needed_us))

    def _why_over(self, episode: Episode) -> str:
        return self.over

    def _what(self, episode: Episode) -> str:
        return f"somebody fell and has not been seen up{self._how_long}"
