"""What each zone is doing now. Browsers ask for it at their own pace, so nothing is queued for them."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from itertools import count
from typing import Any

from actionstream.web.silhouettes import views_of
from actionstream.web.zone_state import NEVER, WORKER_WAIT_S, CameraRecords, PlannedCamera, ZoneState, ZoneView
from models.camera_clock import SEEING
from schemas.records import SECOND_US, CameraStatus, Event, Features, Status
from schemas.site import Camera

QUIET_S = 3  # an empty room's cameras and its worker report every second
STATUSES_PER_S = 200  # the most that a worker sends, so with many zones each waits longer
FORGET_S = 86_400
FORGET_REPLAY_S = 600
BACKLOG_S = 2  # a camera whose records wait for longer is in trouble

Progress = dict[str, tuple[int, dict[str, int]]]
"""By an open event's id: until when it has lasted, and its subject's tracks."""


class Zones:
    """Written by the follower's thread and read by the server's. `now_s` is monotonic time."""

    def __init__(self) -> None:
        self._zones: dict[str, ZoneState] = {}
        self._lock = threading.Lock()
        self._cursors = count(time.time_ns() // 1000)  # so a browser's cursor also holds across a restart
        self._open_heard_s: dict[str, float] = {}  # by event, when it was last reported to be under way
        self._progress: Progress = {}
        self._removed: set[str] = set()  # from the site file
        self.events_revision = next(self._cursors)

    @property
    def _quiet_s(self) -> float:
        return QUIET_S + len(self._zones) / STATUSES_PER_S

    def _zone(self, name: str, now_s: float) -> ZoneState:
        if name not in self._zones:
            self._zones[name] = ZoneState(now_s, events_revision=next(self._cursors))
        return self._zones[name]

    def expect(self, names: Iterable[str], now_s: float) -> None:
        """Show these zones even if they report nothing."""
        with self._lock:
            for name in names:
                self._zone(name, now_s)

    def plan(self, cameras: Iterable[Camera], now_s: float) -> None:
        """Show these cameras, of the site file, even if they report nothing."""
        by_zone = defaultdict(list)
        for camera in cameras:
            by_zone[camera.zone].append(camera)
        with self._lock:
            self._removed |= {name for name, zone in self._zones.items() if zone.planned}
            self._removed -= by_zone.keys()
            for name in self._removed & self._zones.keys():
                self._zones[name].planned = None
            for name, own in by_zone.items():
                zone = self._zone(name, now_s)
                before, zone.planned = zone.planned or {}, {}
                for camera in own:
                    same = camera.name in before and before[camera.name].settings == camera.settings
                    zone.planned[camera.name] = before[camera.name] if same else PlannedCamera(camera.settings, now_s)

    def note_cameras(self, reports: Iterable[dict[str, Any]]) -> None:
        """What `actionstream run` says of its cameras, which their records do not."""
        with self._lock:
            for zone in self._zones.values():
                zone.finished, zone.causes = set(), {}
            for report in reports:
                if (own := self._zones.get(report["zone"])) and report["finished"]:
                    own.finished.add(report["name"])
                elif own and report["problem"]:
                    own.causes[report["name"]] = report["problem"]

    def add_records(self, records: Iterable[Features], now_s: float) -> None:
        with self._lock:
            for record in records:
                zone = self._zone(record.zone, now_s)
                if now_s - zone.cameras_heard_s > WORKER_WAIT_S:
                    zone.cameras_since_s = now_s
                camera = zone.cameras.get(record.camera) or zone.cameras.setdefault(record.camera, CameraRecords())
                camera.recent.append((next(self._cursors), record))
                camera.heard_s = zone.cameras_heard_s = zone.heard_s = now_s
                zone.replayed, zone.grace_s = record.replayed, record.grace_ms / 1000

    def add_statuses(self, statuses: Iterable[Status], now_s: float, now_us: int) -> None:
        with self._lock:
            for status in statuses:
                self._zone(status.zone, now_s).add_status(status, now_s, (now_us - status.time_us) / SECOND_US)
                tracks = {each.event_id: each.tracks for each in status.subjects}
                for id in _open_events(status):
                    self._open_heard_s[id], self._progress[id] = now_s, (status.time_us, tracks.get(id, {}))

    def events_changed(self, events: Iterable[Event], now_s: float, now_us: int) -> None:
        with self._lock:
            for event in events:
                self.events_revision = next(self._cursors)
                if zone := self._zones.get(event.zone):
                    zone.events_revision = self.events_revision
                if event.end_us is None and (event.replayed or now_us - event.decided_us < self._quiet_s * SECOND_US):
                    self._open_heard_s[event.id] = now_s  # its first status is still to come

    def is_under_way(self, event_id: str, now_s: float) -> bool:
        """For an event that has no end. If not, its worker has stopped or has forgotten it."""
        return now_s - self._open_heard_s.get(event_id, NEVER) < self._quiet_s

    def take_progress(self) -> Progress:
        with self._lock:
            progress, self._progress = self._progress, {}
            return progress

    def known_until_us(self) -> dict[str, int]:
        """By live zone, the time of its latest status."""
        with self._lock:
            statuses = [zone.status for zone in self._zones.values() if zone.status and not zone.status.replayed]
            return {status.zone: status.time_us for status in statuses}

    def forget_old(self, now_s: float) -> None:
        with self._lock:
            for id in [id for id in self._open_heard_s if not self.is_under_way(id, now_s)]:
                del self._open_heard_s[id]
            for name, zone in list(self._zones.items()):
                if not zone.planned and now_s - zone.heard_s > (FORGET_REPLAY_S if zone.replayed else FORGET_S):
                    del self._zones[name]
                zone.cameras = {name: each for name, each in zone.cameras.items() if now_s - each.heard_s < FORGET_S}

    def overview(self, now_s: float) -> list[dict[str, Any]]:
        """Live zones by name, then replays."""
        with self._lock:
            rows = [_summary(name, zone, zone.view(now_s, self._quiet_s)) for name, zone in self._zones.items()]
            rows = [row for row in rows if not (row["name"] in self._removed and row["state"] == "offline")]
        return sorted(rows, key=lambda row: (row["replayed"], row["name"].casefold()))

    def detail(self, name: str, after: int, now_s: float) -> dict[str, Any]:
        """With the silhouettes that have come since the answer whose `cursor` was `after`."""
        with self._lock:
            zone = self._zones.get(name) or ZoneState(now_s)
            view = zone.view(now_s, self._quiet_s)
            summary, cursor = _summary(name, zone, view), next(self._cursors)
            recent = [pair for camera in zone.cameras.values() for pair in camera.recent]
            areas = {camera: planned.settings.areas for camera, planned in (zone.planned or {}).items()}
        status, known_us = view.status, zone.status and zone.status.time_us
        return summary | {
            "cursor": cursor,
            "events_revision": zone.events_revision,
            "time_us": known_us if zone.replayed and known_us else time.time_ns() // 1000,
            "known_us": known_us,
            "scores": status.scores if status and status.present else {},
            "facing_deg": status and status.facing_deg,
            "crowded": bool(status and status.crowded),
            "open_events": _open_events(status) if status else [],
            "tracks": {each.subject: each.tracks for each in status.subjects} if status else {},
            "cameras": [asdict(camera) | {"areas": areas.get(camera.name, {})} for camera in view.cameras],
            "views": views_of(record for stamp, record in recent if stamp > after),
        }


def _open_events(status: Status) -> list[str]:
    """A worker of 0.1 has no subjects."""
    return sorted(filter(None, {status.event_id, *(each.event_id for each in status.subjects)}))


def _summary(name: str, zone: ZoneState, view: ZoneView) -> dict[str, Any]:
    """`subjects` are the last that were known, if the zone is not live."""
    status, facts = view.status, ("subject", "in_view", "posture", "on_floor", "areas", "action")
    subjects = zone.status.subjects if zone.status and view.state != "finished" else []
    troubled = [] if zone.replayed else filter(_in_trouble, view.cameras)
    return {
        "name": name,
        "replayed": zone.replayed,
        "state": view.state,
        "action": status.action if status and view.state == "present" else None,
        "behind_s": round(zone.behind_s) if view.state == "behind" else 0,
        "model": zone.status and zone.status.model,
        "subjects": [
            {fact: getattr(each, fact) for fact in facts} | {"colour": zone.colours[each.subject]} for each in subjects
        ],
        "finished_cameras": sorted(zone.finished),
        "troubles": [asdict(each) | {"cause": zone.causes.get(each.name)} for each in troubled],
    }


def _in_trouble(camera: CameraStatus) -> bool:
    return camera.state != "finished" and (camera.state not in SEEING or camera.backlog_s > BACKLOG_S)
