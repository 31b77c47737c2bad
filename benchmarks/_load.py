"""Many zones of simulated cameras, all playing one scene from different points."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from producers.kafka import make_producer
from producers.simulator import perform, ring, simulate
from schemas.codec import FEATURES
from schemas.labels import Label
from schemas.records import SECOND_US, WINDOW_US, Features
from schemas.settings import Settings

CAMERAS = 8
FPS = 15
SCRIPT = ["wave_two", "jumping_jacks", "idle", "kick", "wave_one", "clap", "bend"]


class Scene:
    """Every camera sees the person throughout, and the scene goes round and round."""

    def __init__(self) -> None:
        show = perform(SCRIPT, seed=5)
        windows = defaultdict(list)
        for record in simulate(show, ring(CAMERAS, fps=FPS), origin_us=0):
            if record.state == "person":
                windows[record.start_us].append(record)
        self.windows = [windows[at * WINDOW_US] for at in range(int(show.duration_s) * SECOND_US // WINDOW_US)]
        self.duration_s = int(show.duration_s)
        self._labels = show.labels

    def records(self, zone: str, origin_us: int, window: int, shift: int = 0, blind: int = 0) -> Iterator[Features]:
        """What a zone's cameras send when a window closes. The first `blind` of them see nobody."""
        end_us = origin_us + (window + 1) * WINDOW_US
        times = {"end_us": end_us, "sent_us": end_us, "appended_us": end_us, "sequence": window}
        for number, seen in enumerate(self.windows[(window + shift) % len(self.windows)]):
            if number >= blind:
                since = {"person_since_us": origin_us, "tracks": [replace(seen.track(), id=1, since_us=origin_us)]}
                yield replace(seen, zone=zone, start_us=end_us - WINDOW_US, **since, **times)
            elif end_us % SECOND_US == 0:
                # Numbered without gaps, as a camera does. After a gap, the worker asks the broker what was lost.
                own = times | {"sequence": window * WINDOW_US // SECOND_US, "start_us": end_us - SECOND_US}
                yield Features(zone, seen.camera, seen.run_id, state="empty", **own)

    def labels(self, rounds: int) -> list[Label]:
        return [
            replace(label, start_s=label.start_s + at, end_s=min(label.end_s, self.duration_s) + at)
            for at in range(0, rounds * self.duration_s, self.duration_s)
            for label in self._labels
        ]


@contextmanager
def live_load(settings: Settings, scene: Scene, zones: int, blind: int = 0, batch: int = CAMERAS) -> Iterator[None]:
    """A camera learns that a window is over from its next frame, so each zone sends up to a frame later.

    A Kafka batch holds at most `batch` records, as if that many cameras shared each process.
    """
    config = {"linger.ms": 2, "compression.type": "lz4", "batch.num.messages": batch, "enable.idempotence": False}
    producer, stop, chance = make_producer(settings, config), threading.Event(), random.Random(0)
    plan = sorted((chance.random() / FPS, f"zone-{n}", chance.randrange(len(scene.windows))) for n in range(zones))

    def send() -> None:
        origin_us = (int(time.time()) + 1) * SECOND_US
        for window in count():
            for delay_s, zone, shift in plan:
                if stop.wait(max(0, (origin_us + (window + 1) * WINDOW_US) / SECOND_US + delay_s - time.time())):
                    return
                now_us = time.time_ns() // 1000
                for record in scene.records(zone, origin_us, window, shift, blind):
                    record.sent_us, record.appended_us = now_us, 0
                    producer.produce(settings.topics.features, FEATURES.encode(record), zone)
            producer.poll(0)

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        producer.flush(30)
