"""A real RTSP server on loopback, which plays files in real time, round and round."""

import json
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import av

from schemas.errors import UserError
from streams.broker import free_port
from tests.brokers import is_listening, wait_until


@contextmanager
def served(video: Path) -> Iterator[str]:
    """Gives the address. The video has no B-frames."""
    if not shutil.which("mediamtx"):
        raise UserError("it needs the RTSP server mediamtx, which .ci/install-tools puts in .cache/tools/bin")
    port, config, stop = free_port(), video.with_name("mediamtx.yml"), threading.Event()
    settings = {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "logLevel": "error",
        "paths": {"room": {}},
    }
    config.write_text(json.dumps(settings | dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)))
    url = f"rtsp://127.0.0.1:{port}/room"
    with subprocess.Popen(["mediamtx", config.name], cwd=config.parent) as server:
        feeder = threading.Thread(target=_feed, args=(video, url, stop))
        try:
            wait_until(lambda: is_listening(port))
            feeder.start()
            yield url
        finally:
            stop.set()
            if feeder.is_alive():
                feeder.join()
            server.kill()


def _feed(video: Path, url: str, stop: threading.Event) -> None:
    with av.open(video) as source, av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as output:
        stream, rate = output.add_stream_from_template(source.streams.video[0]), source.streams.video[0].average_rate
        packets = [(bytes(each), each.is_keyframe) for each in source.demux(video=0) if each.size]
        began_s = time.monotonic()
        for number, (data, is_key) in enumerate(cycle(packets)):
            if stop.wait(began_s + number / rate - time.monotonic()):
                return
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe, packet.time_base = stream, is_key, 1 / Fraction(rate)
            packet.pts = packet.dts = number
            output.mux(packet)
