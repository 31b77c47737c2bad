"""Finds out how a site is doing: from its supervisor's report, its broker and its disk."""

import shutil
import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import psutil
from confluent_kafka import KafkaException, Message, TopicPartition

from actionstream.service.folder import DataFolder
from producers.kafka import connect
from producers.kafka.clients import CONNECT_TIMEOUT_S
from schemas.codec import STATUS
from schemas.errors import UserError
from schemas.records import SECOND_US, CameraStatus, Status
from schemas.settings import Settings
from streams.alerts.feed import read_health
from streams.alerts.health import AlertsHealth
from streams.topics.decoding import decoded
from streams.topics.model_table import published_models
from streams.topics.reader import Reader, make_consumer, time_ms

BEHIND_S = 15.0  # a zone that is processed this late is of little use for alerts
MAX_LAG_RECORDS = 2000  # as in deploy/prometheus/rules.yml
MIN_FREE_BYTES = 200_000_000
LOOK_BACK_RECORDS = (16, 512)  # of each partition of the status topic: what working zones need, and then the others

Facts = dict[str, Any]

_CAMERA_PROBLEMS = {
    "offline": "it is offline",
    "silent": "it has stopped reporting",
    "ended": "it has been stopped",
    "unknown": "the worker has not heard from it",
}


@dataclass
class SiteStatus:
    """Each part has `problem`, which is None if all is well. docs/running.md lists the fields."""

    problems: list[str] = field(default_factory=list)
    running: bool = False  # under `actionstream run`
    page: str | None = None
    started: str | None = None
    site: Facts | None = None
    broker: Facts | None = None
    processes: list[Facts] = field(default_factory=list)
    zones: list[Facts] = field(default_factory=list)
    models: list[Facts] = field(default_factory=list)
    rules: list[Facts] = field(default_factory=list)
    channels: list[Facts] = field(default_factory=list)
    lag: Facts | None = None
    disk: Facts | None = None

    def as_json(self) -> Facts:
        return {"ok": not self.problems} | asdict(self)

    def note(self, what: str, problem: str | None) -> str | None:
        if problem:
            self.problems.append(f"{what}: {problem}")
        return problem


def site_status(folder: DataFolder, settings: Settings) -> SiteStatus:
    """Without a service in the folder, it describes the separate services at the broker that the settings name."""
    status, report = SiteStatus(), folder.report()
    if report:
        _add_report(status, report)
    elif folder.is_running:
        status.note("the site", "it is starting")
    elif "broker" not in settings.model_fields_set or folder.topics.exists():
        status.note("the site", f"`actionstream run` is not running in {folder.path}")
    if not (report["paused"] if report else status.problems):
        _add_broker(status, settings, report)
    if folder.path.is_dir():
        _add_disk(status, folder, report["saving_problem"] if report else None)
    return status


def _add_report(status: SiteStatus, report: Facts) -> None:
    status.running, status.page = True, report["page"]
    status.started = datetime.fromtimestamp(report["started_s"], UTC).isoformat(timespec="seconds")
    if report["paused"]:
        status.note("the site", "it is paused while `erase` runs")
    if path := report["site"]["path"]:
        refused = report["site"]["refused"]
        status.site = {"path": path, "problem": status.note("the site file", refused and f"it is refused: {refused}")}
    supervisor = {"name": "supervisor", "pid": report["pid"], "restarts": 0, "last_end": None, "problem": None}
    for each in (supervisor, *report["processes"]):
        memory_bytes, problem = _look_at(each["pid"]) if each["pid"] else (None, None)
        problem = status.note(f"process {each['name']}", each["problem"] or problem)
        status.processes.append(each | {"memory_bytes": memory_bytes, "problem": problem})
    if report["alerts"]:
        _add_rules(status, AlertsHealth(**report["alerts"], time=datetime.now(UTC)))


def _look_at(pid: int) -> tuple[int | None, str | None]:
    try:
        process = psutil.Process(pid)
        problems = {psutil.STATUS_STOPPED: "it has been suspended", psutil.STATUS_ZOMBIE: "it has ended"}
        return process.memory_info().rss, problems.get(process.status())
    except psutil.Error:  # it may be in a container
        return None, None


def _add_rules(status: SiteStatus, health: AlertsHealth) -> None:
    stopped = not health.running or health.is_stale(datetime.now(UTC))
    problem = f"they have not run since {health.time.astimezone():%Y-%m-%d %H:%M:%S}" if stopped else health.problem
    problem = status.note("the rules", problem)
    status.rules.append({"path": health.rules_file, "open_alerts": health.open_alerts, "problem": problem})
    for channel in health.channels:
        status.note(f"channel {channel.name}", channel.problem)
        status.channels.append(channel.model_dump())


def _add_broker(status: SiteStatus, settings: Settings, report: Facts | None) -> None:
    kind = report["broker"]["kind"] if report else "yours"
    status.broker = {"kind": kind, "address": settings.broker, "problem": None}
    cameras: dict[str, list[Facts]] = {}
    for camera in report["cameras"] if report else ():
        cameras.setdefault(camera["zone"], []).append(camera)
    latest: dict[str, Status] = {}
    try:
        partitions = connect(settings).partitions
        latest = _latest_statuses(settings, cameras if report else None)
        _add_lag(status, settings, partitions)
        _add_models(status, settings)
        for health in () if report else read_health(settings):
            _add_rules(status, health)
    except (UserError, KafkaException) as error:
        status.broker["problem"] = status.note("the broker", str(error).partition(". Check")[0])
    for zone in sorted(cameras if report else latest):
        _add_zone(status, zone, latest.get(zone), cameras.get(zone))
    if status.lag:
        status.lag["seconds"] = max((zone["behind_s"] or 0 for zone in status.zones), default=0)
    if not (report or status.problems or latest):
        status.note("the site", "no worker has reported a zone within the last hour")


