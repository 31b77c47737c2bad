"""One attempt to read a live camera."""

import errno
import ssl
import threading
import time
from contextlib import AbstractContextManager
from queue import Empty, SimpleQueue

import av

from producers.sources.devices import open_device
from producers.sources.feed import TIMEOUT_S, Feed
from producers.sources.http_camera import open_http
from producers.sources.http_client import STATUS_CAUSES
from producers.sources.network import open_network
from producers.sources.picture import Decoder, Picture
from producers.sources.timing import LiveClock
from schemas.errors import UserError
from schemas.site import Camera

NO_PICTURE_S = 8.0
FIRST_PICTURE_S = 20.0  # data is arriving, but key frames may be far apart
BEHIND_S = 0.5  # frames this old are decoded, but few are looked at
FAR_BEHIND_S = 2.0  # decoding itself is too slow: go on from a later key frame
LEAST_STEP_US = 200_000
POLL_S = 0.25

_CAUSES: dict[type[Exception], str] = {
    av.error.HTTPUnauthorizedError: STATUS_CAUSES[401],
    av.error.HTTPNotFoundError: STATUS_CAUSES[404],
    av.error.InvalidDataError: "it does not answer with a video stream",
}


class CameraLost(UserError):
    """Its message is fit to show: it never holds the address."""


def now_us() -> int:
    return time.time_ns() // 1000


class Connection:
    """A thread takes packets as they come and notes when, so that a slow reader can tell how old they are."""

    def __init__(self, camera: Camera) -> None:
        self._arrivals: SimpleQueue[tuple[float, int, av.Packet] | CameraLost] = SimpleQueue()
        self.clock = LiveClock()
        self.stamped = self._closed = self._skipping = False
        self._deadline_s = time.monotonic() + FIRST_PICTURE_S
        self._kept_us = self._dropped = 0
        threading.Thread(target=self._receive, args=(camera,), name=f"receive {camera}", daemon=True).start()

    def close(self) -> None:
        """Returns at once. The thread ends with the next packet or time-out."""
        self._closed = True

    def read(self) -> list[Picture]:
        """The next pictures, or none after a short wait. Raises CameraLost."""
        if time.monotonic() > self._deadline_s:
            raise CameraLost("it sends data, but no picture")
        try:
            arrival = self._arrivals.get(timeout=POLL_S)
        except Empty:
            return []
        if isinstance(arrival, CameraLost):
            raise arrival
        arrived_s, arrived_us, packet = arrival
        age_s = time.monotonic() - arrived_s
        if age_s > FAR_BEHIND_S or (self._skipping and (age_s > BEHIND_S or not packet.is_keyframe)):
            if not self._skipping:
                self._deadline_s = time.monotonic() + FIRST_PICTURE_S
            self._skipping = True
            self._dropped += 1
            return []
        self._skipping = False
        pictures = []
        for stamp_us, picture in self._decoder.decode(packet):
            self._deadline_s = time.monotonic() + NO_PICTURE_S
            time_us = self.clock.place(stamp_us if self.stamped else None, arrived_us)
            if age_s > BEHIND_S and 0 <= time_us - self._kept_us < LEAST_STEP_US:
                self._dropped += 1
            else:
                pictures.append(picture._replace(time_us=time_us, dropped=self._dropped, late=age_s > BEHIND_S))
                self._kept_us, self._dropped = time_us, 0
        return pictures

    def _receive(self, camera: Camera) -> None:
        cause, heard_s = "the stream ended", time.monotonic()
        try:
            with _open(camera) as feed:
                self._decoder, self.stamped = Decoder(feed.container), feed.stamped
                heard_s = time.monotonic()
                for packet in feed.packets:
                    if self._closed or time.monotonic() - heard_s >= TIMEOUT_S:
                        break  # at a time-out FFmpeg may hand over the frame that it held, and not say so
                    heard_s = time.monotonic()
                    if packet.stream_index == self._decoder.index and packet.size:
                        self._arrivals.put((heard_s, now_us(), packet))
        except Exception as error:
            cause = _cause_of(error)
        if time.monotonic() - heard_s >= TIMEOUT_S:  # each protocol has its own words for this
            cause = f"no answer for {TIMEOUT_S:.0f} s"
        self._arrivals.put(CameraLost(cause))


def _open(camera: Camera) -> AbstractContextManager[Feed]:
    address = camera.address
    if camera.settings.certificate and not address.encrypted:
        raise UserError("it has a `certificate`, but its source does not start with https://, rtsps:// or rtmps://")
    if address.kind == "device":
        return open_device(camera)
    return open_http(camera) if address.target.startswith("http") else open_network(camera)


def _cause_of(error: Exception) -> str:
    """Never the full text of another library's error, which would name the URL, password and all."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, ssl.SSLError):
        return f"no encrypted connection can be made ({error.reason}); is this its port for TLS?"
    if isinstance(error, av.FFmpegError | OSError):
        broke = error.errno in (None, errno.EIO)
        return "the connection broke" if broke else _CAUSES.get(type(error), str(error.strerror))
    return type(error).__name__
