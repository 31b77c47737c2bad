"""One of the service's processes, as the supervisor sees it: started, watched, and started again."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from producers.child_process import import_path

log = logging.getLogger(__name__)

STEADY_S = 30.0  # a process that has lived this long is started again at once
RETRY_PAUSES_S = (0, 0, 1, 2, 5, 10)  # for one that has not
HUNG_S = 30.0  # without a report that it is not stuck
STARTING_S = 300.0  # the same until it first works: on a small, busy machine the imports alone can take long
_DEFAULTS = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}  # glibc would keep spare memory for each thread
TERMINAL_SIGNALS = {signal.SIGINT, getattr(signal, "SIGHUP", signal.SIGINT)}


class Process:
    def __init__(
        self, name: str, job: Callable[[], object | None], part: str | None = None, stdout: int | None = None
    ) -> None:
        """`part` names its module in parts/. `job` gives what that needs, or None while it must wait."""
        self.name, self._part, self._job, self._stdout = name, part or name, job, stdout
        self.popen: subprocess.Popen[bytes] | None = None
        self.connection: Connection | None = None
        self.state: dict[str, Any] = {}
        """The latest of each thing that it, or its predecessor, has reported."""
        self.restarts = 0
        self.has_worked = False
        """Whether it has ever reported that nothing is wrong."""
        self.last_end: str | None = None
        self._has_job, self._has_started, self._failures = False, False, 0
        self._started_s = self._heard_s = self._start_at_s = 0.0

    @property
    def problem(self) -> str | None:
        if not self.popen:
            return f"it is not running: {self.last_end}" if self.last_end else "it is not running"
        return self.state.get("problem", "it is starting")

    def keep_running(self, environment: Mapping[str, str], broker_is_new: bool) -> None:
        now_s = time.monotonic()
        if not self.popen and now_s >= self._start_at_s:
            self._start(environment)
        if not self.popen:
            return
        if not self._has_job:
            self._heard_s = now_s
            if (job := self._job()) is not None:
                self._has_job = True
                self._send((job, broker_is_new))
        elif now_s - self._heard_s > (HUNG_S if self._has_started else STARTING_S):
            self.state["error"] = self.state.get("stuck") or "it has stopped responding"
            self.popen.kill()

    def tell(self, message: object) -> None:
        if self._has_job:
            self._send(message)

    def check(self) -> int | None:
        """Takes its reports. Gives its exit status, once, if it has ended."""
        if not self.popen:
            return None
        status = self.popen.poll()
        try:
            while self.connection and self.connection.poll():
                self.state |= self.connection.recv()
                self._heard_s = self._heard_s if self.state.get("stuck") else time.monotonic()
                self._has_started |= self.problem is None and "error" not in self.state
                self.has_worked |= self._has_started
        except EOFError, OSError:
            self._close_connection()
        if status is not None:
            how = f"it was killed by signal {-status}" if status < 0 else f"it exited with status {status}"
            self.last_end = self.state.get("error") or how
            self._forget()
        return status

    def plan_restart(self) -> None:
        self._failures = 0 if time.monotonic() - self._started_s > STEADY_S else self._failures + 1
        pause_s = RETRY_PAUSES_S[min(self._failures, len(RETRY_PAUSES_S) - 1)]
        self.restarts, self._start_at_s = self.restarts + 1, time.monotonic() + pause_s
        log.warning("%s stopped: %s. It starts again%s", self.name, self.last_end, f" in {pause_s} s" * bool(pause_s))

    def terminate(self) -> None:
        if self.popen:
            self.popen.terminate()

    def kill(self) -> None:
        if self.popen:
            self.popen.kill()
            self.popen.wait()
            self._forget()

    def _start(self, environment: Mapping[str, str]) -> None:
        if sys.platform == "win32":  # where the data folder's lock has refused already
            raise NotImplementedError
        self.connection, theirs = Pipe()
        self._started_s, self.state = time.monotonic(), self.state | {"problem": "it is starting", "stuck": None}
        self.state.pop("error", None)
        # It inherits this mask, so Ctrl-C reaches the supervisor alone, which stops the processes in order.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, TERMINAL_SIGNALS)
        try:
            self.popen = subprocess.Popen(
                [sys.executable, "-P", "-m", "actionstream.service.link", self._part, str(theirs.fileno())],
                env={**_DEFAULTS, **os.environ, **environment, "PYTHONPATH": import_path()},
                stdin=subprocess.DEVNULL,
                stdout=self._stdout,
                pass_fds=[theirs.fileno()],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def _send(self, message: object) -> None:
        with suppress(OSError):  # it has died, which `check` finds
            if self.connection:
                self.connection.send(message)

    def _close_connection(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None

    def _forget(self) -> None:
        self._close_connection()
        self.popen, self._has_job, self._has_started = None, False, False
