"""One zone as the page knows it: what was last heard, and how much of that still holds."""

from collections import deque
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from models.camera_clock import SEEING
from schemas.records import CameraStatus, Features, Status
from schemas.site import CameraSettings

WORKER_WAIT_S = 8  # after the first record of its cameras
CAMERA_WAIT_S = 15  # after it appeared in the site file: a camera loads its finder and waits for a key frame
BEHIND_S = 3  # beyond the zone's grace, a status that is older than this is not the present
RECENT_RECORDS = 5
NEVER = float("-inf")


@dataclass
class CameraRecords:
    recent: deque[tuple[int, Features]] = field(default_factory=lambda: deque(maxlen=RECENT_RECORDS))
    heard_s: float = NEVER

    def status(self, now_s: float, quiet_s: float) -> CameraStatus:
        """From the camera's own records, without the worker."""
        record = self.recent[-1][1]
        gone = "ended" if record.replayed or record.state == "ended" else "silent"
        state = record.state if now_s - self.heard_s < quiet_s else gone
        return CameraStatus(record.camera, state, record.azimuth_deg, 0, 0, 0, record.dropped)


class PlannedCamera(NamedTuple):
    settings: CameraSettings
    since_s: float


class ZoneView(NamedTuple):
    state: str
    status: Status | None  # if it still holds
    cameras: list[CameraStatus]


@dataclass
class ZoneState:
    """Times in seconds are monotonic."""

    heard_s: float
    replayed: bool = False
    cameras: dict[str, CameraRecords] = field(default_factory=dict)
    cameras_heard_s: float = NEVER
    cameras_since_s: float = NEVER
    grace_s: float = 0
    planned: dict[str, PlannedCamera] | None = None  # None if no site file has this zone
    finished: set[str] = field(default_factory=set)  # the cameras whose video has been played
    causes: dict[str, str] = field(default_factory=dict)  # of the cameras' trouble, where `run` has said them
    status: Status | None = None
    status_heard_s: float = NEVER
    behind_s: float = 0  # how old the status was when it came
    colours: dict[int, int] = field(default_factory=dict)  # by subject
    events_revision: int = 0

    def add_status(self, status: Status, now_s: float, behind_s: float) -> None:
        self.status, self.replayed, self.behind_s = status, status.replayed, 0 if status.replayed else behind_s
        self.status_heard_s = self.heard_s = now_s
        here = [each.subject for each in status.subjects]
        self.colours = {subject: colour for subject, colour in self.colours.items() if subject in here}
        for subject in here:  # each keeps theirs for as long as they stay
            self.colours.setdefault(subject, next(each for each in count() if each not in self.colours.values()))

    def view(self, now_s: float, quiet_s: float) -> ZoneView:
        """With no record for `quiet_s`, a camera or the worker counts as gone."""
        own = {name: camera.status(now_s, quiet_s) for name, camera in self.cameras.items()}
        if self.status and not self.status.silent and now_s - self.status_heard_s < quiet_s:
            cameras = own | {each.name: _worse(each, own.get(each.name)) for each in self.status.cameras}
            if any(camera.state not in ("ended", "silent") for camera in cameras.values()):
                shown = self._with_plan(cameras, now_s)
                return ZoneView(self._sight(self.status, shown), self.status, shown)
        shown = self._with_plan(own, now_s)
        states = {camera.state for camera in shown}
        if states - {"ended", "silent", "starting", "finished"}:
            new = self.status_heard_s < self.cameras_since_s and now_s - self.cameras_since_s < WORKER_WAIT_S
            return ZoneView("starting" if new else "no_worker", None, shown)
        over = self.replayed or states == {"finished"}
        return ZoneView("finished" if over else "starting" if "starting" in states else "offline", None, shown)

    def _sight(self, status: Status, cameras: list[CameraStatus]) -> str:
        if self.behind_s > BEHIND_S + self.grace_s and any(camera.state in SEEING for camera in status.cameras):
            return "behind"
        if not any(camera.state in SEEING for camera in cameras):
            return "blind"
        return "present" if status.present else "hidden" if status.subjects else "empty"

    def _with_plan(self, heard: dict[str, CameraStatus], now_s: float) -> list[CameraStatus]:
        """With the site file's cameras that have never reported, and without those that were taken out of it."""
        cameras = dict(heard)
        if self.planned is not None and not self.replayed:
            cameras = {name: each for name, each in heard.items() if name in self.planned or each.state != "ended"}
            for name, (settings, since_s) in self.planned.items():
                unheard = name not in self.cameras and cameras.get(name, _SILENT).state in ("silent", "ended")
                restarting = name in cameras and cameras[name].state == "ended"
                if now_s - since_s < CAMERA_WAIT_S and (unheard or restarting):
                    cameras[name] = replace(_SILENT, name=name, state="starting", azimuth_deg=settings.azimuth_deg)
                cameras.setdefault(name, replace(_SILENT, name=name, azimuth_deg=settings.azimuth_deg))
        return [
            replace(each, state="finished") if name in self.finished else each for name, each in sorted(cameras.items())
        ]


_SILENT = CameraStatus("", "silent", None, 0, 0, 0, 0)


def _worse(reported: CameraStatus, own: CameraStatus | None) -> CameraStatus:
    """The page notices that a camera has stopped, or has lost its picture, sooner than the worker's status says so."""
    return replace(reported, state=own.state) if own and own.state in ("silent", "ended", "offline") else reported
