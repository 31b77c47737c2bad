"""The rule that nobody has moved."""

from models.camera_clock import SEEING
from schemas.records import SECOND_US, Status
from streams.alerts.memory import Episode
from streams.alerts.rules import micros
from streams.alerts.triggers.base import WHOLE_ZONE, Trigger, clock_span

SHORT_UNSEEN_US = 30 * SECOND_US  # so short a time without sight counts. In a longer one the count stands still
LONGEST_UNSEEN_US = 3600 * SECOND_US  # and after this it begins again
SETTLED_US = 10 * SECOND_US  # somebody who is in view and still for so long is not on their way out


class StillnessTrigger(Trigger):
    def on_status(self, status: Status) -> None:
        if not any(camera.state in SEEING for camera in status.cameras):
            return
        rule, now_us = self.rule, status.time_us
        episode = self._go_on(now_us - (self.zone.seen_us or now_us))
        if reason := self._why_not_still(status, episode):
            self._end(WHOLE_ZONE, now_us, reason)
            return
        episode = episode or self.memory.spells.setdefault(WHOLE_ZONE, Episode(since_us=now_us))
        if episode.alerted and episode.settled:
            return
        still_us = now_us - episode.since_us
        if rule.only_if_present and not episode.settled:
            at_rest = any(each.posture in ("sitting", "lying") for each in status.subjects)
            episode.settled = still_us >= SETTLED_US and (status.present or at_rest)
        if not episode.alerted and still_us >= micros(rule.still_for_s) and not self._is_cooling(now_us):
            self._raise_episode(episode, now_us, now_us, f"nobody has moved for {clock_span(micros(rule.still_for_s))}")

    def _go_on(self, unseen_us: int) -> Episode | None:
        episode = self.memory.spells.get(WHOLE_ZONE)
        if episode and not episode.alerted and not 0 <= unseen_us <= SHORT_UNSEEN_US:
            if not 0 <= unseen_us <= LONGEST_UNSEEN_US:
                del self.memory.spells[WHOLE_ZONE]
                return None
            episode.since_us += unseen_us
        return episode

    def _why_not_still(self, status: Status, episode: Episode | None) -> str | None:
        rule = self.rule
        if status.motion > rule.max_motion:
            return "somebody moved"
        # A finder loses somebody who never moves, in the end. They cannot have left without moving.
        if rule.only_if_present and not (status.present or status.subjects or (episode and episode.settled)):
            return "nobody is there"
        if rule.alone and sum(each.in_view for each in status.subjects) > 1:
            return "they are not alone"
        return None if self.rules.in_hours(rule, status.time_us) else "the rule's hours are over"
