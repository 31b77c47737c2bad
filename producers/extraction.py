"""The cameras' work on files, as fast as the cores allow."""

import heapq
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from logging.handlers import QueueHandler
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

import cv2

from producers.pipeline import Pipeline, with_outages
from producers.sources.files import open_file
from schemas.errors import UserError
from schemas.records import SECOND_US, Features
from schemas.site import Camera

ORIGIN_US = 946_684_800 * SECOND_US  # files have no date of their own: they start on 1 January 2000
AHEAD = 128  # pictures; decoding empties the processor's caches, so packing is twice as quick in bursts
WORTH_A_PROCESS_BYTES = 1_000_000  # less video than this is done before a process has started
WORTH_A_PROCESS_FILES = 30


def file_records(camera: Camera, origin_us: int = ORIGIN_US) -> Iterator[Features]:
    """Raises UserError at once if the file cannot be opened."""
    cv2.setNumThreads(1)
    return Pipeline(camera).run(with_outages(open_file(camera)), origin_us, AHEAD)


def merge(cameras: Iterable[Iterable[Features]]) -> Iterator[Features]:
    """In the order that a broker would get them."""
    return heapq.merge(*cameras, key=lambda record: (record.end_us, record.zone, record.camera))


def extract_together(cameras: Sequence[Camera]) -> Generator[Features, None, None]:
    """The records of cameras that start at the same moment, in constant memory."""
    count = _process_count(cameras)
    if count == 1:
        yield from merge(map(file_records, cameras))
        return
    with ExitStack() as stack:
        helpers = [stack.enter_context(_Helper()) for _ in range(count)]
        yield from merge([helper.extract(cameras[n::count]) for n, helper in enumerate(helpers)])


def extract_each(cameras: Sequence[Camera], progress: Callable[[float], None]) -> list[list[Features]]:
    """Each camera's records. `progress` is told the share of the bytes that is done."""
    sizes = [_size(camera) for camera in cameras]
    results: list[list[Features]] = [[] for _ in cameras]
    jobs: SimpleQueue[int] = SimpleQueue()
    for job in sorted(range(len(cameras)), key=lambda job: -sizes[job]):
        jobs.put(job)

    def report() -> None:
        progress(sum(size for size, result in zip(sizes, results, strict=True) if result) / sum(sizes))

    def work(helper: _Helper) -> None:
        with suppress(Empty):
            while True:
                job = jobs.get_nowait()
                results[job] = list(helper.extract([cameras[job]]))

    count = _process_count(cameras)
    if count == 1:
        for job, camera in enumerate(cameras):
            results[job] = list(file_records(camera))
            report()
        return results
    with ThreadPoolExecutor(count) as pool, ExitStack() as stack:  # the helpers end first, and so the threads do
        running = {pool.submit(work, stack.enter_context(_Helper())) for _ in range(count)}
        while running:
            done, running = wait(running, 0.2, FIRST_EXCEPTION)
            for future in done:
                future.result()
            report()
    return results


def _size(camera: Camera) -> int:
    path = Path(camera.address.target)
    return 1 + sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file())


def _process_count(cameras: Sequence[Camera]) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    worth = sum(map(_size, cameras)) // WORTH_A_PROCESS_BYTES + len(cameras) // WORTH_A_PROCESS_FILES
    return max(1, min(cores, len(cameras), worth))


class _Helper:
    """A process that extracts. Unlike multiprocessing's, it is safe to start from any thread or script.

    It talks over pipes, so it waits when its reader does, and ends when its reader has gone.
    """

    def __enter__(self) -> Self:
        command = [sys.executable, "-P", "-m", __name__]
        paths = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | paths, process_group=0
        )
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def extract(self, cameras: Sequence[Camera]) -> Iterator[Features]:
        try:
            pickle.dump(cameras, self._process.stdin)
            self._process.stdin.flush()
            while (message := pickle.load(self._process.stdout)) is not None:
                if isinstance(message, Features):
                    yield message
                elif isinstance(message, logging.LogRecord):
                    logging.getLogger(message.name).handle(message)
                else:
                    raise message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            sources = ", ".join(str(camera.address) for camera in cameras)
            raise UserError(f"the process that was reading {sources} died") from None


class _Replies:
    def put_nowait(self, message: object) -> None:
        pickle.dump(message, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _serve() -> None:
    replies = _Replies()
    logging.getLogger().addHandler(QueueHandler(replies))  # type: ignore[arg-type]
    with suppress(EOFError, BrokenPipeError):
        while cameras := pickle.load(sys.stdin.buffer):
            try:
                for record in merge(map(file_records, cameras)):
                    replies.put_nowait(record)
                replies.put_nowait(None)
            except (UserError, OSError) as error:
                replies.put_nowait(error)
    os._exit(0)  # nobody is listening, so flushing the output would only fail again


if __name__ == "__main__":
    _serve()
