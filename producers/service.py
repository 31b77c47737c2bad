"""The `camera` command: cameras to the broker, until the files end or a signal comes."""

import signal
import time
from collections.abc import Callable, Sequence

from producers.camera_group import CameraGroup
from producers.finder_choice import fetch_weights_for
from producers.publisher import Publisher
from schemas.errors import UserError
from schemas.settings import Settings
from schemas.site import Camera

LAST_DELIVERY_S = 4.0


def run_cameras(
    cameras: Sequence[Camera], settings: Settings, start_us: int | None, say: Callable[[str], None]
) -> None:
    """Raises UserError if a record was lost, or a file could not be played."""
    fetch_weights_for(cameras)
    group = CameraGroup(cameras, start_us)
    publisher = Publisher(settings)
    sending = f"sending {', '.join(map(str, cameras))} to {settings.broker}"
    publish_until_signal(group, publisher, lambda: say(sending), ends_with_files=True)
    problems = list(group.failures)
    if lost := publisher.pending + publisher.dropped.total():
        cause = ", since this machine is overloaded" if publisher.overloaded and not publisher.broker_away else ""
        problems.append(f"{lost} records never reached the broker{cause}")
    if problems:
        raise UserError("; ".join(problems))
    say(f"delivered {publisher.delivered} records")


def publish_until_signal(
    group: CameraGroup, publisher: Publisher, on_start: Callable[[], None], ends_with_files: bool
) -> None:
    """Starts the cameras. After SIGINT or SIGTERM, it delivers what it can within a few seconds."""
    signals: list[float] = []

    def stop(*_: object) -> None:
        """It raises nothing: an exception could land inside a delivery report, and lose track of its record."""
        signals.append(time.monotonic())
        if len(signals) == 1:
            group.stop()  # at once, since busy cameras can hold up the loop below for seconds

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with group.started(publisher.put):
        on_start()
        while group.running or publisher.pending or not (ends_with_files or signals):
            if signals:
                publisher.release_files()
                if time.monotonic() - signals[0] > LAST_DELIVERY_S:
                    break
            publisher.poll()
