"""What rules cost, and how soon an alert arrives, beside a consumer that applies none and keeps nothing."""

import os
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC
from itertools import product
from pathlib import Path

from benchmarks.table import Row, main
from producers.kafka import connect, deliver, make_producer
from schemas.codec import EVENT, PRESENCE, STATUS
from schemas.records import SECOND_US, CameraStatus, Change, Event, Posture, Presence, Status, SubjectStatus
from schemas.settings import Settings
from streams.alerts.evaluator import RuleEvaluator
from streams.alerts.rules import read_rules
from streams.broker import in_memory_broker
from streams.summary import summarize

ZONES = 100
RULES = """
rules.fight = { actions = "punch, kick" }
rules.running = { actions = "run", min_duration_s = 2, cooldown_s = 60 }
rules.night = { actions = "*", zones = "store-*", hours = "22:00-06:00", timezone = "Europe/Paris" }
rules.brawl = { actions = "jump", count = 3, within_s = 20 }
rules.down = { actions = "fall", followed_by = "lie", within_s = 5 }
rules.still = { still_for_s = 7200 }
rules.blind = { offline_for_s = 3600 }
rules.floor = { on_floor_for_s = 120, repeat_s = 60 }
rules.fallen = { fallen_for_s = 30 }
rules.away = { away_from = "bed", for_s = 1200, hours = "22:00-06:00", timezone = "Europe/Paris" }
rules.sitting = { posture = "sitting", for_s = 7200 }
rules.crowd = { people_above = 3, for_s = 60 }
"""


def _cpu_us(work: Callable[[bytes], object], messages: list[bytes]) -> float:
    began = time.process_time()
    for message in messages:
        work(message)
    return (time.process_time() - began) / len(messages) * 1e6


def _change(zone: str, time_us: int, change: Change, subject: int, posture: Posture, people: int) -> Presence:
    state = subject, True, posture, False, ["sofa"], people, True, False
    return Presence(f"{zone} {time_us} {subject}", zone, time_us, change, *state)


def _summary_cost(days: int) -> Row:
    postures: tuple[Posture, ...] = ("standing", "sitting", "lying")
    times_us = range(SECOND_US, days * 86_400 * SECOND_US, 60 * SECOND_US)
    changes = (
        _change(f"{n}", at, "posture", 1, postures[k % 3], 1) for n in range(10) for k, at in enumerate(times_us)
    )
    messages = list(map(PRESENCE.encode, changes))
    ours = _cpu_us(lambda _: summarize(map(PRESENCE.decode, messages), [], 0, times_us.stop, UTC), [b""]) / 1e6
    floor = _cpu_us(lambda _: list(map(PRESENCE.decode, messages)), [b""]) / 1e6
    what = f"CPU for a summary of 10 zones and {days} days, {len(messages):,} changes"
    return what, f"{ours:.1f} s", f"decoding: {floor:.1f} s", f"{ours / floor:.1f}x"


def _status_cost(rules: Path, seconds: int) -> Row:
    cameras = [CameraStatus(f"camera-{n}", "person", 45.0 * n, 0, 0, 0, 0) for n in range(8)]
    scores = {f"action-{n}": 0.1 for n in range(10)}
    people = [SubjectStatus(n, True, "sitting", False, ["sofa"], ["camera-0"], 0, None, None, 0) for n in (1, 2)]
    first = Status("", 0, False, True, False, 0, None, scores, 0, "m", cameras, subjects=people)
    messages = [
        STATUS.encode(replace(first, zone=f"zone-{n}", time_us=t * SECOND_US, motion=t % 2))
        for t in range(1, seconds + 1)
        for n in range(ZONES)
    ]
    evaluator = RuleEvaluator(read_rules(rules))
    for zone, subject in product(range(ZONES), (1, 2)):
        evaluator.on_record(_change(f"zone-{zone}", SECOND_US, "arrived", subject, "sitting", subject))
    ours = _cpu_us(lambda message: evaluator.on_status(STATUS.decode(message)), messages)
    floor = _cpu_us(STATUS.decode, messages)
    return (
        "CPU for a status of 8 cameras and 2 people, 12 rules",
        f"{ours:.0f} µs",
        f"decoding: {floor:.0f} µs",
        f"{ours / floor:.1f}x",
    )


def _delay(rules: Path, count: int) -> Row:
    with in_memory_broker() as address:
        settings = Settings(broker=address)
        connect(settings)
        producer = make_producer(settings, {"linger.ms": 0})
        commands = [
            ["alerts", str(rules), "--state", str(rules.with_suffix(".db"))],
            ["events", "--from-start", "--json"],
        ]
        environment = os.environ | settings.environment() | {"PYTHONUNBUFFERED": "1"}
        arrivals: list[queue.Queue[float]] = [queue.Queue() for _ in commands]
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", "actionstream", *command],
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            for command in commands
        ]
        try:
            for process, times in zip(processes, arrivals, strict=True):
                threading.Thread(target=_time_lines, args=(process, times), daemon=True).start()
            delays = []
            for n in range(count + 1):
                event = Event(str(n), "started", "hall", "punch", n, None, n, n, 0.9, ["north"], "m")
                sent = time.monotonic()
                deliver(producer, [{"topic": settings.topics.events, "key": "hall", "value": EVENT.encode(event)}])
                delays.append([times.get(timeout=60) - sent for times in arrivals])
                time.sleep(0.013 * (n % 7))  # to fall on every part of the consumers' polling cycles
        finally:
            for process in processes:
                process.terminate()
                process.wait()
    ours, floor = (statistics.median(column) * 1000 for column in zip(*delays[1:], strict=True))
    return (
        "Event to alert, parked on disk, median",
        f"{ours:.0f} ms",
        f"`events`: {floor:.0f} ms",
        f"{ours / floor:.1f}x",
    )


def _time_lines(process: subprocess.Popen[bytes], times: queue.Queue[float]) -> None:
    for _ in process.stdout or ():
        times.put(time.monotonic())


def run(quick: bool = False) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder) / "rules.toml"
        rules.write_text(RULES)
        return [
            _status_cost(rules, 20 if quick else 200),
            _delay(rules, 10 if quick else 100),
            _summary_cost(1 if quick else 30),
        ]


if __name__ == "__main__":
    main(run)
