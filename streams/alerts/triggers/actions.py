"""Rules on actions: one, several within a time, or one after another."""

from schemas.records import SECOND_US, Event, Status
from streams.alerts.memory import Bout, Hit
from streams.alerts.names import matches
from streams.alerts.rules import micros
from streams.alerts.triggers.base import Trigger, clock_span

GAP_S = 2.0  # the recogniser drops a lasting action for a second now and then
MAX_UNSEEN_US = 300 * SECOND_US  # after longer out of sight, the same action is a new one
REMEMBERED = 64  # events and bouts; a zone has at most 8 under way
MAX_HITS = 8000  # the largest count, for each of 8 subjects
BOUT_EVENTS = 16


class ActionTrigger(Trigger):
    def on_event(self, event: Event) -> None:
        self._on_action(event, event.end_us or event.start_us)

    def on_status(self, status: Status) -> None:
        if open_events := self.zone.open_events:
            lasted_s = {status.event_id: status.lasted_s} | {each.event_id: each.lasted_s for each in status.subjects}
            for event in open_events.values():
                if event.id in lasted_s:
                    self._on_action(event, event.start_us + micros(lasted_s[event.id]))

    def _on_action(self, event: Event, until_us: int) -> None:
        """Called at an action's start, while it lasts, and at its end. It counts as soon as it qualifies."""
        rule, memory = self.rule, self.memory
        if event.confidence < rule.min_confidence:
            return
        if matches(rule.followed_by or rule.actions, event.action) and (bout := self._bout_of(event)):
            bout.until_us = max(bout.until_us, until_us)
            if self._qualifies(event, bout):
                if event.id not in memory.matched:
                    memory.matched = [*memory.matched, event.id][-REMEMBERED:]
                self._count(event, bout)
        if rule.followed_by and event.end_us is not None and matches(rule.actions, event.action):
            first = Hit(event=event.id, action=event.action, time_us=event.end_us, subject=event.subject)
            memory.hits = [*(hit for hit in memory.hits if hit.subject != event.subject), first][-REMEMBERED:]
            # What follows is no part of what came before.
            memory.bouts = {key: each for key, each in memory.bouts.items() if not key.startswith(f"{event.subject} ")}

    def _bout_of(self, event: Event) -> Bout | None:
        """None for an event that has counted, and whose bout is forgotten."""
        memory, key = self.memory, f"{event.subject} {event.action}"
        bout = memory.bouts.get(key)
        if bout and event.id in bout.events:
            return bout
        if event.id in memory.matched:
            return None
        if bout and self._continues(event, bout):
            bout.events, bout.model = [bout.events[0], *bout.events[1:][-BOUT_EVENTS:], event.id], event.model
            return bout
        memory.bouts.pop(key, None)
        memory.bouts[key] = Bout(events=[event.id], model=event.model, start_us=event.start_us, until_us=event.start_us)
        if len(memory.bouts) > REMEMBERED:
            del memory.bouts[next(iter(memory.bouts))]
        return memory.bouts[key]

    def _continues(self, event: Event, bout: Bout) -> bool:
        """A model switch or a loss of sight cuts any action in two. Other gaps matter only to a least duration."""
        rule, unseen_us = self.rule, self._unseen_us(event.subject, bout.until_us, event.start_us)
        was_cut = unseen_us or event.model != bout.model
        is_near = event.start_us - bout.until_us - unseen_us <= micros(GAP_S if rule.gap_s is None else rule.gap_s)
        joins = was_cut or rule.gap_s or (rule.min_duration_s and rule.kind != "count")
        return bool(joins and is_near and event.start_us > bout.start_us)

    def _unseen_us(self, subject: int, since_us: int, until_us: int) -> int:
        return min(self.zone.room.unseen_us(subject, since_us, until_us), MAX_UNSEEN_US)

    def _qualifies(self, event: Event, bout: Bout) -> bool:
        rule = self.rule
        return (
            not bout.spent
            and bout.until_us - bout.start_us >= micros(rule.min_duration_s)
            and any(self.rules.in_hours(rule, time_us) for time_us in (bout.start_us, bout.until_us))
            and rule.is_where(event.areas)
            and (not rule.alone or self.zone.room.is_alone(event.subject))
        )

    def _count(self, event: Event, bout: Bout) -> None:
        rule = self.rule
        if rule.kind == "count":
            self._add_hits(event, bout)
            return
        bout.spent = True
        what = event.action + (f" for {clock_span(micros(rule.min_duration_s))}" if rule.min_duration_s else "")
        if rule.kind == "action":
            self._alert(event, bout, bout.start_us, what, [])
        elif hits := self._take_hits(event.subject):
            unseen_us = self._unseen_us(event.subject, hits[-1].time_us, bout.start_us)
            if abs(bout.start_us - hits[-1].time_us) - unseen_us <= micros(rule.within_s):
                self._alert(event, bout, bout.start_us, f"{hits[-1].action}, then {what}", hits)

    def _add_hits(self, event: Event, bout: Bout) -> None:
        """An action that goes on counts again and again: sustained punching is one long event."""
        rule, within_us = self.rule, micros(self.rule.within_s)
        every_us = micros(rule.count_every_s) or max(within_us // (2 * rule.count), SECOND_US)
        due = min((bout.until_us - bout.start_us) // every_us + 1, MAX_HITS)
        while bout.counted < due and not bout.spent:
            time_us = bout.start_us + bout.counted * every_us
            bout.counted += 1
            hits = [hit for hit in self._take_hits(event.subject) if abs(time_us - hit.time_us) <= within_us]
            if len(hits) + 1 < rule.count:
                hit = Hit(event=bout.events[0], action=event.action, time_us=time_us, subject=event.subject)
                others = [each for each in self.memory.hits if abs(time_us - each.time_us) <= within_us + MAX_UNSEEN_US]
                self.memory.hits = [*others, *hits, hit][-MAX_HITS:]
                continue
            bout.spent, actions = True, " or ".join(dict.fromkeys([*(hit.action for hit in hits), event.action]))
            often = "again and again" if bout.counted > 1 else f"{len(hits) + 1} times"
            self._alert(event, bout, time_us, f"{actions} {often} within {clock_span(within_us)}", hits)

    def _take_hits(self, subject: int) -> list[Hit]:
        """Those that 0.1 saved have the subject 0, and are anybody's."""
        own = [hit for hit in self.memory.hits if hit.subject in (subject, 0)]
        self.memory.hits = [hit for hit in self.memory.hits if hit.subject not in (subject, 0)]
        return own

    def _alert(self, event: Event, bout: Bout, time_us: int, what: str, hits: list[Hit]) -> None:
        self._raise_moment(
            bout.events[0],
            time_us,
            what,
            action=event.action,
            confidence=event.confidence,
            events=list(dict.fromkeys([*(hit.event for hit in hits), *bout.events])),
            subject=event.subject or None,
            areas=event.areas,
        )
