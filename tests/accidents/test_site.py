"""`run` with Apache Kafka, its own or the user's; as its unit and its container start it; and with a hung process."""

import os
import signal
import subprocess

import psutil
import pytest

from schemas.errors import UserError
from streams.alerts.feed import open_alerts
from streams.broker import free_port, in_memory_broker
from tests.actionstream.service.sites import WARD, Site, command, files_naming, is_alive, write_fall
from tests.brokers import ACTIONSTREAM, need_java, use_broker, wait_until
from tests.deploy.services import site_container, site_unit
from tests.deploy.test_commands import Host
from tests.topics import events

NEIGHBOUR = "attic"  # it shares the ward's partition


@pytest.fixture
def site_file(tmp_path):
    ward = write_fall(tmp_path / "videos")
    (path := tmp_path / "home.toml").write_text(ward + ward.replace(WARD, NEIGHBOUR))
    return path


def watch_both_fall(site, site_file):
    """Then it removes the cameras, so that no restart plays their videos again."""
    wait_until(lambda: {each["zone"] for each in site.alerts} == {WARD, NEIGHBOUR}, what="both alerts")
    wait_until(lambda: all(each["finished"] for each in site.report["cameras"]))
    wait_until(lambda: all(site.history(zone)[-1]["end_us"] for zone in (WARD, NEIGHBOUR)))
    site_file.write_text("")
    wait_until(lambda: not site.report["cameras"])
    return site.history(NEIGHBOUR)


@pytest.mark.timeout(900)  # Apache Kafka starts six times
def test_its_own_apache_kafka_is_restarted_survives_a_power_cut_and_is_purged(site_file, tmp_path):
    need_java()
    with Site(tmp_path / "data", site_file, "--apache") as site:
        history = watch_both_fall(site, site_file)
        for victim in (lambda part: part.children()[0], lambda part: part):
            part = psutil.Process(site.pids["broker"])
            (java,) = part.children()
            victim(part).kill()
            wait_until(lambda: site.pids["broker"] not in (part.pid, None))  # noqa: B023
            site.wait_for_processes()
            assert not is_alive(java)
        site.wait_until_well()

        site.cut_power()
        site.arguments = [site_file]  # the folder remembers its broker
        assert site.start().wait_until_well()["broker"]["kind"] == "apache"
        assert len(open_alerts(site.settings)) == 2

        assert "expires as follows" in command("erase", "--zone", WARD, "--data", site.data, "--no-purge-broker")[1]
        site.wait_until_well()
        assert WARD in {each.zone for each in events(site.settings)}
        assert all(name.endswith((".log", ".checkpoint")) for name in files_naming(site.data, WARD))
        assert "has been emptied" in command("erase", "--zone", WARD, "--data", site.data)[1]
        site.wait_until_well()
        assert files_naming(site.data, WARD) == []
        assert {each.zone for each in [*events(site.settings), *open_alerts(site.settings)]} == {NEIGHBOUR}
        assert site.history(NEIGHBOUR) == history


def test_the_users_kafka_keeps_its_copy_until_it_is_purged(apache_kafka, site_file, tmp_path):
    with Site(tmp_path / "data", site_file) as site:
        history = watch_both_fall(site, site_file)
        assert site.report["broker"]["address"] == apache_kafka.broker

        words = command("erase", "--zone", WARD, "--data", site.data)[1]
        assert "expires as follows" in words
        site.wait_until_well()
        assert WARD in {each.zone for each in events(apache_kafka)}
        assert (files_naming(site.data, WARD), site.history(WARD)) == ([], [])

        with pytest.raises(UserError, match="nothing was erased"):
            command("erase", "--zone", WARD, "--data", site.data, "--purge-broker", input="n\n")
        words = command("erase", "--zone", WARD, "--data", site.data, "--purge-broker", input="y\n")[1]
        assert words.index(f"zone {NEIGHBOUR}: ") < words.index("Delete them?") < words.index("Deleted from the broker")
        site.wait_until_well()
        assert WARD not in {each.zone for each in events(apache_kafka)}
        assert (files_naming(site.data, WARD), site.history(NEIGHBOUR)) == ([], history)


def test_a_broker_of_the_users_that_has_lost_everything_is_filled_again(site_file, tmp_path, monkeypatch):
    site = Site(tmp_path / "data", site_file)
    with in_memory_broker() as address:
        settings = use_broker(monkeypatch, address)
        with site:
            watch_both_fall(site, site_file)
            expected = events(settings)
    with in_memory_broker() as address:
        settings = use_broker(monkeypatch, address)
        with site:
            site.wait_until_well()
            assert events(settings) == expected


def test_a_process_that_hangs_is_started_again(tmp_path):
    with Site(tmp_path / "data") as site:
        os.kill(pid := site.pids["worker"], signal.SIGSTOP)
        assert "process worker: it has been suspended" in site.status()["problems"]
        wait_until(lambda: site.pids["worker"] not in (pid, None))
        assert site.wait_until_well()["processes"][1]["last_end"] == "it has stopped responding"


@pytest.mark.parametrize("read", [site_unit, site_container])
def test_the_unit_and_the_container_start_empty_and_take_a_camera(read, tmp_path):
    service, host = read(), Host(tmp_path)
    host.ports["8470"] = str(free_port())
    words = [host.move(word, "site") for word in service.arguments]
    environment = {key: host.move(value, "site") for key, value in service.environment.items()}
    data = tmp_path / ("data" if service.mounts else "var/lib/actionstream")
    data.parent.mkdir(parents=True, exist_ok=True)
    with Site(data, program=[*ACTIONSTREAM, *words], environment=environment) as site:
        site.wait_until_well()
        site.folder.site.write_text(write_fall(tmp_path / "videos"))
        assert wait_until(lambda: site.alerts)[0]["action"] == "fall"
        for _, *check in service.checks:
            assert subprocess.run([*ACTIONSTREAM, *check], env=os.environ | environment).returncode == 0
    assert site.process.returncode == 0
