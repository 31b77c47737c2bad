"""A live camera, for as long as it is wanted: reopened whenever it hangs, freezes or drops."""

import time
from collections.abc import Callable, Iterator
from threading import Event

import numpy as np
from av.video.reformatter import VideoReformatter

from producers.sources.connection import POLL_S, TIMEOUT_S, CameraLost, Connection, now_us
from producers.sources.picture import OFFLINE_AFTER_US, Picture
from schemas.records import SECOND_US, WINDOW_US
from schemas.site import Camera

FIRST_RETRY_S = 0.5
LAST_RETRY_S = 8.0
STEADY_S = 10.0  # a connection that lasted this long resets the back-off
FROZEN_S = 7.0
LAST_FROZEN_RETRY_S = 300.0
COMPARE_EVERY_S = 0.5


def _no_picture() -> Picture:
    return Picture(now_us() - WINDOW_US, None)  # a frame that is arriving just now must not seem older than this


class FreezeWatch:
    """A working sensor never gives the very same picture for long."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._grey: np.ndarray = np.empty(0, np.uint8)
        self._compared_us = self._changed_us = 0

    def still_s(self, picture: Picture) -> float:
        """How long nothing has changed."""
        assert picture.frame is not None
        if abs(picture.time_us - self._compared_us) >= COMPARE_EVERY_S * SECOND_US:
            grey = self._reformatter.reformat(picture.frame, format="gray", threads=1).to_ndarray()
            if not np.array_equal(grey, self._grey):
                self._grey, self._changed_us = grey, picture.time_us
            self._compared_us = picture.time_us
        return (self._compared_us - self._changed_us) / SECOND_US


class LiveSource:
    """Gives pictures timed by the wall clock until `stop` is set, and empty ones while the camera is away."""

    def __init__(self, camera: Camera, stop: Event, report: Callable[[str], None]) -> None:
        self.camera, self._stop, self._report = camera, stop, report
        self._freeze = FreezeWatch()
        self._frozen_limit_s = FROZEN_S
        self.problem: str | None = None
        self.ever_worked = False

    def __iter__(self) -> Iterator[Picture]:
        pause_s = FIRST_RETRY_S
        while not self._stop.is_set():
            connection, opened_s = Connection(self.camera), time.monotonic()
            try:
                yield from self._follow(connection)
            except CameraLost as error:
                if self.problem != str(error):
                    self.problem = str(error)
                    self._report(f"camera {self.camera} ({self.camera.address}) is offline: {error}")
            finally:
                connection.close()
            if time.monotonic() - opened_s > STEADY_S:
                pause_s = FIRST_RETRY_S
            retry_s = time.monotonic() + pause_s
            while time.monotonic() < retry_s and not self._stop.wait(POLL_S):
                yield _no_picture()
            pause_s = min(2 * pause_s, LAST_RETRY_S)

    def _follow(self, connection: Connection) -> Iterator[Picture]:
        offline_s = time.monotonic() + (0 if self.problem else TIMEOUT_S)
        while not self._stop.is_set():
            for picture in connection.read():
                if self._moving(picture):
                    yield picture
                    offline_s = time.monotonic() + OFFLINE_AFTER_US / SECOND_US
            if time.monotonic() > offline_s:
                yield _no_picture()
                offline_s = time.monotonic() + POLL_S / 2

    def _moving(self, picture: Picture) -> bool:
        """A frozen stream is reopened ever more rarely, and watched meanwhile: it may be a very quiet view."""
        still_s = self._freeze.still_s(picture) if self.camera.settings.input == "video" else 0
        if still_s >= self._frozen_limit_s:
            self._frozen_limit_s = still_s + min(still_s, LAST_FROZEN_RETRY_S)
            raise CameraLost("its picture is frozen")
        if still_s >= FROZEN_S:
            return False
        self.ever_worked, self._frozen_limit_s = True, FROZEN_S
        if self.problem:
            self.problem = None
            self._report(f"camera {self.camera} is back")
        return True
