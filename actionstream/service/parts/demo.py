"""The demo's simulated cameras, which take the place of real ones. It prints each event beside the truth."""

import itertools
import random
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from confluent_kafka import Message

from actionstream.service.jobs import DemoJob
from actionstream.service.link import Link
from models.metrics import detections_of, tally
from producers.packer import Packer
from producers.publisher import Publisher
from producers.simulator import ACTIONS, Performance, Step, labels_of, perform, ring, together
from producers.simulator.groups import group_sightings
from producers.sources.connection import now_us
from schemas.codec import STATUS
from schemas.errors import UserError
from schemas.labels import OTHER, Label
from schemas.records import SECOND_US, Event
from schemas.settings import load_settings
from streams.reading import unique_events
from streams.topics.decoding import decoded
from streams.topics.follower import Follower

ZONE = "demo"
CAMERAS = ring(8, size=(256, 192))
FIRST_SCRIPT = ["wave_two", "punch", "jog", OTHER, "kick", "walk", "wave_one", "bend", "clap", "jump", "bowl"]
VISITORS = (1, 3, 2)  # how many come at once, in turn
ACTIONS_A_VISIT = 9
LEAVING_S = 3.0  # the room is empty for so long after each visit
WORKER_TIMEOUT_S = 60.0


def main(link: Link, job: DemoJob) -> None:
    settings = load_settings()
    with ExitStack() as stack:
        events = stack.enter_context(Follower(settings, settings.topics.events))
        statuses = stack.enter_context(Follower(settings, settings.topics.status))
        link.state = lambda: {"problem": None}

        cameras, pool = _SimulatedCameras(Publisher(settings)), stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(cameras.stop.set)
        tasks = [
            pool.submit(cameras.film, itertools.islice(_visits(job.people), job.visits)),
            pool.submit(cameras.send),
        ]
        seen: list[Event] = []
        stack.callback(lambda: _tell(cameras.summary(seen)))

        def messages() -> Iterator[Message]:
            heard_s, reached_us = time.monotonic(), 0
            while not tasks[0].done() or reached_us < cameras.end_us - SECOND_US:
                yield from events.poll()
                for status in decoded(STATUS, statuses.poll(0)):
                    heard_s, reached_us = time.monotonic(), cameras.end_us if status.silent else status.time_us
                    cameras.worker_ready.set()
                for task in filter(lambda task: task.done(), tasks):
                    task.result()
                if time.monotonic() - heard_s > WORKER_TIMEOUT_S:
                    raise UserError(f"the worker has said nothing for {WORKER_TIMEOUT_S:.0f} s")
            yield from events.follow(idle_exit_s=0.5)

        # An action that was under way when the demo last stopped ends now.
        for event in filter(cameras.has_filmed, unique_events(messages())):
            if not seen:
                print(f"{'time':>7}  {'event':<42}{'a figure really did':<34}subject")
            seen.append(event)
            print(cameras.line(event), flush=True)


def _visits(people: int | None) -> Iterator[list[Performance]]:
    seeds = itertools.count()
    for count in itertools.repeat(people) if people else itertools.cycle(VISITORS):
        yield together([_performance(next(seeds), alone=count == 1) for _ in range(count)], radius_m=1.2)


def _performance(seed: int, alone: bool) -> Performance:
    names = random.Random(seed).sample([*ACTIONS, OTHER, OTHER], ACTIONS_A_VISIT) if seed else FIRST_SCRIPT
    script: list[Step] = [name if name in ("walk", "run") else (name, 2.8) for name in names]
    return perform([*script, ("empty", LEAVING_S)], seed, pause_s=(1.0, 1.4), radius_m=1.5 if alone else 0.7)


class _SimulatedCameras:
    """Films simulated performances in real time, and compares events with what was performed."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._packers = [Packer(ZONE, camera.name, camera.azimuth_deg) for camera in CAMERAS]
        self._labels: list[Label] = []
        self._tracks = 0
        self._origin_us = self.end_us = now_us()
        self.stop, self.worker_ready = threading.Event(), threading.Event()

    def film(self, visits: Iterable[list[Performance]]) -> None:
        while not self.worker_ready.is_set():
            self._play([perform([("empty", 1)])])
            if self.stop.is_set():
                return
        _tell(f"{len(CAMERAS)} cameras are watching simulated figures.")
        self._origin_us = self.end_us
        for shows in itertools.takewhile(lambda _: not self.stop.is_set(), visits):
            at_s = self._seconds(self.end_us)
            self._labels += [
                replace(each, start_s=each.start_s + at_s, end_s=each.end_s + at_s, subject=None)
                for each in labels_of(shows)
            ]
            self._play(shows)

    def send(self) -> None:
        while not self.stop.is_set():
            self._publisher.poll()

    def _play(self, shows: list[Performance]) -> None:
        first_track, self._tracks = self._tracks + 1, self._tracks + len(shows)
        for frames in zip(*(group_sightings(shows, each, first_track=first_track) for each in CAMERAS), strict=True):
            time_us = self.end_us + round(frames[0][0] * SECOND_US)
            if self.stop.wait((time_us - now_us()) / SECOND_US):
                return
            for packer, (_, sighting) in zip(self._packers, frames, strict=True):
                for record in packer.add(time_us, sighting):
                    self._publisher.put(record, live=True)
        self.end_us += round(shows[0].duration_s * SECOND_US)

    def has_filmed(self, event: Event) -> bool:
        return event.zone == ZONE and event.detected_us >= self._origin_us

    def _seconds(self, time_us: int) -> float:
        return (time_us - self._origin_us) / SECOND_US

    def line(self, event: Event) -> str:
        start_s, end_s = self._seconds(event.start_us), self._seconds(event.end_us or event.detected_us)
        during = [label for label in self._labels if label.start_s < end_s and label.end_s > start_s]
        really = "nothing"
        if during:  # of several people's actions, it shows the one that the event names
            truth = max(during, key=lambda e: (e.action == event.action, min(e.end_s, end_s) - max(e.start_s, start_s)))
            really = f"{'a movement that is no action' if truth.action == OTHER else truth.action:<14}"
            really += f" {truth.start_s:.1f} to {truth.end_s:.1f} s"
        told = f"{start_s:.1f} to {end_s:.1f} s" if event.end_us else f"confidence {event.confidence:.2f}"
        return (
            f"{self._seconds(now_us()):5.1f} s  {event.phase:<8}{event.action:<14}{told:<20}{really:<34}{event.subject}"
        )

    def summary(self, events: list[Event]) -> str:
        now_s, detections = self._seconds(now_us()), detections_of(events, self._origin_us)
        count = tally([label for label in self._labels if label.end_s < now_s - LEAVING_S], detections).counts
        false = tally(self._labels, detections).counts["false_alarms"]
        return f"Recognised {count['true_match']} of {count['actions']} actions. False events: {false}."


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
