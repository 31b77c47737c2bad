"""How much faster than real time `recognize` and `evaluate` run an 8-camera recording, start-up aside."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import fastavro

from benchmarks._load import CAMERAS, Scene
from benchmarks.table import Row, main
from producers.extraction import ORIGIN_US
from schemas.labels import write_labels
from schemas.recording import RecordingWriter, labels_path


def write_recording(path: Path, scene: Scene, rounds: int) -> Path:
    with RecordingWriter(path, ORIGIN_US) as writer:
        for window in range(rounds * len(scene.windows)):
            for record in scene.records("hall", ORIGIN_US, window):
                writer.write(record)
    write_labels(labels_path(path), scene.labels(rounds))
    return path


def cost(command: str, path: Path) -> tuple[float, float]:
    """CPU-seconds, and the peak of memory in megabytes."""
    arguments = [sys.executable, "-m", "streams.cli", command, str(path), "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, arguments)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def run(quick: bool = False) -> list[Row]:
    scene, rounds, rows = Scene(), 20 if quick else 100, []
    seconds = rounds * scene.duration_s
    with TemporaryDirectory() as folder:
        short = write_recording(Path(folder, "short.avro"), scene, 1)
        long = write_recording(Path(folder, "long.avro"), scene, rounds + 1)
        began = time.process_time()
        with long.open("rb") as file:
            sum(1 for _ in fastavro.reader(file))
        floor = (seconds + scene.duration_s) / (time.process_time() - began)
        for command in ("recognize", "evaluate"):
            (short_s, short_mb), (long_s, long_mb) = cost(command, short), cost(command, long)
            speed = seconds / (long_s - short_s)
            what = f"{command}, {CAMERAS} cameras, {seconds // 60} minutes: times real time"
            rows.append(
                (
                    what,
                    f"{speed:,.0f} ({long_mb:.0f} MB; {short_mb:.0f} MB for {scene.duration_s} s)",
                    f"{floor:,.0f} (fastavro only reads it)",
                    f"{floor / speed:.1f}x floor",
                )
            )
    return rows


if __name__ == "__main__":
    main(run)
