"""What every source gives, and the parts of FFmpeg that they share."""

from contextlib import suppress
from typing import Any, NamedTuple

import av
from av.codec.context import Flags
from av.container import InputContainer

from producers.sources.damage import DamageTracker
from schemas.errors import UserError
from schemas.records import SECOND_US

OFFLINE_AFTER_US = 2 * SECOND_US  # without a frame
USUAL_RATE = 25  # for a stream that declares none
MAX_RATE = 240
LARGE_SIDE = 720
SHORT_RUN = 32  # frames from one key frame to the next
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would draw these as a video
_CONCEALING = ("h264", "mpeg4", "mpeg2video")
# Before version 19, PyAV refuses a title that is not UTF-8 unless it is told not to. Since then it has no such option.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


class Picture(NamedTuple):
    time_us: int
    frame: av.VideoFrame | None  # None: the camera has no picture at this time
    pixel_aspect: float = 1.0
    dropped: int = 0  # frames lost since the picture before
    damaged: bool = False  # smeared, because data that it is built on was lost
    concealed: bool = False  # damaged, but patched from earlier pictures, so that most of it is still right
    late: bool = False  # the machine is not keeping up with a live camera


def open_container(target: Any, **arguments: Any) -> InputContainer:
    """The target is an address, or an object with `read`."""
    return av.open(target, "r", **_ANY_METADATA, **arguments)


class Decoder:
    """Decodes a container's video. It outlives the container, so another thread may read the packets."""

    def __init__(self, container: InputContainer) -> None:
        videos = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not videos or container.format.name in _TEXT_FORMATS:
            raise UserError("it holds no video")
        stream = videos[0]
        if stream.codec_context is None:
            raise UserError("FFmpeg has no decoder for its video")
        self.index, self.errors = stream.index, 0
        self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
        rate = float(stream.guessed_rate or 0)
        self.declared_rate = rate if 0 < rate <= MAX_RATE else USUAL_RATE
        self._tick_us = float((stream.time_base or 0) * SECOND_US)
        self._codec = stream.codec_context
        self._codec.thread_count = 1  # cameras run side by side; threads within one only add cost and delay
        self._codec.copy_opaque = True
        self._damage = DamageTracker(self._codec, container.format.name, self.declared_rate)
        self._stream_aspect = self._codec.sample_aspect_ratio
        self._since_key = self._longest_since_key = 0
        self.smoothing, self._can_conceal = True, False

    def decode(self, packet: av.Packet | None) -> list[tuple[int | None, Picture]]:
        """Timestamps in microseconds, and pictures that have no time yet. None asks for those that are held back."""
        if packet:
            self._damage.add_packet(packet)
        try:
            frames = self._codec.decode(packet)
            self._since_key += 1
            if packet and packet.is_keyframe:
                self._choose_smoothing(packet)
        except av.FFmpegError:
            self._damage.add_failure()
            self.errors += 1
            frames = []
        if (aspect := self._codec.sample_aspect_ratio) != self._stream_aspect:  # it changed with the size
            self._stream_aspect, self._pixel_aspect = aspect, float(aspect or self._pixel_aspect)
        judged = self._damage.judge(frames, self._codec.has_b_frames) + ([] if packet else self._damage.release())
        if (
            frames and self._codec.name == "hevc"
        ):  # from now on a smeared frame is better than a gap, which is an outage
            self._codec.flags |= Flags.output_corrupt
        self.errors += sum(damaged for _, damaged in judged)
        return [self._stamped_picture(frame, damaged) for frame, damaged in judged]

    def _stamped_picture(self, frame: av.VideoFrame, damaged: bool) -> tuple[int | None, Picture]:
        # The H.265 decoder conceals nothing: it puts grey in place of what is missing.
        self._can_conceal |= not damaged and self._codec.name in _CONCEALING
        picture = Picture(0, frame, self._pixel_aspect, damaged=damaged, concealed=damaged and self._can_conceal)
        return None if frame.pts is None else round(frame.pts * self._tick_us), picture

    def _choose_smoothing(self, key: av.Packet) -> None:
        """H.264 spends a quarter of its time smoothing the edges of blocks, which shrinking a large picture hides.

        Errors add up without it until the next key frame, so it is left out only if those have always come often.
        """
        old = self._codec
        self._longest_since_key, self._since_key = max(self._longest_since_key, self._since_key), 0
        large = old.name == "h264" and min(old.width, old.height) >= LARGE_SIDE
        smoothing = not (large and 1 < self._longest_since_key <= SHORT_RUN)
        if smoothing == self.smoothing or old.has_b_frames:  # those would be held back in the old decoder
            return
        new = av.CodecContext.create("h264", "r")
        new.thread_count, new.extradata, new.flags = 1, old.extradata, old.flags
        new.options = {"skip_loop_filter": "default" if smoothing else "all"}
        with suppress(av.FFmpegError):
            if new.decode(key):  # it can start here
                self._codec, self.smoothing = new, smoothing
