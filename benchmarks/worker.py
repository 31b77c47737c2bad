"""The worker on Apache Kafka: cost and memory against applications that do nothing, delay, and failover."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from benchmarks._load import CAMERAS, FPS, Scene, live_load
from benchmarks.table import Row, main
from producers.kafka import client_config, connect, make_producer
from schemas.codec import FEATURES, STATUS
from schemas.errors import UserError
from schemas.records import SECOND_US, WINDOW_US
from schemas.settings import Settings
from streams.broker import ApacheBroker
from streams.reading import unique_events
from streams.topics.decoding import decoded
from streams.topics.follower import Follower
from tests.brokers import ROOT, WorkerProcess, wait_until

FULL_ZONES = 48  # what a slow machine of two cores carries, beside the broker and the cameras
USUAL_ZONES = 16
PEER_PYTHON = "STREAM_PEER_PYTHON"  # of an environment with quixstreams
PEER_FRAMES = 60_000
OWN_WAIT_MS = 1000 * (WINDOW_US / SECOND_US + 1 / FPS)  # a window, and the frame that closes it
WARM_UP_S = 5
LONGEST_FAILOVER_S = 60


class Bench:
    def __init__(self, broker: str, folder: Path, seconds: int) -> None:
        self.broker, self.folder, self.seconds = broker, folder, seconds
        self.scene, self._runs = Scene(), 0

    @contextmanager
    def workers(self, count: int) -> Iterator[tuple[Settings, list[WorkerProcess]]]:
        """With the default settings, on topics of their own."""
        self._runs += 1
        chosen = {"broker": self.broker, "prefix": f"run-{self._runs}"}
        settings = Settings(**chosen)
        partitions = connect(settings).partitions
        with ExitStack() as stack:
            workers = [WorkerProcess(self.folder / "workers.log", **chosen) for _ in range(count)]
            for worker in workers:
                stack.callback(worker.kill)
            wait_until(lambda: all(worker.healthy() for worker in workers))
            wait_until(lambda: all(worker.partitions() == partitions // count for worker in workers))
            yield settings, workers

    @cached_property
    def frames_topic(self) -> str:
        """A message for each frame, as large as its share of a record."""
        settings, record, topic = Settings(broker=self.broker), self.scene.windows[0][0], f"frames-{self._runs}"
        admin, producer = AdminClient(client_config(settings)), make_producer(settings)
        admin.create_topics([NewTopic(topic, settings.partitions, 1)])[topic].result()
        track = record.track()
        value = FEATURES.encode(record)[: len(track.frames + track.features) // track.frame_count]
        for frame in range(PEER_FRAMES):
            producer.produce(topic, value, f"zone-{frame % FULL_ZONES}")
        producer.flush()
        return topic

    def peer(self, *command: str) -> float:
        """Frames per CPU-second. It reads a backlog, which is its best case."""
        self._runs += 1
        given = {"FRAMES_TOPIC": self.frames_topic, "FRAMES": str(PEER_FRAMES), "GROUP": f"peer-{self._runs}"}
        given |= {"PYTHONPATH": str(ROOT), "ACTIONSTREAM_BROKER": self.broker}
        done = subprocess.run(command, env=os.environ | given, cwd=self.folder, capture_output=True, check=True)
        return float(done.stdout.split()[-1])

    def empty_agent(self) -> float:
        return self.peer(
            sys.executable, "-m", "faust", "-A", "benchmarks._empty_agent", "-q", "worker", "--without-web"
        )

    def cost(self, zones: int, count: int, batch: int) -> tuple[float, float, float, float]:
        """Frames per CPU-second, the share of a core, the largest worker's megabytes, and the share of load carried."""
        with self.workers(count) as (settings, workers), live_load(settings, self.scene, zones, batch=batch):

            def totals() -> np.ndarray:
                names = ("actionstream_frames_total", "process_cpu_seconds_total")
                return np.array([*(sum(worker.metric(name) for worker in workers) for name in names), time.monotonic()])

            time.sleep(WARM_UP_S)
            before = totals()
            time.sleep(self.seconds)
            frames, cpu_s, wall_s = totals() - before
            memory = max(worker.metric("process_resident_memory_bytes") for worker in workers)
        return frames / cpu_s, cpu_s / wall_s, memory / 1e6, frames / (zones * CAMERAS * FPS * wall_s)

    def delays_ms(self, zones: int) -> np.ndarray:
        """From the first frame of the deciding window to a consumer."""
        with self.workers(1) as (settings, _), live_load(settings, self.scene, zones, blind=2):
            time.sleep(WARM_UP_S)
            delays, until = [], time.monotonic() + 2 * self.seconds
            with Follower(settings, settings.topics.events) as reader:
                for event in unique_events(reader.follow(self.seconds)):
                    delays.append(time.time() * 1000 - (event.decided_us - WINDOW_US) / 1000)
                    if time.monotonic() > until:
                        break
        return np.array(delays)

    def failover_s(self, zones: int) -> float:
        """From kill -9 until the survivor has caught up with every zone."""
        with self.workers(2) as (settings, workers), live_load(settings, self.scene, zones, blind=2):
            time.sleep(WARM_UP_S + 1.5 * settings.checkpoint_s)
            with Follower(settings, settings.topics.status) as reader:
                workers[0].kill()
                killed, served = time.time(), set()
                for status in decoded(STATUS, reader.follow(60)):
                    if status.time_us / SECOND_US > max(killed, time.time() - 1):
                        served.add(status.zone)
                    if len(served) == zones:
                        return time.time() - killed
                    if time.time() - killed > LONGEST_FAILOVER_S:
                        break
        raise UserError("no worker took over and caught up")


