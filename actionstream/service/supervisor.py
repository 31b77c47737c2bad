"""Runs a site: a broker, and a process each for the cameras, the worker, the alert rules and the page."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from typing import Any

from confluent_kafka import KafkaException

from actionstream.service.broker_retention import BrokerRetention
from actionstream.service.folder import DataFolder
from actionstream.service.jobs import AlertsJob, CamerasJob, CameraState, DemoJob, KafkaJob, Watched
from actionstream.service.process import Process
from actionstream.service.topic_copier import TopicCopier
from actionstream.service.topic_store import TopicStore
from schemas.errors import UserError
from schemas.settings import KAFKA_PORT, PREFIX, Settings
from streams.broker import HOST, STOP_TIMEOUT_S, InMemoryBroker, free_port
from streams.edited_file import EditedFile

log = logging.getLogger(__name__)

TICK_S = 0.5
STARTING_TICK_S = 0.02
FETCH_WAIT_MS = 250  # a dozen readers ask the broker all the time. At 50 ms, that alone takes 6% of a slow core
STOP_S = 7.0  # for a process to end by itself


@dataclass(frozen=True)
class Page:
    host: str
    port: int
    open_browser: bool = False
    keep_days: int | None = None
    keep_mb: int | None = None


@dataclass(frozen=True)
class Plan:
    folder: DataFolder
    settings: Settings  # with no broker among them, the service starts one
    cameras: CamerasJob
    rules: EditedFile
    page: Page | None
    apache: bool = False


def run_site(plan: Plan) -> None:
    """Until SIGINT, SIGTERM or SIGHUP; or until a demo ends. The caller holds the folder's `running` lock."""
    plan.folder.note_files(plan.cameras.site.path if plan.cameras.site else None, plan.rules.path)
    supervisor = Supervisor(plan)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if name != "SIGHUP" or signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
            signal.signal(getattr(signal, name), supervisor.note_signal)
    supervisor.run()


