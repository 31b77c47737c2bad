import subprocess
import urllib.error
import urllib.request

import pytest

from schemas.errors import UserError
from schemas.settings import Settings
from streams.worker import metrics
from tests.brokers import use_broker, wait_until


def test_health_fails_without_the_broker_and_the_worker_still_stops(spawn, start_worker, monkeypatch):
    broker = spawn("broker", stdout=subprocess.PIPE)
    use_broker(monkeypatch, broker.stdout.readline().strip())
    worker = start_worker()

    broker.kill()

    wait_until(lambda: "Unhealthy: the broker does not answer" in worker.log.read_text())
    assert not worker.healthy()
    worker.stop()
    assert worker.process.returncode == 0


def test_two_workers_on_one_machine_find_ports_of_their_own():
    first, second = (metrics.serve(Settings(), lambda: "it is stuck") for _ in range(2))

    assert first != second
    assert first.startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="503") as refusal:
        urllib.request.urlopen(f"{second}/health")
    assert refusal.value.read() == b"it is stuck\n"
    with pytest.raises(UserError, match="cannot serve metrics"):
        metrics.serve(Settings(metrics_port=int(first.rpartition(":")[2])), lambda: None)
