"""How fast the page opens with 100 live zones and 100,000 past events, and what serving it costs."""

import os
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from playwright.sync_api import Browser

from actionstream.web.alerts import Alerts
from actionstream.web.follower import now_us
from actionstream.web.history import add_presence
from actionstream.web.layout import STORE_FILE
from actionstream.web.store import Bounds, EventStore
from benchmarks._browser import chromium
from benchmarks.table import Row, main
from producers.kafka import connect, make_producer
from producers.simulator import ACTIONS, perform, ring, simulate
from schemas.codec import FEATURES, STATUS
from schemas.records import (
    SECOND_US,
    WINDOW_US,
    CameraStatus,
    Event,
    Features,
    Posture,
    Presence,
    Status,
    SubjectStatus,
)
from schemas.settings import Settings
from streams.alerts.alert import AlertChange
from streams.broker import in_memory_broker

ZONES = [f"zone-{number:03}" for number in range(100)]
CAMERAS = ring(3)
EVENTS = 100_000
ALERTS = 5
CHANGE_EVERY_S = 60  # of posture, for a week, in the zone that Day opens with
TOKEN = secrets.token_hex(16)
SIGNED = {"Authorization": f"Bearer {TOKEN}"}

# What must be on the screen before a view counts as open.
LIT = "[...document.querySelectorAll('canvas')].some((c) => c.width && c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean))"  # noqa: E501
OPEN = {
    "Overview": f"count('.tile .person') === {len(ZONES)} && count('.alerts li') === {ALERTS}",
    "Live": f"count('.zone-list a') === {len(ZONES)} && count('.zone tbody tr') && count('.scores div') && {LIT}",
    "Day": "count('.chart path') > 2 && count('.week button') === 7",
    "Review": f"count('.events tbody tr') === 50 && document.body.innerText.includes('{EVENTS:,} events')",
    "Teach": "count('.models li') && count('option') > 200",
}
STOPWATCH = """
const count = (selector) => document.querySelectorAll(selector).length;
window.opened = new Promise(function look(resolve, reject) {
    if (performance.now() > 60000) return reject(new Error("the view did not open"));
    requestAnimationFrame(() => (%s) ? resolve(performance.now()) : look(resolve, reject));
});
"""


