"""The main program of each of the service's processes, and its link to the supervisor.

The process imports its part, and waits for its job. Then it reports its state whenever that changes.
"""

import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from schemas.errors import UserError, error_text

REPORT_S, STARTING_REPORT_S = 1.0, 0.1  # between looks at the state
ALIVE_S = 10.0  # between reports of a state that has not changed

State = dict[str, Any]
"""`problem` says what is wrong with a part that runs, `stuck` asks for a restart, and `error` is why it ends."""


class Link:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._sending = connection, threading.Lock()
        self._has_worked, self._reported, self._reported_s = False, State(), 0.0
        self.state: Callable[[], State] = lambda: {"problem": "it is starting"}
        self.on_message: Callable[[Any], None] = lambda message: None
        self.on_orphaned: Callable[[], None] = lambda: None

    def report(self, **more: object) -> None:
        with self._sending, suppress(OSError):
            self._connection.send(state := self.state() | more)
            self._reported, self._reported_s = state, time.monotonic()
            self._has_worked |= state["problem"] is None

    def report_if_changed(self) -> None:
        if self.state() != self._reported or time.monotonic() - self._reported_s > ALIVE_S:
            self.report()

    def listen(self) -> None:
        """Ends the process as soon as the supervisor has gone, so that nothing is left to hold a port or a file."""
        with suppress(EOFError, OSError):
            while True:
                if self._connection.poll(REPORT_S if self._has_worked else STARTING_REPORT_S):
                    self.on_message(self._connection.recv())
                self.report_if_changed()
        self.on_orphaned()
        os._exit(1)


def _is_news(record: logging.LogRecord) -> bool:
    """A broker in memory is new at every start, and its topics have been put back."""
    return "was replaced or cut short" not in str(record.msg)


def _main(name: str, descriptor: int) -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    gc.disable()  # what is imported stays, so looking through it for garbage only slows the start
    connection, part = Connection(descriptor), import_module(f"actionstream.service.parts.{name}")
    gc.freeze()
    gc.enable()
    link = Link(connection)
    try:
        job, broker_is_new = connection.recv()
    except EOFError, OSError:
        return
    for logger in ("streams.topics.reader", "streams.worker.owned") if broker_is_new else ():
        logging.getLogger(logger).addFilter(_is_news)
    threading.Thread(target=link.listen, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            part.main(link, job)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except (UserError, OSError) as error:
        link.report(error=error_text(error))
        sys.exit(1)


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
