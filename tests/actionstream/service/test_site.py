"""One site lives through all of these in turn, since each start costs five processes. So they run in this order."""

import hashlib
import os
import signal
import time
from dataclasses import replace
from itertools import pairwise

import psutil
import pytest

from models.registry import starter_model
from schemas.codec import FEATURES, PRESENCE
from schemas.errors import UserError
from schemas.recording import Recording, RecordingWriter
from schemas.records import SECOND_US
from streams.alerts.feed import open_alerts
from streams.topics.decoding import decoded
from streams.topics.model_table import publish_model
from streams.topics.reader import Reader
from tests.actionstream.service.sites import WARD, Site, camera_table, command, files_naming, is_alive, write_fall
from tests.brokers import wait_until
from tests.camera_servers import MjpegCamera
from tests.streams.alerts.parts import Receiver


class Home:
    """A ward whose video shows a fall, and a hall in which somebody walks up and down before a live camera."""

    def __init__(self, folder, camera):
        self.folder, self.camera, self.desk = folder, camera, Receiver()  # the desk is down until a test starts it
        self.file, self.rules = folder / "home.toml", folder / "rules.toml"
        self.ward, self.hall = write_fall(folder / "videos"), camera_table("hall", "door", camera.url, azimuth_deg=90)
        self.file.write_text(self.ward + self.hall)
        self.rules.write_text(
            f'[channels.log]\nstdout = true\n[channels.desk]\nwebhook = "{self.desk.url}"\n'
            f'[rules.fall]\nactions = ["fall"]\n'
        )
        self.site = Site(folder / "data", self.file, "--rules", self.rules)

    def save(self, text):
        """Gives what the site makes of it."""
        self.file.write_text(text)
        digest = hashlib.sha256(text.encode()).hexdigest()
        wait_until(lambda: self.site.report["site"]["sha256"] == digest, what="a look at the site file")
        return self.site.report["site"]["refused"]

    def read(self, topic, codec, zone):
        settings = self.site.settings
        with Reader(settings, getattr(settings.topics, topic), from_start=True) as reader:
            messages = [each for each in reader.backlog() if each.key() == zone.encode() and codec.reads(each.value())]
        return list(decoded(codec, messages))

    def subjects(self, zone):
        return {each.subject for each in self.read("presence", PRESENCE, zone) if each.change == "arrived"}

    def assert_unbroken(self, zone, camera, since_us):
        def records():
            found = [each for each in self.read("features", FEATURES, zone) if each.camera == camera]
            return found[-1:] and found[-1].start_us > now_us and [each for each in found if each.end_us > since_us]

        now_us = time.time() * SECOND_US
        for earlier, later in pairwise(wait_until(records)):
            assert (later.run_id, later.sequence) == (earlier.run_id, earlier.sequence + 1)
            assert later.state != "offline"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with MjpegCamera(fps=5) as camera:
        home = Home(tmp_path_factory.mktemp("home"), camera)
        with home.site:
            home.alert = wait_until(lambda: home.site.alerts, what="an alert")[0]
            wait_until(lambda: any(each["finished"] for each in home.site.report["cameras"]), what="the video's end")
            home.records = [*home.read("features", FEATURES, WARD), *home.read("features", FEATURES, "hall")]
            yield home
        home.desk.stop()


def test_it_prints_the_address_and_then_the_fall(home):
    assert home.site.lines[0].startswith("http://127.0.0.1:")
    assert (home.alert["zone"], home.alert["action"]) == (WARD, "fall")
    assert wait_until(lambda: home.site.history(WARD))[0]["id"] in home.alert["events"]