def fill_store(path: Path) -> None:
    rng, store, last_us = random.Random(0), EventStore(path, Bounds(EVENTS, 90, 1000)), now_us()
    names = [camera.name for camera in CAMERAS]

    def event(number: int) -> Event:
        start_us = last_us - (EVENTS - number) * 20 * SECOND_US
        times_us = (start_us + seconds * SECOND_US for seconds in (0, 3, 1, 4))
        what = rng.choice(ZONES), rng.choice(ACTIONS)
        return Event(rng.randbytes(12).hex(), "ended", *what, *times_us, rng.random(), names, "0123456789abcdef")

    def change(number: int) -> Presence:
        time_us, posture = last_us - number * CHANGE_EVERY_S * SECOND_US, rng.choice(get_args(Posture))
        return Presence(str(number), ZONES[0], time_us, "posture", 1, True, posture, False, ["bed"], 1, True, False)

    def alert(zone: str) -> AlertChange:
        times = dict.fromkeys(("time", "raised", "changed"), datetime.now(UTC))
        what = {"rule": "fall", "kind": "action", "severity": "critical", "message": f"{zone}: fall"}
        return AlertChange(id=zone, alert_id=zone, zone=zone, **what, **times)

    store.add_events(map(event, range(EVENTS)), last_us)
    add_presence(store, map(change, range(7 * 86_400 // CHANGE_EVERY_S)))
    Alerts(store).add(map(alert, ZONES[:ALERTS]))
    store.close()


@contextmanager
def _busy_zones(settings: Settings) -> Iterator[None]:
    """Sends what cameras and a worker would, with somebody in view of every camera."""
    windows: dict[int, list[Features]] = {}
    for record in simulate(perform([("jumping_jacks", 6)], seed=1).cut(2, 6), CAMERAS):
        if record.frame_count:
            windows.setdefault(record.start_us, []).append(record)
    cameras = [CameraStatus(camera.name, "person", camera.azimuth_deg, 0, 0, 0, 0) for camera in CAMERAS]
    status = Status("", 0, False, True, False, 1, None, dict.fromkeys(ACTIONS, 0.05), 0, "0123456789abcdef", cameras)
    status.subjects = [
        SubjectStatus(1, True, "standing", False, [], [], 1, None, None, 0, {c.name: 0 for c in cameras})
    ]
    producer, stop, loop = make_producer(settings), threading.Event(), list(windows.values())

    def send() -> None:
        while not stop.wait((WINDOW_US - now_us() % WINDOW_US) / SECOND_US):
            tick = now_us() // WINDOW_US
            times = {"start_us": (tick - 1) * WINDOW_US, "end_us": tick * WINDOW_US, "sent_us": tick * WINDOW_US}
            for zone in ZONES:
                for record in loop[tick % len(loop)]:
                    value = FEATURES.encode(replace(record, zone=zone, **times))
                    producer.produce(settings.topics.features, value, zone)
                value = STATUS.encode(replace(status, zone=zone, time_us=tick * WINDOW_US))
                producer.produce(settings.topics.status, value, zone)
            producer.poll(0)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()
        producer.flush(10)


def _open_ms(browser: Browser, url: str, ready: str) -> tuple[float, float]:
    """From the start of navigation, with an empty cache: the time, and the CPU time of all the browser's processes."""
    session = browser.new_browser_cdp_session()

    def cpu_s() -> dict[int, float]:
        return {each["id"]: each["cpuTime"] for each in session.send("SystemInfo.getProcessInfo")["processInfo"]}

    with browser.new_context(
        viewport={"width": 1440, "height": 900}, locale="en-US", extra_http_headers=SIGNED
    ) as context:
        page = context.new_page()
        page.add_init_script(STOPWATCH % ready)
        time.sleep(0.5)  # for the new window to settle
        before_s = cpu_s()
        page.goto(url, wait_until="commit")
        opened_ms = page.evaluate("window.opened")
        return opened_ms, 1000 * sum(seconds - before_s.get(pid, 0) for pid, seconds in cpu_s().items())


def _usage(pid: int) -> tuple[float, float]:
    """CPU seconds and megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _measure(url: str, pid: int, quick: bool) -> list[Row]:
    rows, runs, seconds = [], 1 if quick else 5, 3 if quick else 10
    with chromium() as browser:
        _open_ms(browser, url, OPEN["Overview"])  # until the server has started and heard from every zone

        def medians(address: str, ready: str) -> list[float]:
            results = [_open_ms(browser, url + address, ready) for _ in range(runs)]
            return [statistics.median(column) for column in zip(*results, strict=True)]

        floors = medians("static/icon.svg", "count('svg')")
        for view, ready in OPEN.items():
            for what, ours, floor in zip(
                ("", ", browser CPU"), medians(f"#{view.lower()}", ready), floors, strict=True
            ):
                rows.append(
                    (f"Open {view}{what}", f"{ours:.0f} ms", f"one file: {floor:.0f} ms", f"{ours / floor:.1f}x")
                )
    began_s = time.monotonic()
    with urllib.request.urlopen(f"{url}api/events.csv?token={TOKEN}") as response:
        lines = response.read().count(b"\n")
    rows.append((f"Export {lines - 1:,} events", f"{time.monotonic() - began_s:.1f} s", "", ""))
    if sys.platform == "linux":
        before_s, _ = _usage(pid)
        time.sleep(seconds)
        after_s, megabytes = _usage(pid)
        cost = f"{(after_s - before_s) / seconds:.0%} of a core, {megabytes:.0f} MB"
        rows.append((f"Follow {len(ZONES) * len(CAMERAS)} busy cameras", cost, "", ""))
    return rows


def run(quick: bool = False) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder, in_memory_broker() as address:
        connect(settings := Settings.model_construct(broker=address))
        fill_store(Path(folder, STORE_FILE))
        command = [sys.executable, "-m", "actionstream", "web", "--port", "0", "--data", folder]
        others = {name: value for name, value in os.environ.items() if not name.startswith("ACTIONSTREAM_")}
        others["ACTIONSTREAM_WEB_TOKEN"] = TOKEN
        with subprocess.Popen(command, env=others | settings.environment(), stdout=subprocess.PIPE, text=True) as page:
            try:
                url = page.stdout.readline().strip().partition("?")[0]
                with _busy_zones(settings):
                    return _measure(url, page.pid, quick)
            finally:
                page.terminate()


if __name__ == "__main__":
    main(run)