class Supervisor:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder, self._settings = plan, plan.folder, plan.settings
        self._is_demo = isinstance(plan.cameras, DemoJob)
        self._kind = "yours" if "broker" in plan.settings.model_fields_set else "apache" if plan.apache else "memory"
        self._kafka_port = free_port(KAFKA_PORT) if self._kind == "apache" else 0
        self._copier: TopicCopier | None = None
        self._retention: BrokerRetention | None = None
        self._signals = 0
        self._started_s, self._is_ready, self._has_ended = time.time(), False, False
        self._address: str | None = None
        self._reported: object = None
        self._watched: Watched = None
        self._finished: set[str] = set()

        self._cameras = Process("cameras", self._cameras_job, "demo" if self._is_demo else None)
        self._worker = Process("worker", lambda: self._is_filled or None)
        self._alerts = Process("alerts", self._alerts_job, stdout=subprocess.DEVNULL if self._is_demo else None)
        self._page = Process("page", self._page_job)
        self._kafka = Process("broker", lambda: KafkaJob(self._folder.kafka, self._kafka_port), "kafka")
        self._readers = [self._worker, self._alerts, *[self._page] * bool(plan.page)]
        self._processes = [*[self._kafka] * (self._kind == "apache"), *self._readers, self._cameras]

    def note_signal(self, *_: object) -> None:
        self._signals += 1

    def run(self) -> None:
        try:
            while self._goes_on:
                with self._folder.writing(), self._broker():
                    self._serve()
                self._wait_out_pause()
        finally:
            for process in self._processes:
                process.kill()

    @property
    def _goes_on(self) -> bool:
        return not (self._signals or self._has_ended)

    @property
    def _is_filled(self) -> bool:
        return bool(self._copier and self._copier.filled.is_set())

    @property
    def _awaits_own_broker(self) -> bool:
        """Nothing but the worker waits for a broker of the user's: cameras queue, and open alerts are repeated."""
        return self._kind != "yours" and not self._is_filled

    @contextmanager
    def _broker(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._kind != "yours":
                memory = stack.enter_context(InMemoryBroker()) if self._kind == "memory" else None
                address = memory.address if memory else f"{HOST}:{self._kafka_port}"
                self._settings = Settings(**self._plan.settings.model_dump(exclude_unset=True), broker=address)
                self._retention = BrokerRetention(memory, self._settings) if memory else None
            store = stack.enter_context(closing(TopicStore(self._folder.topics)))
            stack.callback(self._stop, [self._kafka], STOP_TIMEOUT_S + STOP_S)
            keep_days = self._plan.page.keep_days if self._plan.page else None
            self._copier = TopicCopier(self._settings, store, self._kind == "memory", keep_days)
            self._copier.start()
            stack.callback(self._copier.stop)
            yield
        self._copier = None

    def _serve(self) -> None:
        """Until the service ends or pauses. In a pause the cameras go on, and queue their records."""
        knows_broker = not self._cameras.popen or self._kind != "memory"
        try:
            while self._goes_on and not self._folder.pause_is_wanted:
                if self._copier and self._copier.refusal:
                    raise self._copier.refusal
                if not knows_broker and (knows_broker := self._is_filled):
                    self._cameras.tell(self._settings)
                if self._retention and self._copier and self._is_filled:
                    with suppress(KafkaException):  # an overloaded machine can time out; the next round makes up
                        self._retention.trim_if_due(self._copier.checkpointed, time.monotonic())
                self._supervise(self._processes)
        except BaseException:
            self._has_ended = True
            raise
        finally:
            self._stop([self._alerts], STOP_S)  # first, or it would find the zones blind
            if self._is_demo or not self._goes_on:
                self._stop([self._cameras], STOP_S)
            self._stop(self._readers, STOP_S)

    def _wait_out_pause(self) -> None:
        if self._goes_on:
            log.warning("pausing for `erase`; the cameras go on, and nothing that they see meanwhile is lost")
        while self._goes_on and self._folder.pause_is_wanted:
            self._supervise([self._cameras])

    def _supervise(self, processes: list[Process]) -> None:
        self._tell_watched()
        for process in processes:
            status = process.check()
            if status is not None and self._goes_on:
                self._on_end(process, status)
            if self._goes_on and (self._copier or process.popen):
                process.keep_running(self._environment(process), self._kind == "memory")
        self._announce()
        self._write_report()
        connections = [process.connection for process in processes if process.connection]
        wait(connections, STARTING_TICK_S if self._kind == "memory" and not self._is_filled else TICK_S)

    def _on_end(self, process: Process, status: int) -> None:
        ends_demo = self._is_demo and process is self._cameras
        # Such as with a video that cannot be read. Without the page, though, alerts can still be sent.
        cannot_start = not (process.has_worked or self._is_ready or process is self._page)
        if ends_demo and status == 0:
            self._has_ended = True
        elif status > 0 and (cannot_start or ends_demo):
            raise UserError(process.state.get("error") or f"the {process.name} process could not start")
        else:
            process.plan_restart()

    def _stop(self, processes: list[Process], timeout_s: float) -> None:
        """A second Ctrl-C does not wait."""
        deadline = time.monotonic() + timeout_s
        for process in processes:
            process.terminate()
        while any(each.popen for each in processes) and self._signals < 2 and time.monotonic() < deadline:
            time.sleep(STARTING_TICK_S)
            for process in processes:
                process.check()
        for process in processes:
            process.kill()

    def _environment(self, process: Process) -> dict[str, str]:
        environment = {f"{PREFIX}FETCH_WAIT_MS": str(FETCH_WAIT_MS)} | self._settings.environment()
        if process is self._alerts and (port := self._settings.metrics_port):
            environment[f"{PREFIX}METRICS_PORT"] = str(port - 1)  # the worker has the one that is set
        return environment

    def _cameras_job(self) -> CamerasJob | None:
        job = self._plan.cameras
        only_videos = (
            not self._worker.has_worked and job.cameras and not any(c.camera.address.live for c in job.cameras)
        )
        if self._awaits_own_broker or only_videos:  # a video plays once, so it waits until it can be watched
            return None
        return replace(job, cameras=self._camera_states, text=self._cameras.state.get("text", job.text))

    def _alerts_job(self) -> AlertsJob | None:
        """The page's address is the first line of the output."""
        may_print = self._address or self._page.restarts or not self._plan.page
        job = AlertsJob(self._plan.rules, self._folder.alerts, self._watched)
        return job if may_print and not self._awaits_own_broker else None

    def _page_job(self) -> list[str] | None:
        if not (page := self._plan.page) or self._awaits_own_broker:
            return None
        options = {"host": page.host, "port": page.port, "data": self._folder.path}
        options |= {"site": (site := self._plan.cameras.site) and site.path, "rules": self._plan.rules.path}
        options |= {"keep-days": page.keep_days, "keep-mb": page.keep_mb}
        opening = ["--open"] * (page.open_browser and not self._address)
        return [*(f"--{name}={value}" for name, value in options.items() if value is not None), *opening]

    @property
    def _camera_states(self) -> list[CameraState]:
        return self._cameras.state.get("cameras", self._plan.cameras.cameras)

    def _tell_watched(self) -> None:
        watched = dict[str, set[str]]()
        for camera in (each.camera for each in self._camera_states if not each.finished):
            watched.setdefault(camera.zone, set()).add(camera.name)
        if watched != self._watched and not self._is_demo:
            self._watched = watched
            self._alerts.tell(watched)

    def _announce(self) -> None:
        if not self._address and (address := self._page.state.get("address")):
            self._address = address
            if self._is_demo:
                _tell(f"The page is at {address} and Ctrl-C stops everything.")
            else:
                print(address, flush=True)
        if not self._is_ready and not any(process.problem for process in self._processes):
            self._is_ready = True
            if not self._is_demo:
                _tell(f"Ready. The data is in {self._folder.path}. Ctrl-C stops everything.")
        finished = {str(each.camera) for each in self._camera_states if each.finished}
        for name in sorted(finished - self._finished):
            _tell(f"The video of camera {name} has ended. The page stays until Ctrl-C.")
        self._finished = finished

    def _write_report(self) -> None:
        """Only when something has changed."""
        site, state, copier = self._plan.cameras.site, self._cameras.state, self._copier
        report: dict[str, Any] = {
            "pid": os.getpid(),
            "started_s": self._started_s,
            "paused": copier is None,
            "page": self._address and self._address.partition("?")[0],
            "broker": {"kind": self._kind, "address": self._settings.broker, "prefix": self._settings.prefix},
            "saving_problem": copier and copier.problem,
            "site": {"path": site and str(site.path), "sha256": state.get("sha256"), "refused": state.get("refused")},
            "rules": str(self._plan.rules.path),
            "alerts": self._alerts.state.get("health"),
            "processes": [
                {
                    "name": each.name,
                    "pid": each.popen and each.popen.pid,
                    "restarts": each.restarts,
                    "last_end": each.last_end if each.restarts else None,
                    "problem": each.problem,
                }
                for each in self._processes
            ],
            "cameras": [
                {"zone": camera.zone, "name": camera.name, "problem": problem, "finished": finished}
                for camera, problem, finished in self._camera_states
            ],
        }
        if report != self._reported:
            with suppress(OSError):  # a full disk must not stop the alerts, and `status` says that it is full
                self._folder.write_report(report)
                self._reported = report


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
