import pytest

from tests.streams.alerts.parts import Mosquitto, Receiver


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def receiver():
    server = Receiver()
    yield server
    server.stop()


@pytest.fixture
def mosquitto(tmp_path):
    server = Mosquitto(tmp_path)
    yield server
    server.stop()
