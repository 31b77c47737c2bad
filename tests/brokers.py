"""Fixtures for brokers and workers. Each test gets topics of its own through a prefix.

memory_kafka, apache_kafka   Settings for that broker, with the topics made. The ACTIONSTREAM_* variables are set too.
kafka                        Runs the test once with each.
spawn("events", "--json")    Starts an actionstream command, and ends it after the test.
start_worker(silence_s=2)    Starts `faust -A streams.app worker`, and waits until it is healthy.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path

import pytest

from producers.kafka import connect
from schemas.settings import Settings
from streams.broker import ApacheBroker, free_port, in_memory_broker

ROOT = Path(__file__).parents[1]
SMALL_JVM = ("-Xmx384m", "-XX:-UsePerfData")
ACTIONSTREAM = (sys.executable, "-m", "actionstream")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, timeout_s=90, what=None):
    """The first true value of `condition()`."""
    deadline, pause_s = time.monotonic() + timeout_s, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(pause_s := min(pause_s * 1.3, 0.25))
    return value


def run(*arguments, **options):
    """Run an actionstream command to its end."""
    return subprocess.run([*ACTIONSTREAM, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options)


def end(process):
    process.terminate()
    try:
        process.wait(20)
    finally:
        process.kill()
        process.wait()


def need_java():
    if not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("needs Java and Maven, for Apache Kafka")


def use_broker(monkeypatch, address, **options):
    settings = Settings(broker=address, prefix=f"test-{uuid.uuid4().hex[:8]}", **options)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    connect(settings)
    return settings


class WorkerProcess:
    def __init__(self, log, app="streams.app", root=ROOT, **settings):
        self.log, self.port = log, free_port()
        environment = os.environ | Settings(metrics_port=self.port, **settings).environment()
        with log.open("ab") as output:
            command = [sys.executable, "-m", "faust", "-A", app, "worker"]
            self.process = subprocess.Popen(command, env=environment, cwd=root, stdout=output, stderr=output)

    def get(self, path):
        """The page's text, or None if it fails."""
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.read().decode()
        except OSError:
            return None

    def healthy(self):
        assert self.process.poll() is None, f"the worker exited:\n{self.log.read_text()}"
        return self.get("/health") is not None

    def metric(self, name):
        """The sum over its labels."""
        lines = [line.rsplit(" ", 1) for line in (self.get("/metrics") or "").splitlines()]
        return sum(float(value) for series, value in lines if series == name or series.startswith(name + "{"))

    def partitions(self):
        return (self.get("/metrics") or "").count("actionstream_lag_records{")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        end(self.process)


@pytest.fixture(scope="session")
def apache_broker(tmp_path_factory):
    need_java()
    with ApacheBroker(tmp_path_factory.mktemp("kafka"), java_options=SMALL_JVM) as broker:
        yield broker
        broker.stop(kill=True)


@pytest.fixture
def apache_kafka(apache_broker, monkeypatch):
    return use_broker(monkeypatch, apache_broker.address)


@pytest.fixture
def memory_kafka(monkeypatch):
    with in_memory_broker() as address:
        yield use_broker(monkeypatch, address)


@pytest.fixture(params=["memory_kafka", "apache_kafka"])
def kafka(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def spawn():
    processes = []

    def start(*arguments, **options):
        # A background job ignores SIGINT, and its children would too.
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        processes.append(subprocess.Popen([*ACTIONSTREAM, *map(str, arguments)], text=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        end(process)


@pytest.fixture
def start_worker(tmp_path):
    workers = []

    def start(wait=True, **settings):
        workers.append(worker := WorkerProcess(tmp_path / f"worker-{len(workers)}.log", **settings))
        if wait:
            wait_until(worker.healthy, what="a healthy worker")
        return worker

    yield start
    for worker in workers:
        worker.kill()
        print(worker.log.read_text())  # shown if the test fails
