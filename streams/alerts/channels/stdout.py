"""JSON lines on standard output."""

import sys
from typing import Literal

from streams.alerts.alert import Alert
from streams.alerts.channels import BaseChannel, Undelivered


class Channel(BaseChannel):
    stdout: Literal[True]

    def send(self, alert: Alert) -> None:
        try:
            sys.stdout.write(alert.model_dump_json() + "\n")
            sys.stdout.flush()
        except OSError as error:
            raise Undelivered(f"standard output: {error.strerror}") from None
