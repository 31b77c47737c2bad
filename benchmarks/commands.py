"""How long each command and Python call takes as a user runs it, start-up included, on a small and a large input.

The floor is a Python process that only reads the same input with the library that we use for it.
"""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple

import typer

from actionstream.service.folder import DataFolder
from benchmarks._load import Scene
from benchmarks.recordings import write_recording
from benchmarks.site import started
from benchmarks.table import Quick, Row, show
from benchmarks.web import ZONES, fill_store
from producers.kafka import deliver, make_producer
from producers.simulator import perform, ring, write_session
from schemas.codec import EVENT
from schemas.records import SECOND_US, Event
from schemas.settings import Settings


class Size(NamedTuple):
    name: str
    video_s: int  # of one camera, for the background finder
    rounds: int  # of the scene in an 8-camera recording
    broker_events: int
    has_history: bool  # the 100,000 events and the week of presence of benchmarks/web.py


SMALL, LARGE = Size("small", 4, 1, 10, False), Size("large", 60, 20, 20_000, True)

FLOORS = {
    "start Python": "pass",
    "decode the video": "import av\nfor _ in av.open('session/cam1.mp4').decode(video=0): pass",
    "read the recording": "import fastavro\nfor _ in fastavro.reader(open('hall.avro', 'rb')): pass",
    "read the events topic": """
import confluent_kafka as k, json
broker = json.load(open('data/running.json'))['broker']['address']
reader = k.Consumer({'bootstrap.servers': broker, 'group.id': 'floor', 'enable.partition.eof': True})
reader.assign([k.TopicPartition('actionstream.events', n, k.OFFSET_BEGINNING) for n in range(4)])
ends = 0
while ends < 4: ends += bool(reader.poll().error())
""",
    "copy the history": """
import sqlite3, tempfile
with tempfile.TemporaryDirectory() as folder:
    sqlite3.connect('data/events.sqlite').execute(f"VACUUM INTO '{folder}/copy'")
""",
}
PYTHON, VIDEO, RECORDING, TOPIC, HISTORY = FLOORS

# In the order in which they run. A line that begins with "actionstream." is Python.
CASES = {
    "--help": PYTHON,
    "model show starter": PYTHON,
    "mark list": PYTHON,
    "alerts data/rules.toml --test log": PYTHON,
    "actionstream.read_marks()": PYTHON,
    "check session --no-broker --seconds 600": VIDEO,
    "extract session -o extracted.avro": VIDEO,
    "recognize session": VIDEO,
    "people session --json": VIDEO,
    "alerts data/rules.toml --dry-run session": VIDEO,
    "actionstream.recognize('session')": VIDEO,
    "actionstream.people('session').to_dataframe()": VIDEO,
    "recognize hall.avro": RECORDING,
    "people hall.avro": RECORDING,
    "people hall.avro --json": RECORDING,
    "summary hall.avro": RECORDING,
    "evaluate hall.avro": RECORDING,
    "train hall.avro -o hall.model --method lmei-lda --no-held-out": RECORDING,
    "mark missed bow 2 4 --in hall.avro": RECORDING,
    "actionstream.evaluate('hall.avro')": RECORDING,
    "actionstream.read_tracks('hall.avro')": RECORDING,
    "status": TOPIC,
    "events --from-start --idle-exit 0.3 --json": TOPIC,
    "summary": TOPIC,
    "acknowledge": TOPIC,
    "model list": TOPIC,
    "model publish starter --all": TOPIC,
    "record -o recorded.avro --from-start --idle-exit 0.3": TOPIC,
    "actionstream.open_alerts()": TOPIC,
    "actionstream.summary()": TOPIC,
    "list(actionstream.follow(from_start=True, idle_exit_s=0.3))": TOPIC,
    "replay hall.avro --speed max": RECORDING,
    "backup site.zip": HISTORY,
    "restore site.zip --data restored": HISTORY,
    f"erase --zone {ZONES[0]}": HISTORY,
}


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s (CPU {self.cpu_s:.2f} s)"


def cost_of(arguments: list[str], folder: Path) -> Cost:
    """The site's processes are still running, so their time is not among that of this process's children."""
    others = {name: value for name, value in os.environ.items() if name != "ACTIONSTREAM_BROKER"}
    environment = others | {"ACTIONSTREAM_DATA": str(folder / "data")}
    before, began_s = os.times(), time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
    )
    wall_s, after = time.perf_counter() - began_s, os.times()
    if done.returncode:
        raise RuntimeError(f"{arguments} failed: {done.stdout[-500:]!r} {done.stderr[-500:]!r}")
    return Cost(wall_s, after.children_user + after.children_system - before.children_user - before.children_system)


def send_events(folder: DataFolder, count: int) -> None:
    settings, now_us = Settings(broker=folder.report()["broker"]["address"]), time.time_ns() // 1000
    first = Event("", "ended", ZONES[0], "walk", 0, 0, 0, 0, 0.9, ["north"], "0123456789abcdef")

    def message(number: int) -> dict[str, object]:
        start_us, zone = now_us - (count - number) * 10 * SECOND_US, ZONES[number % len(ZONES)]
        times_us = dict.fromkeys(("end_us", "detected_us", "decided_us"), start_us + SECOND_US)
        event = replace(first, id=f"{number:024x}", zone=zone, start_us=start_us, **times_us)
        return {"topic": settings.topics.events, "key": zone, "value": EVENT.encode(event)}

    deliver(make_producer(settings), map(message, range(count)))


def rows_of(size: Size, cases: dict[str, str], folder: Path) -> Iterator[Row]:
    scene = perform([("empty", 1), *["bend", "wave_two", "kick"] * size.video_s], seed=1).cut(0, size.video_s)
    write_session(folder / "session", scene, ring(1))
    write_recording(folder / "hall.avro", Scene(), size.rounds)
    (data := DataFolder(folder / "data")).path.mkdir()
    if size.has_history:
        fill_store(data.history)
    (site := folder / "site.toml").write_text("")
    with started(site, data.path):
        send_events(data, size.broker_events)
        floors: dict[str, Cost] = {}
        for line, floor in cases.items():
            if floor not in floors:
                floors[floor] = min(cost_of(["-c", FLOORS[floor]], folder) for _ in range(3))
            is_python = "actionstream." in line
            arguments = (
                ["-c", f"import actionstream; {line}"] if is_python else ["-m", "actionstream", *shlex.split(line)]
            )
            ours, least = cost_of(arguments, folder), floors[floor]
            yield f"{line}, {size.name}", str(ours), f"{floor}: {least}", f"{ours.wall_s / least.wall_s:.1f}x"


def measure(sizes: list[Size], only: list[str] | None = None) -> list[Row]:
    rows: list[Row] = []
    for size in sizes:
        cases = {
            line: floor
            for line, floor in CASES.items()
            if (size is SMALL or floor != PYTHON) and (not only or any(each in line for each in only))
        }
        with TemporaryDirectory() as folder:
            rows += rows_of(size, cases, Path(folder))
    return rows


def run(quick: bool) -> list[Row]:
    return measure([SMALL] if quick else [SMALL, LARGE])


def main(
    only: Annotated[list[str] | None, typer.Argument(metavar="[WORD...]", help="Only lines with these.")] = None,
    quick: Quick = False,
) -> None:
    show([("", measure([SMALL] if quick else [SMALL, LARGE], only))])


if __name__ == "__main__":
    typer.run(main)
