"""How a command finds the site that `actionstream run` is running: by a lock and a report in its data folder."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from schemas.errors import UserError

RUNNING_LOCK, REPORT_FILE = "run.lock", "running.json"
RETRY_S = 0.05


def read_report(folder: Path) -> dict[str, Any] | None:
    """None unless a site runs there, and this user may look."""
    with suppress(OSError):
        return json.loads((folder / REPORT_FILE).read_bytes()) if is_locked(folder / RUNNING_LOCK) else None
    return None


def is_locked(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return not _try_lock(file.fileno(), shared=True)
    return False


@contextmanager
def locked(path: Path, timeout_s: float, refusal: str) -> Iterator[None]:
    """The system releases the lock when this process ends, however that happens."""
    with ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY | os.O_CREAT, 0o644))
        deadline = time.monotonic() + timeout_s
        while not _try_lock(descriptor, shared=False):
            if time.monotonic() > deadline:
                raise UserError(refusal)
            time.sleep(RETRY_S)
        yield


def _try_lock(descriptor: int, shared: bool) -> bool:
    if sys.platform != "win32":
        import fcntl  # noqa: TID251

        with suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        return False
    raise UserError("a site does not run on Windows: use WSL 2 or the container image")
