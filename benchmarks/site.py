"""What `actionstream run` costs with four empty rooms: the time until it is ready, and then its CPU and memory."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

from actionstream.service.folder import DataFolder
from benchmarks.table import Row, main
from producers.weights import fetch_weights
from schemas.errors import UserError

ROOMS, SIZE, FPS = 4, (640, 480), 15
SETTLE_S = 20  # the finder first searches each picture for people who keep still
NOISE = 2.0  # grey levels


def film_empty_room(path: Path, seconds: int) -> None:
    rng = np.random.default_rng(0)
    room = cv2.resize(rng.integers(90, 170, (12, 16, 3), np.uint8), SIZE, interpolation=cv2.INTER_CUBIC)
    noisy = ((room + rng.normal(0, NOISE, (*SIZE[::-1], 1))).clip(0, 255).astype(np.uint8) for _ in range(7))
    frames = [av.VideoFrame.from_ndarray(each, format="bgr24").reformat(format="yuv420p") for each in noisy]
    with av.open(path, "w") as file:
        options = {"preset": "ultrafast", "crf": "26", "g": str(2 * FPS)}
        stream = file.add_stream("libx264", FPS, options, width=SIZE[0], height=SIZE[1])
        for number in range(seconds * FPS):
            frame = frames[rng.integers(len(frames))]
            frame.pts, frame.time_base = number, Fraction(1, FPS)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def cpu_s(processes: dict[str, psutil.Process]) -> Counter[str]:
    return Counter({name: sum(process.cpu_times()[:2]) for name, process in processes.items()})


@contextmanager
def started(site: Path, data: Path) -> Iterator[tuple[float, dict[str, psutil.Process]]]:
    """The seconds until it says that it is ready, and its processes by name."""
    command = [sys.executable, "-m", "actionstream", "run", str(site), "--data", str(data), "--port", "0"]
    began_s = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as service:
        try:
            if not any(line.startswith("Ready.") for line in service.stderr):
                raise UserError("the site did not start")
            ready_s, report = time.monotonic() - began_s, DataFolder(data).report()
            pids = {"supervisor": service.pid} | {each["name"]: each["pid"] for each in report["processes"]}
            yield ready_s, {name: psutil.Process(pid) for name, pid in pids.items()}
        finally:
            service.terminate()
            service.communicate()


def run(quick: bool) -> list[Row]:
    starts, watch_s = (1, 10) if quick else (5, 60)
    fetch_weights()
    with tempfile.TemporaryDirectory() as scratch:
        folder, times_s, costs_s = Path(scratch), [], []
        film_empty_room(folder / "empty.mp4", SETTLE_S + watch_s + 10)
        site = folder / "site.toml"
        site.write_text("".join(f'[zones.room{n}.cameras.corner]\nsource = "empty.mp4"\n' for n in range(ROOMS)))
        for number in range(starts):
            with started(site, folder / "data") as (ready_s, processes):
                times_s.append(ready_s)
                costs_s.append(cpu_s(processes).total())
                if number == starts - 1:
                    time.sleep(SETTLE_S)
                    before = cpu_s(processes)
                    time.sleep(watch_s)
                    shares = {name: (used_s - before[name]) / watch_s for name, used_s in cpu_s(processes).items()}
                    memory = {name: process.memory_full_info() for name, process in processes.items()}
    each = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    resident = ", ".join(f"{name} {info.rss / 1e6:.0f}" for name, info in memory.items())
    return [
        (f"Ready, median of {starts}", f"{statistics.median(times_s):.1f} s", "", ""),
        ("CPU until then", f"{statistics.median(costs_s):.1f} s", "", ""),
        (f"Share of a core: {each}", f"{sum(shares.values()):.1%}", "", ""),
        ("Memory, shared pages counted once", f"{sum(info.pss for info in memory.values()) / 1e6:.0f} MB", "", ""),
        (f"Resident sets: {resident}", f"{sum(info.rss for info in memory.values()) / 1e6:.0f} MB", "", ""),
    ]


if __name__ == "__main__":
    main(run)