def cost_rows(bench: Bench, zones: int, count: int, batch: int, with_quix: bool) -> Iterator[Row]:
    """The peers run just before each case, since a shared machine's speed drifts."""
    peers = {"empty Faust agent": bench.empty_agent()}
    if with_quix and (python := os.environ.get(PEER_PYTHON)):
        peers["empty Quix Streams application"] = bench.peer(python, "-m", "benchmarks._empty_quix")
    rate, share, megabytes, carried = bench.cost(zones, count, batch)
    how = f"{count} worker{'s' * (count > 1)}{', a Kafka batch a record' * (batch == 1)}"
    what = f"{zones} x {CAMERAS} cameras, {how}: frames per CPU-second"
    ours = f"{rate:,.0f} ({share:.0%} of a core, {megabytes:.0f} MB)"
    if carried < 0.95:
        ours += f"; the machine carried only {carried:.0%} of this load"
    for name, theirs in peers.items():
        yield what, ours, f"{theirs:,.0f} ({name})", f"{rate / theirs:.2f}x"
    if with_quix and not python:
        yield what, ours, f"Quix Streams not measured: set {PEER_PYTHON}", ""


def delay_row(bench: Bench) -> Row:
    delays = bench.delays_ms(USUAL_ZONES)
    median, worst = np.percentile(delays, [50, 99])
    ours = f"{worst:.0f} ms (median {median:.0f}, {len(delays)} events)"
    ratio = f"{worst / OWN_WAIT_MS:.2f}x floor, {worst - OWN_WAIT_MS:.0f} ms more"
    return f"{USUAL_ZONES} zones: capture to consumer, 99%", ours, f"{OWN_WAIT_MS:.0f} ms (a window and a frame)", ratio


def failover_row(bench: Bench) -> Row:
    seconds, what = bench.failover_s(USUAL_ZONES), f"{USUAL_ZONES} zones: kill -9 to caught up"
    return what, f"{seconds:.1f} s", "6 s (shortest session)", f"{seconds / 6:.2f}x floor"


def run(quick: bool = False) -> list[Row]:
    cases = [(FULL_ZONES, 1, CAMERAS), (USUAL_ZONES, 1, CAMERAS)]
    if not quick:
        cases += [(1, 1, CAMERAS), (FULL_ZONES, 2, CAMERAS), (FULL_ZONES // 2, 1, 1)]
    with TemporaryDirectory() as folder, ApacheBroker(Path(folder, "kafka")) as broker:
        bench = Bench(broker.address, Path(folder), 8 if quick else 30)
        rows = [row for case in cases for row in cost_rows(bench, *case, with_quix=case is cases[0])]
        rows += [delay_row(bench)] if quick else [delay_row(bench), failover_row(bench)]
        broker.stop(kill=True)
    return rows


if __name__ == "__main__":
    main(run)
