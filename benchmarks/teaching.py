"""How long `actionstream train` takes to add one action to the starter's from five examples, and what it learns."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.table import Row, main
from models.metrics import detections_of
from models.takes import make_take, run_take
from producers.simulator import ORIGIN_US, Camera, Step, perform, simulate
from producers.simulator.background import SCENES, rehearsal_takes
from schemas.labels import OTHER, Label, write_labels
from schemas.model_file import read_model
from schemas.recording import RecordingWriter, labels_path
from schemas.records import Features

ACTION = "crouch"  # the simulator labels it as no action, and so does the starter
LESSON: list[Step] = [ACTION, ("idle", 4)] * 5
TEST: list[Step] = [ACTION, "wave_one", "bend", ("idle", 4), ACTION, "sit_down", "stand_up", "kick"]
TEST_PEOPLE = range(2, 12)


def session(script: list[Step], person: int) -> tuple[list[Features], list[Label]]:
    show = perform(script, person, facing_deg=150)
    labels = [replace(label, action=ACTION) for label in show.labels if label.action == OTHER]
    return simulate(show, [Camera("cam", 0, 5, 2)], damage=0.3), labels


def seconds(given: dict[str, str], *arguments: str | Path) -> tuple[float, float]:
    """On the wall clock, and of CPU in all its processes."""
    before, began = os.times(), time.monotonic()
    command = [sys.executable, "-m", "actionstream", *arguments]
    subprocess.run(command, env=os.environ | given, capture_output=True, check=True)
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return time.monotonic() - began, cpu_s


def quality_row(model_path: Path) -> Row:
    model, found, false, total = read_model(model_path), 0, 0, 0
    for person in TEST_PEOPLE:
        records, labels = session(TEST, person)
        events = detections_of(run_take(model, make_take("test", records, labels, ORIGIN_US)), ORIGIN_US)
        overlaps = [
            [label for label in labels if label.start_s < event.end_s and event.start_s < label.end_s]
            for event in events
            if event.action == ACTION
        ]
        found += sum(any(label in each for each in overlaps) for label in labels)
        false, total = false + overlaps.count([]), total + len(labels)
    what = f"the action, by {len(TEST_PEOPLE)} other people"
    return what, f"{found} found, {false} false", f"{total} performed", f"{found / total:.0%}"


def run(quick: bool = False) -> list[Row]:
    """Quickly, it uses the user's own cache of background scenes, and leaves out the first training."""
    records, labels = session(LESSON, person=1)
    with TemporaryDirectory() as folder:
        recording, model = Path(folder, "lesson.avro"), Path(folder, "taught.model")
        with RecordingWriter(recording, ORIGIN_US) as writer:
            for record in records:
                writer.write(record)
        write_labels(labels_path(recording), labels)
        if quick:
            rehearsal_takes(SCENES)
        given, rows = {} if quick else {"XDG_CACHE_HOME": folder}, []
        floor_s, _ = seconds(given, "recognize", recording)
        for when in ("later",) if quick else ("first", "later"):
            wall_s, cpu_s = seconds(given, "train", recording, "-o", model)
            what, ours = (
                f"one action from {len(labels)} examples, {when} training",
                f"{wall_s:.1f} s ({cpu_s:.0f} s of CPU)",
            )
            rows.append((what, ours, f"{floor_s:.1f} s (only recognising them)", f"{wall_s / floor_s:.0f}x floor"))
        return [*rows, quality_row(model)]


if __name__ == "__main__":
    main(run)