def _latest_statuses(settings: Settings, zones: Collection[str] | None) -> dict[str, Status]:
    """Of these live zones, or else of all."""
    found: dict[str, Status] = {}
    with Reader(settings, settings.topics.status, from_start=True) as reader:
        for reach in LOOK_BACK_RECORDS if zones is not None else [None]:
            if reach:
                reader.seek({n: max(first, end - reach) for n, (first, end) in reader.spans.items()})
            newest: dict[bytes | None, list[Message]] = {}
            for message in reader.backlog():  # with a few before it, since a replay can have a live zone's name
                newest[message.key()] = [*newest.get(message.key(), [])[-LOOK_BACK_RECORDS[0] :], message]
            messages = sorted((message for each in newest.values() for message in each), key=time_ms)
            found = {each.zone: each for each in decoded(STATUS, messages) if not each.replayed}
            if zones is None or found.keys() >= set(zones):
                break
    return found


def _add_zone(status: SiteStatus, name: str, latest: Status | None, running: list[Facts] | None) -> None:
    """`running` has what the cameras' process says of each camera, if this is its site."""
    heard = {camera.name: camera for camera in latest.cameras} if latest else {}
    own: list[Facts] = running or [{"name": each, "problem": None, "finished": False} for each in heard]
    cameras = [_camera(each, heard.get(each["name"]), is_expected=running is not None) for each in own]
    finished = all(camera["state"] == "finished" for camera in cameras)
    current = latest if latest and not latest.silent and not finished else None
    behind_s = current and round(max(0, time.time() - current.time_us / SECOND_US), 1)
    problem = None
    if not (finished or current):
        problem = "none of its cameras is reporting" if latest else "the worker has not reported on it"
    elif behind_s and behind_s > BEHIND_S:
        problem = f"its latest report is of {behind_s:.0f} s ago"
    elif current and not current.can_see:
        problem = "none of its cameras can see"
    status.note(f"zone {name}", problem)
    for camera in cameras:
        status.note(f"camera {name}/{camera['name']}", camera["problem"])
    people = [
        {field: getattr(each, field) for field in ("subject", "in_view", "posture", "on_floor", "areas", "action")}
        for each in (current.subjects if current else ())
    ]
    facts = {"name": name, "model": latest and latest.model, "can_see": bool(current and current.can_see)}
    status.zones.append(facts | {"people": people, "behind_s": behind_s, "cameras": cameras, "problem": problem})


def _camera(own: Facts, heard: CameraStatus | None, is_expected: bool) -> Facts:
    state = heard.state if heard else "unknown"
    if own["finished"] or (state == "ended" and not is_expected):
        state = "finished"
    problem = own["problem"] or _CAMERA_PROBLEMS.get(state)
    if heard and state == "wrong_clock":
        problem = f"its clock is {heard.clock_offset_s:+.0f} s off the broker's"
    return {
        "name": own["name"],
        "state": state,
        "azimuth_deg": heard and heard.azimuth_deg,
        "azimuth_estimated": bool(heard and heard.azimuth_estimated),
        "late": heard.late if heard else 0,
        "dropped": heard.dropped if heard else 0,
        "problem": problem,
    }


def _add_lag(status: SiteStatus, settings: Settings, count: int) -> None:
    partitions = [TopicPartition(settings.topics.features, number) for number in range(count)]
    with closing(make_consumer(settings, {"group.id": settings.worker_group})) as consumer:
        spans = [consumer.get_watermark_offsets(each, CONNECT_TIMEOUT_S) for each in partitions]
        committed = consumer.committed(partitions, CONNECT_TIMEOUT_S)
    records = sum(max(0, end - max(first, each.offset)) for (first, end), each in zip(spans, committed, strict=True))
    problem = f"{records} records wait for a worker" if records > MAX_LAG_RECORDS else None
    status.lag = {"records": records, "seconds": 0, "problem": status.note("the lag", problem)}


def _add_models(status: SiteStatus, settings: Settings) -> None:
    for each in published_models(settings):
        if each.zones or each.problem:
            facts = {"id": each.model.id, "method": each.model.method, "actions": list(each.model.actions)}
            zones = {"zones": [zone for zone in each.zones if zone], "default": "" in each.zones}
            problem = status.note(f"model {each.model.id}", each.problem and f"it is not running: {each.problem}")
            status.models.append(facts | zones | {"problem": problem})


def _add_disk(status: SiteStatus, folder: DataFolder, saving_problem: str | None) -> None:
    free_bytes = shutil.disk_usage(folder.path).free
    problem = f"only {free_bytes // 1_000_000} MB are free" if free_bytes < MIN_FREE_BYTES else None
    problem = problem or (saving_problem and f"the topics are not being saved: {saving_problem}")
    facts = {"folder": str(folder.path), "used_bytes": folder.size_bytes(), "free_bytes": free_bytes}
    status.disk = facts | {"problem": status.note("the disk", problem)}