def test_status_names_each_part_and_the_channel_that_fails(home):
    status = wait_until(lambda: (found := home.site.status())["problems"] and found)
    assert [problem.partition(":")[0] for problem in status["problems"]] == ["channel desk"]
    assert [each["name"] for each in status["processes"]] == ["supervisor", "worker", "alerts", "page", "cameras"]
    assert {each["name"]: each["parked"] for each in status["channels"]} == {"log": 0, "desk": 1}
    cameras = {zone["name"]: zone["cameras"][0] for zone in status["zones"]}
    assert (cameras["hall"]["azimuth_deg"], cameras[WARD]["state"]) == (90, "finished")
    assert [(each["id"], each["default"]) for each in status["models"]] == [(starter_model().id, True)]
    assert status["lag"]["records"] < 100 < status["disk"]["used_bytes"]

    code, words = command("status", "--data", home.site.data)
    assert (code, words.splitlines()[0]) == (1, "1 thing is wrong:")
    assert "bearing 90°" in words
    assert "1 open alert" in words


def test_other_commands_find_its_broker_and_a_second_site_is_refused(home, monkeypatch):
    monkeypatch.setenv("ACTIONSTREAM_DATA", str(home.site.data))
    assert starter_model().id in command("model", "list")[1]
    assert str(home.site.data / "marks") in command("mark", "list")[1]
    with pytest.raises(UserError, match="is running in"):
        command("run", "--port", "0")


def test_edits_of_the_site_file_leave_no_gap_for_other_cameras(home):
    def names():
        return [f"{each['zone']}/{each['name']}" for each in home.site.report["cameras"]]

    began_us, pids, both = time.time() * SECOND_US, home.site.pids, home.ward + home.hall
    assert home.save(both + camera_table("porch", "step", home.camera.url)) is None
    (first, *_) = wait_until(lambda: home.read("features", FEATURES, "porch"))
    assert first.azimuth_deg is None

    for wrong, reason in (
        (both + "[zones.porch", "is not valid TOML"),
        (both + camera_table("porch", "step", home.camera.url, rotat=90), "did you mean rotate?"),
        (both + camera_table("porch", "step", "missing.mp4"), "missing.mp4"),
        (both + camera_table("porch", "step", home.camera.url, finder="best"), "there is no finder 'best'"),
    ):
        assert reason in home.save(wrong)
        assert reason in home.site.errors
        assert "porch/step" in names()
    assert any("there is no finder" in problem for problem in home.site.status()["problems"])
    home.assert_unbroken("porch", "step", began_us)

    assert home.save(both + camera_table("porch", "step", home.camera.url, azimuth_deg=45)) is None
    wait_until(lambda: home.read("features", FEATURES, "porch")[-1].azimuth_deg == 45)
    assert home.save(both) is None
    wait_until(lambda: home.read("features", FEATURES, "porch")[-1].state == "ended")
    assert sorted(names()) == ["hall/door", f"{WARD}/cam1"]
    home.assert_unbroken("hall", "door", began_us)
    assert home.site.pids == pids


def test_each_process_that_is_killed_starts_again(home):
    site, address = home.site, home.site.lines[0]
    for name, pid in site.pids.items():
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: site.pids[name] not in (pid, None))  # noqa: B023
        site.wait_for_processes()
    assert {each["restarts"] for each in site.report["processes"]} == {1}

    wait_until(lambda: len((found := site.status())["problems"]) == 1 and found["zones"][0]["people"], what="the hall")
    assert site.lines[0] == address
    assert [each["id"] for each in site.alerts] == [home.alert["id"]], "the video is not played again"


