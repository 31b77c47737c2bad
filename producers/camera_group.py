"""Runs cameras side by side in real time. One that fails, or is changed, leaves the others running."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from threading import Event, Thread

import cv2

from producers.extraction import merge
from producers.finder_choice import choose_finders
from producers.pipeline import Pipeline, with_outages
from producers.sources.connection import now_us
from producers.sources.files import open_file
from producers.sources.live import LAST_RETRY_S, LiveSource
from producers.sources.picture import Picture
from schemas.errors import UserError
from schemas.records import SECOND_US, Features
from schemas.site import Camera

Sink = Callable[[Features, bool], None]
"""Takes a record from any thread, and whether its camera is live. It may make a file wait, but not a live camera."""
PictureSink = Callable[[Camera, int, Picture], None]
"""Takes each picture and its time, in its camera's thread."""

STOP_S = 0.5  # for all the cameras together
REPLACE_S = 3.0  # for a camera to send its last record, before its successor starts

log = logging.getLogger(__name__)


@dataclass(eq=False)
class GroupMember:
    camera: Camera
    pictures: Iterable[Picture] = ()
    failure: str | None = None  # why its file cannot be played
    stop: Event = field(default_factory=Event)
    done: Event = field(default_factory=Event)

    @property
    def problem(self) -> str | None:
        return self.pictures.problem if isinstance(self.pictures, LiveSource) else self.failure


class CameraGroup:
    """Files play from `start_us`, or else from the next whole second. No camera starts before `start_us`.

    Live cameras are tried for ever, unless `retry_forever` is false and none of them can be opened at all.
    """

    def __init__(self, cameras: Sequence[Camera], start_us: int | None = None, retry_forever: bool = True) -> None:
        self._start_us, self._retry_forever, self._stop = start_us, retry_forever, Event()
        self._threads: list[Thread] = []
        self.members = list(map(self._open, choose_finders(list(cameras))))
        self.failures = _failures_of(self.members)
        if cameras and len(self.failures) == len(cameras):
            raise UserError("; ".join(self.failures))
        for failure in self.failures:
            log.warning("%s; the other cameras go on", failure)

    @contextmanager
    def started(self, sink: Sink, on_picture: PictureSink | None = None) -> Iterator[None]:
        self._sink, self._on_picture = sink, on_picture
        cv2.setNumThreads(1)
        self._start(self.members, self._start_us)
        try:
            yield
        finally:
            self.stop()
            deadline = time.monotonic() + STOP_S
            for thread in self._threads:
                thread.join(max(deadline - time.monotonic(), 0))

    @property
    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def stop(self) -> None:
        """Each camera sends what it has, and a last record that says its run has ended."""
        self._stop.set()
        for member in self.members:
            member.stop.set()

    def change(self, cameras: Sequence[Camera]) -> None:
        """Runs these from now on, and touches only those that differ. After a UserError nothing has changed."""
        wanted, present = choose_finders(list(cameras)), [member.camera for member in self.members]
        added = [self._open(camera) for camera in wanted if camera not in present]
        if failures := _failures_of(added):
            raise UserError("; ".join(failures))
        removed = [member for member in self.members if member.camera not in wanted]
        for member in removed:
            member.stop.set()
        deadline = time.monotonic() + REPLACE_S
        for member in removed:
            member.done.wait(max(deadline - time.monotonic(), 0))
        self.members = [member for member in self.members if member not in removed] + added
        if not self._stop.is_set():
            self._start(added, None)

    def _open(self, camera: Camera) -> GroupMember:
        member = GroupMember(camera)
        if camera.address.live:
            member.pictures = LiveSource(camera, member.stop, self._report)
            return member
        try:
            member.pictures = with_outages(open_file(camera))
        except UserError as error:
            member.failure = str(error)
            member.done.set()
        return member

    def _start(self, members: Collection[GroupMember], start_us: int | None) -> None:
        origin_us = start_us or (now_us() // SECOND_US + 1) * SECOND_US
        jobs, files = [], dict[str, list[GroupMember]]()
        for member in members:
            if isinstance(member.pictures, LiveSource):
                jobs.append(partial(self._run_live, member))
            elif not member.failure:
                files.setdefault(member.camera.zone, []).append(member)
        # One thread plays a zone's files, so that their records keep the order that `extract` gives them.
        jobs += [partial(self._play_files, together, origin_us) for together in files.values()]
        threads = [Thread(target=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        self._threads = [*filter(Thread.is_alive, self._threads), *threads]

    def _report(self, message: str) -> None:
        def may_work(member: GroupMember) -> bool:
            return not member.problem or (isinstance(member.pictures, LiveSource) and member.pictures.ever_worked)

        if self._retry_forever or any(map(may_work, self.members)):
            log.warning("%s", message)
        else:
            self.failures.append(message)
            self.stop()

    def _wait_until(self, time_us: int) -> None:
        while (left_us := time_us - now_us()) > 0 and not self._stop.wait(min(left_us / SECOND_US, 1)):
            pass

    def _tee_pictures(self, camera: Camera, pictures: Iterable[Picture], origin_us: int) -> Iterator[Picture]:
        for picture in pictures:
            if self._on_picture:
                self._on_picture(camera, origin_us + picture.time_us, picture)
            yield picture

    def _run_live(self, member: GroupMember) -> None:
        self._wait_until(self._start_us or 0)
        while not member.stop.is_set():
            try:
                for record in Pipeline(member.camera).run(self._tee_pictures(member.camera, member.pictures, 0)):
                    self._sink(record, True)
            except Exception:
                log.exception("camera %s failed, and starts again", member.camera)
                member.stop.wait(LAST_RETRY_S)
        member.done.set()

    def _play_files(self, members: list[GroupMember], origin_us: int) -> None:
        self._wait_until(origin_us)
        for record in merge(self._records(member, origin_us) for member in members):
            self._wait_until(record.end_us)
            self._sink(record, False)

    def _records(self, member: GroupMember, origin_us: int) -> Iterator[Features]:
        camera = member.camera
        try:
            playing = takewhile(lambda _: not member.stop.is_set(), member.pictures)
            yield from Pipeline(camera).run(self._tee_pictures(camera, playing, origin_us), origin_us)
        except Exception as error:
            member.failure = str(error)
            self.failures += _failures_of([member])
            log.warning("camera %s has stopped: %s", camera, error, exc_info=not isinstance(error, UserError | OSError))
        member.done.set()


def _failures_of(members: Iterable[GroupMember]) -> list[str]:
    return [f"camera {member.camera}: {member.failure}" for member in members if member.failure]
