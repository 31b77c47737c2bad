"""What a live RTSP camera costs, how many rooms a core serves, and what happens with twice as many."""

import math
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
import psutil

from benchmarks._rtsp import served
from benchmarks.rooms import PEER_PYTHON, ROOMS
from benchmarks.table import Row, main
from producers.weights import fetch_weights
from schemas.codec import FEATURES
from schemas.errors import UserError
from schemas.records import SECOND_US, WINDOW_US, Features
from schemas.settings import Settings
from streams.broker import in_memory_broker
from streams.topics.reader import Reader

FPS = 15
SIZES = {"360p": (640, 360), "1080p": (1920, 1080)}
SCENES = {"empty": (0, 1), "somebody moving": (5.5, 9.5)}  # seconds of the clip, which play forwards and backwards
CAMERAS = 2  # in one process, as `run` has them
SETTLE_S = 12  # for the start, and the first scan of the picture
NOISE_LEVELS = 2


def film(path: Path, span_s: tuple[float, float], size: tuple[int, int]) -> Path:
    """Enlarged real footage with a sensor's noise, in H.264 with a key frame every 2 s."""
    with av.open(ROOMS / "resting/190.mp4") as clip:
        chosen = {int(frame.time * FPS): frame for frame in clip.decode(video=0) if span_s[0] <= frame.time < span_s[1]}
    frames, rng = list(chosen.values()), np.random.default_rng(0)
    noise = rng.normal(0, NOISE_LEVELS, (2 * size[1], size[0])).round().astype(np.int8)
    with av.open(path, "w") as file:
        options = {"preset": "veryfast", "crf": "26", "bf": "0", "g": str(2 * FPS), "threads": "1"}
        stream = file.add_stream("libx264", FPS, options, width=size[0], height=size[1])
        for frame in frames + frames[::-1]:
            planes = frame.to_ndarray(width=size[0], height=size[1], format="yuv420p")
            planes[: size[1]] = cv2.add(planes[: size[1]], noise[rng.integers(size[1]) :][: size[1]], dtype=cv2.CV_8U)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        file.mux(stream.encode())
    return path


@contextmanager
def cameras(url: str, count: int, broker: str, log: Path) -> Iterator[psutil.Process]:
    site = log.with_name("site.toml")
    site.write_text("".join(f'[zones.room{n}.cameras.corner]\nsource = "{url}"\n' for n in range(count)))
    command, variables = [sys.executable, "-m", "actionstream", "camera", site], {"ACTIONSTREAM_BROKER": broker}
    with log.open("w") as said, subprocess.Popen(command, env=os.environ | variables, stderr=said) as process:
        try:
            yield psutil.Process(process.pid)
            if process.poll() is not None:
                raise UserError(f"the cameras ended early: {log.read_text()}")
        finally:
            process.kill()


def our_share(url: str, folder: Path, watch_s: float) -> float:
    """Of a core, for one camera."""
    with in_memory_broker() as broker, cameras(url, CAMERAS, broker, folder / "cameras.log") as process:
        time.sleep(SETTLE_S)
        return process.cpu_percent(watch_s) / 100 / CAMERAS


def peer_share(python: str, url: str, watch_s: float, *mode: str) -> float:
    """It is counted by the frame, so a peer that cannot keep up gains nothing by it."""
    command = [python, Path(__file__).with_name("_live_peer.py"), url, str(round(watch_s * FPS)), *mode]
    return float(subprocess.check_output(command, stderr=subprocess.DEVNULL)) * FPS


def last_records(broker: str, watch_s: float) -> list[Features]:
    """Of the time that was watched, less the 2 s whose records may not have been sent yet."""
    settings, until_us = Settings(broker=broker), (time.time() - 2) * SECOND_US
    with Reader(settings, settings.topics.features, from_start=True) as reader:
        records = [FEATURES.decode(message.value()) for message in reader.backlog()]
    return [each for each in records if 0 < until_us - each.start_us <= watch_s * SECOND_US and each.state == "person"]


def cost_rows(name: str, url: str, ours: float, watch_s: float, with_pose: bool) -> list[Row]:
    what, cost = f"Share of a core, {name}", f"{ours:.1%}: {math.floor(1 / ours)} rooms a core"
    floor = peer_share(sys.executable, url, watch_s)
    rows = [(what, cost, f"{floor:.1%}, decoding alone", f"{ours / floor:.1f}x the floor")]
    if with_pose:
        pose = peer_share(os.environ[PEER_PYTHON], url, watch_s, "pose")
        rows.append((what, cost, f"{pose:.1%}, MediaPipe Pose", f"{pose / ours:.1f}x cheaper"))
    return rows


def overload_rows(url: str, count: int, folder: Path, watch_s: float) -> list[Row]:
    log = folder / "overload.log"
    with in_memory_broker() as broker, cameras(url, count, broker, log) as process:
        process.cpu_affinity(process.cpu_affinity()[:1])
        time.sleep(2 * SETTLE_S + watch_s)
        records = last_records(broker, watch_s)
    windows, looks = (
        Counter(each.zone for each in records),
        Counter(each.zone for each in records if each.track().joints),
    )
    seen = [windows[f"room{n}"] * WINDOW_US / SECOND_US / watch_s for n in range(count)]
    rates, what = [looks[f"room{n}"] / watch_s for n in range(count)], f"{count} such rooms on one core"
    return [
        (f"{what}: time with the person in view", f"{min(seen):.0%} to {max(seen):.0%}", "", ""),
        (f"{what}: windows a second with joints", f"{min(rates):.1f} to {max(rates):.1f}", "", ""),
        (f"{what}: cameras that say so", str(log.read_text().count("is behind")), "", ""),
    ]


def run(quick: bool = False) -> list[Row]:
    if not ROOMS.is_dir():
        raise UserError("it needs the real rooms in ../shared")
    fetch_weights()
    rows, watch_s = [], 8 if quick else 40
    with TemporaryDirectory() as name:
        folder = Path(name)
        for label, size in SIZES.items():
            for scene, span_s in SCENES.items():
                with served(film(folder / "room.mp4", span_s, size)) as url:
                    with_pose = scene != "empty" and PEER_PYTHON in os.environ
                    share = our_share(url, folder, watch_s)
                    rows += cost_rows(f"{label}, {scene}", url, share, watch_s / 2, with_pose)
                    if (label, scene) == ("360p", "somebody moving") and sys.platform == "linux":
                        rows += overload_rows(url, 2 * math.floor(1 / share), folder, watch_s)
    return rows


if __name__ == "__main__":
    main(run)