def test_after_a_power_cut_it_has_its_history_models_subjects_and_alerts(home):
    site, starter = home.site, starter_model()
    home.model = replace(starter, card={"purpose": "another id"})
    for zone in ("hall", WARD):
        publish_model(site.settings, home.model, zone)
    wait_until(lambda: site.status()["zones"][0]["model"] == home.model.id)
    history, subjects = site.history(WARD), home.subjects("hall")
    assert home.save(home.hall) is None
    rules = home.rules.read_text()
    home.rules.write_text("[rules.fall")  # wrong files change nothing, even across a restart
    assert home.save("[zones.hall")
    wait_until(site.folder.rules_in_force.exists)

    site.cut_power()
    assert "is not running" in command("status", "--data", site.data)[1]
    site.start()

    assert site.history(WARD) == history
    assert [each.alert_id for each in open_alerts(site.settings)] == [home.alert["id"]]
    status = wait_until(lambda: (found := site.status())["zones"][0]["people"] and found)
    assert status["zones"][0]["model"] == home.model.id
    assert status["rules"][0]["open_alerts"] == 1
    assert {each["name"]: each["parked"] for each in status["channels"]} == {"log": 0, "desk": 1}
    arrivals = [each for each in home.read("presence", PRESENCE, "hall") if each.change == "arrived"]
    assert len({each.id for each in arrivals}) == len({each.subject for each in arrivals}) >= len(subjects)
    assert "cut short" not in site.errors
    home.rules.write_text(rules)
    assert home.save(home.hall) is None


def test_a_backup_of_the_running_site_starts_in_another_folder(home):
    site, backup = home.site, home.folder / "site.zip"
    with (
        RecordingWriter(site.data / "recordings/both.avro") as both,
        RecordingWriter(site.data / "marks/a1.avro") as a1,
    ):
        for record in home.records:
            both.write(record)
            a1.write(replace(record, zone=WARD))
    (site.data / "marks/a1.mark.json").write_text(f'{{"zone": "{WARD}"}}')
    history = site.history(WARD)
    assert command("backup", backup, "--data", site.data)[0] == 0

    children = psutil.Process(site.process.pid).children()
    os.killpg(site.process.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
    assert site.process.wait(60) == 0
    assert not any(map(is_alive, children))
    assert "Traceback" not in site.errors
    home.file.unlink()

    site.data.rename(home.folder / "first")
    assert command("restore", backup, "--data", site.data)[0] == 0
    site.arguments = ()
    home.desk.start()
    site.start()
    assert wait_until(lambda: home.desk.bodies)[0]["id"] == home.alert["id"]
    status = site.wait_until_well()
    assert [(zone["name"], zone["model"]) for zone in status["zones"]] == [("hall", home.model.id)]
    assert site.history(WARD) == history
    assert [each.alert_id for each in open_alerts(site.settings)] == [home.alert["id"]]
    assert (site.data / "marks/a1.avro").read_bytes() == (home.folder / "first/marks/a1.avro").read_bytes()


def test_erase_leaves_nothing_of_the_zone_and_all_of_the_others(home):
    site, pid = home.site, home.site.pids["cameras"]
    holders = {name.removesuffix("-wal") for name in files_naming(site.data, WARD)}
    assert holders >= {"events.sqlite", "alerts.sqlite", "topics.sqlite", "both.avro", "a1.avro", "a1.mark.json"}
    history, presence = site.history("hall"), home.read("presence", PRESENCE, "hall")
    late = site.status()["zones"][0]["cameras"][0]["late"]

    code, words = command("erase", "--zone", WARD, "--data", site.data, "--search", home.folder / "first")

    assert code == 0
    assert f"These recordings still hold it:\n  {home.folder / 'first/marks/a1.avro'}" in words
    site.wait_for_processes()
    (hall,) = site.wait_until_well()["zones"]
    assert files_naming(site.data, WARD) == []
    assert (site.history(WARD), open_alerts(site.settings), home.read("presence", PRESENCE, WARD)) == ([], [], [])
    assert (hall["model"], hall["cameras"][0]["late"], site.pids["cameras"]) == (home.model.id, late, pid)
    assert {each["id"] for each in site.history("hall")} >= {each["id"] for each in history}
    assert home.read("presence", PRESENCE, "hall")[: len(presence)] == presence
    assert list(Recording(site.data / "recordings/both.avro")) == [r for r in home.records if r.zone == "hall"]


def test_no_process_outlives_a_supervisor_that_is_killed(home):
    children = psutil.Process(home.site.process.pid).children()
    home.site.process.kill()
    wait_until(lambda: not any(map(is_alive, children)), 30)
    assert len(children) == 4
