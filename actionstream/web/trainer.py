"""Teach's Train and Retrain buttons. Training runs in a child process, so that the page keeps answering."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from producers.child_process import ChildProcess, Work
from schemas.errors import UserError
from schemas.marks import Mark, mark_path, read_mark
from schemas.model_file import Model

if TYPE_CHECKING:
    from actionstream.web.model_catalog import ModelCatalog

Status = dict[str, Any]
Report = Callable[[Status], None]

NICENESS = 10  # a worker on the same machine comes first
# What follows a stage that is complete. It cannot say how far it has come.
_AFTER = {"Reading": "Preparing examples", "Training": "Testing the model", "Comparing": "Saving"}


class Trainer:
    def __init__(self, catalog: ModelCatalog) -> None:
        self._catalog = catalog
        self._running: tuple[ChildProcess, threading.Thread] | None = None
        self._status: Status = {"state": "idle"}
        self._job, self._began_s = "train", 0.0

    @property
    def status(self) -> Status:
        return self._status | {"job": self._job, "seconds": time.monotonic() - self._began_s}

    def train(self, recordings: list[Path], method: str, options: dict[str, str]) -> None:
        self._start("train", partial(_train, self._catalog.folder, recordings, method, options))

    def retrain(self, recordings: list[Path], marks: Path, running: Model, options: dict[str, str]) -> None:
        self._start("retrain", partial(_retrain, self._catalog.folder, recordings, marks, running, options))

    async def cancel(self) -> None:
        if self._running and self._status["state"] == "running":
            child, thread = self._running
            await asyncio.shield(asyncio.to_thread(self._stop, child, thread))

    def _start(self, job: str, work: Work[Status]) -> None:
        if self._status["state"] == "running":
            raise UserError("a model is being trained already")
        self._status = {"state": "running", "stage": "Starting", "share": None}
        self._job, self._began_s, child = job, time.monotonic(), ChildProcess()
        thread = threading.Thread(target=self._follow, args=(child, work), daemon=True)
        self._running = child, thread
        thread.start()

    def _stop(self, child: ChildProcess, thread: threading.Thread) -> None:
        child.close()
        thread.join()
        if self._running == (child, thread):
            self._status = {"state": "idle"}

    def _follow(self, child: ChildProcess, work: Work[Status]) -> None:
        try:
            with closing(child):
                for status in child.run(work, "training the model"):
                    if comparison := status.pop("comparison", None):
                        self._catalog.note_comparison(status["model"], comparison)
                    self._status = status
        except (UserError, OSError) as error:
            self._status = {"state": "failed", "problem": str(error)}


def _begin(folder: Path, report: Report) -> tuple[Path, Callable[[str, float], None]]:
    """In the child: where the model is drafted, and what takes the progress."""
    process = psutil.Process()
    # Only Windows has classes. Elsewhere, only root may become less nice.
    process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(NICENESS, process.nice())))

    def progress(stage: str, share: float) -> None:
        shown = {"stage": stage, "share": float(share)} if share < 1 else {"stage": _AFTER[stage], "share": None}
        report({"state": "running"} | shown)

    return folder / f".{os.getpid()}.draft", progress


def _train(folder: Path, recordings: list[Path], method: str, options: dict[str, str], report: Report) -> None:
    from actionstream.offline.training import train_files  # slow to import, and only the child needs it

    draft, progress = _begin(folder, report)
    model = train_files(recordings, draft, method, None, options, progress)
    draft.replace(folder / f"{model.id}.model")
    report({"state": "done", "model": model.id})


def _retrain(
    folder: Path, recordings: list[Path], marks: Path, running: Model, options: dict[str, str], report: Report
) -> None:
    from actionstream.api.retraining import retrain

    draft, progress = _begin(folder, report)
    result = retrain(recordings or None, draft, marks=marks, model=running, options=options, progress=progress)
    draft.replace(folder / f"{result.model.id}.model")
    changes = {
        name: [each | _place(Path(each["input"])) for each in getattr(result, name)] for name in ("better", "worse")
    }
    unmet = [_of_mark(mark) | {"action": mark.action, "reported": mark.reported} for mark in result.unmet_marks]
    zones = sorted({str(each["zone"]) for each in (*changes["better"], *changes["worse"], *unmet) if "zone" in each})
    comparison = result.figures | changes | {"unmet_marks": unmet, "zones": zones}
    report({"state": "done", "model": result.model.id, "comparison": comparison})


def _place(recording: Path) -> dict[str, Any]:
    """Where a mistake is: at a mark, or in a recording."""
    return {"input": recording.stem} | (_of_mark(read_mark(path)) if (path := mark_path(recording)).is_file() else {})


def _of_mark(mark: Mark) -> dict[str, Any]:
    return {"zone": mark.zone, "time_us": mark.start_us}
