"""The rule that a camera or a whole zone is offline."""

from collections.abc import Collection

from schemas.records import Status
from streams.alerts.memory import Episode
from streams.alerts.names import is_like, matches
from streams.alerts.rules import micros
from streams.alerts.triggers.base import WHOLE_ZONE, Trigger

WORKING = ("person", "empty", "abstaining")


class OfflineTrigger(Trigger):
    site_cameras: Collection[str] | None = None
    """Those that the zone should have, if the site is known."""

    def on_status(self, status: Status) -> None:
        """Cameras that the zone has dropped from its status stay offline."""
        now_us, last_us = status.time_us, self.zone.reported_us
        if last_us is not None:
            if now_us < last_us:
                self.end_all(now_us, "the zone's clock was put back")
            self.on_silence(last_us, now_us, now_us - last_us)  # an outage that ended before any tick saw it
        states = {camera.name: camera.state for camera in status.cameras}
        wanted = self._cameras()
        down = [name for name in wanted if states.get(name) not in WORKING]
        for name in self.memory.spells.keys() - down:
            self._end(name, now_us, "it works again" if name in (WHOLE_ZONE, *wanted) else "it is no longer watched")
        for name in down:
            episode = self._episode(name, now_us)
            if now_us - episode.since_us >= micros(self.rule.offline_for_s) and self._may_raise(name, episode, now_us):
                what = f"camera {name} went offline ({states.get(name, 'silent').replace('_', ' ')})"
                self._raise_episode(episode, now_us, episode.since_us, what, camera=name)

    def on_silence(self, since_us: int, now_us: int, silent_us: int) -> None:
        if silent_us >= micros(self.rule.offline_for_s):
            episode = self._episode(WHOLE_ZONE, since_us)
            if self._may_raise(WHOLE_ZONE, episode, now_us):
                self._raise_episode(episode, now_us, episode.since_us, "all cameras, or the worker, went offline")

    def _cameras(self) -> list[str]:
        named, site = self.rule.cameras, self.site_cameras
        known = [name for name in (self.zone.cameras if site is None else site) if matches(named, name)]
        return known + [name for name in named or () if "*" not in name and not any(is_like(name, k) for k in known)]

    def _episode(self, camera: str, since_us: int) -> Episode:
        return self.memory.spells.get(camera) or self.memory.spells.setdefault(camera, Episode(since_us=since_us))

    def _may_raise(self, camera: str, episode: Episode, now_us: int) -> bool:
        """The alert waits for the cool-down's end, or a camera that fails twice could stay offline unreported."""
        return not (episode.alerted or self._is_cooling(now_us, camera)) and self.rules.in_hours(self.rule, now_us)
