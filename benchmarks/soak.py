"""Whether memory and disk stay bounded while `actionstream run` watches real footage, played again and again."""

import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import av
import numpy as np
import psutil
import typer

from actionstream.service.folder import DataFolder
from benchmarks._stage import SHARED
from benchmarks.table import Quick, Row, show
from producers.weights import fetch_weights
from schemas.errors import UserError

ROOMS = SHARED / "data/rooms"
FPS = 25
NOISE_LEVELS = 2.0
SAMPLES = 120
DEFAULT_MINUTES, QUICK_MINUTES = 5.0, 0.75


class Scene(NamedTuple):
    """The start of a clip, and then its last picture for a while."""

    clip: str
    played_s: float
    held_s: int


SCENES = [
    Scene("coffee/01.mp4", 6, 10),  # a fall
    Scene("coffee/02.mp4", 12, 75),  # a fall, and long enough on the floor for that alert
    Scene("resting/190.mp4", 1, 60),  # an empty room
    Scene("resting/190.mp4", 37, 39),  # somebody comes in, lies down and gets up
]


class Sample(NamedTuple):
    time_s: float
    resident_mb: dict[str, float]  # by process
    cpu_s: float
    threads: int
    open_files: int
    disk_mb: dict[str, float]  # by store, each with its write-ahead log


def pictures(scene: Scene) -> Iterator[np.ndarray]:
    with av.open(ROOMS / scene.clip) as video:
        for _, frame in zip(range(int(scene.played_s * FPS)), video.decode(video=0), strict=False):
            yield (last := frame.to_ndarray(format="bgr24"))
    noise = np.random.default_rng(0).normal(0, NOISE_LEVELS, (17, *last.shape))
    noisy = (last + noise).clip(0, 255).astype(np.uint8)
    yield from (noisy[number % len(noisy)] for number in range(scene.held_s * FPS))


def film(path: Path, seconds: float, scenes: list[Scene] = SCENES) -> None:
    """Encodes the scenes once, and repeats their packets."""
    with av.open(path, "w") as file:
        options = {"preset": "ultrafast", "crf": "26", "bf": "0", "g": str(2 * FPS), "threads": "1"}
        stream = file.add_stream("libx264", FPS, options, width=320, height=240)
        encoded = []
        for number, picture in enumerate(picture for scene in scenes for picture in pictures(scene)):
            if number >= seconds * FPS:
                break
            frame = av.VideoFrame.from_ndarray(picture, format="bgr24")
            frame.pts, frame.time_base = number, Fraction(1, FPS)
            encoded += stream.encode(frame)
        loop = [(bytes(packet), packet.is_keyframe) for packet in encoded + stream.encode()]
        for number in range(int(seconds * FPS)):
            data, is_keyframe = loop[number % len(loop)]
            packet = av.Packet(data)
            packet.stream, packet.is_keyframe, packet.time_base = stream, is_keyframe, Fraction(1, FPS)
            packet.pts = packet.dts = number
            file.mux(packet)


def sample(time_s: float, processes: dict[str, psutil.Process], data: Path) -> Sample:
    disk_mb = Counter[str]()
    for path in data.glob("*.sqlite*"):
        disk_mb[path.name.partition(".")[0]] += path.stat().st_size / 1e6
    disk_mb["other files"] = DataFolder(data).size_bytes() / 1e6 - disk_mb.total()
    return Sample(
        time_s,
        {name: process.memory_info().rss / 1e6 for name, process in processes.items()},
        sum(sum(process.cpu_times()[:2]) for process in processes.values()),
        sum(process.num_threads() for process in processes.values()),
        sum(process.num_fds() for process in processes.values()),
        dict(disk_mb),
    )


def watch(folder: Path, seconds: float) -> Iterator[Sample]:
    """A process that ends, or is started again, is an error."""
    data, log = folder / "data", folder / "log"
    command = [sys.executable, "-m", "actionstream", "run", folder / "room.mp4", "--data", data, "--port", "0"]
    with (
        (folder / "alerts").open("w") as alerts,
        log.open("w") as errors,
        subprocess.Popen(command, stdout=alerts, stderr=errors) as service,
    ):
        try:
            while "Ready." not in log.read_text():
                if service.poll() is not None:
                    raise UserError(f"the site did not start: {log.read_text()}")
                time.sleep(0.2)
            pids = {each["name"]: each["pid"] for each in DataFolder(data).report()["processes"]}
            processes = {name: psutil.Process(pid) for name, pid in ({"supervisor": service.pid} | pids).items()}
            began_s = time.monotonic()
            for time_s in np.linspace(0, seconds, SAMPLES + 1):
                time.sleep(max(0, began_s + time_s - time.monotonic()))
                yield sample(float(time_s), processes, data)
        except psutil.NoSuchProcess as error:
            raise RuntimeError(f"a process has ended: {log.read_text()}") from error
        finally:
            service.terminate()


def growth_row(what: str, samples: list[Sample], values_mb: list[float]) -> Row:
    """Buffers fill in the first half, so the second half shows what goes on growing."""
    half = len(samples) // 2
    slope = np.polyfit([each.time_s for each in samples[half:]], values_mb[half:], 1)[0]
    ours = f"{values_mb[-1]:.1f} MB, {3600 * slope:+.1f} MB an hour"
    ratio = f"{values_mb[-1] / values_mb[half]:.2f}x" if values_mb[half] > 0.05 else ""
    return what, ours, f"{values_mb[half]:.1f} MB at half time", ratio


def soak(minutes: float, log: Path | None = None) -> list[Row]:
    if not ROOMS.is_dir():
        raise UserError("it needs the real rooms in ../shared")
    fetch_weights()
    with TemporaryDirectory() as scratch:
        folder, samples = Path(scratch), []
        film(folder / "room.mp4", 60 * minutes + 30)
        for each in watch(folder, 60 * minutes):
            samples.append(each)
            if log:
                log.write_text("".join(json.dumps(each._asdict()) + "\n" for each in samples))
        alerts = [json.loads(line) for line in (folder / "alerts").read_text().splitlines()[1:]]
    first, middle, last = samples[0], samples[len(samples) // 2], samples[-1]
    by_rule = ", ".join(f"{count} {rule}" for rule, count in Counter(each["rule"] for each in alerts).items())
    return [
        (f"Share of a core over {minutes:g} minutes", f"{(last.cpu_s - first.cpu_s) / last.time_s:.1%}", "", ""),
        ("Messages from the alert rules", by_rule or "none", "", ""),
        *(growth_row(f"Memory: {name}", samples, [s.resident_mb[name] for s in samples]) for name in last.resident_mb),
        *(growth_row(f"Disk: {name}", samples, [s.disk_mb.get(name, 0) for s in samples]) for name in last.disk_mb),
        ("Threads", str(last.threads), f"{middle.threads} at half time", ""),
        ("Open files", str(last.open_files), f"{middle.open_files} at half time", ""),
    ]


def run(quick: bool) -> list[Row]:
    return soak(QUICK_MINUTES if quick else DEFAULT_MINUTES)


def main(
    quick: Quick = False,
    minutes: Annotated[float, typer.Option(min=0.1, help="How long the site runs.")] = DEFAULT_MINUTES,
    log: Annotated[Path | None, typer.Option(help="Write every sample to this file, as JSON lines.")] = None,
) -> None:
    try:
        show([("", soak(QUICK_MINUTES if quick else minutes, log))])
    except UserError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    typer.run(main)
