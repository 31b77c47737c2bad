"""What `run` makes of its arguments."""

import socket

import pytest

from actionstream.service.folder import DataFolder
from actionstream.service.planning import cameras_job, rules_file
from schemas.errors import UserError
from schemas.site import parse_site
from streams.alerts.rules import read_rules
from streams.edited_file import FileWatcher
from tests.actionstream.service.sites import camera_table, command
from tests.brokers import run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "fall.mp4").write_text("not a video")
    (tmp_path / "session").mkdir()
    for name in ("Home.TOML", "session/site.toml"):
        (tmp_path / name).write_text(camera_table("hall", "door", "rtsp://cam.example/1"))
    return DataFolder(tmp_path / "data")


@pytest.mark.parametrize(
    ("source", "watched", "cameras"),
    [
        (None, "data/site.toml", []),
        ("Home.TOML", "Home.TOML", ["hall/door"]),
        ("session", "session/site.toml", ["hall/door"]),
        ("fall.mp4", None, ["fall/camera"]),
        ("rtsp://me:secret@cam.example/" + "long" * 100, None, ["live/camera"]),
        ("0", None, ["live/camera"]),
    ],
)
def test_what_a_site_can_be(folder, tmp_path, source, watched, cameras):
    job = cameras_job(source, folder)
    assert (job.site and job.site.path, [str(each.camera) for each in job.cameras]) == (
        watched and tmp_path / watched,
        cameras,
    )


def test_the_default_rules_are_written_once(folder):
    assert set(read_rules(rules_file(None, folder).path).rules) == {"fall", "on-floor", "blind"}
    folder.rules.write_text("# mine")
    assert rules_file(None, folder).path.read_text() == "# mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["site.tmol"], "site.tmol does not exist"),
        (["--rules", "none.toml"], "cannot read the rules file"),
        (["--apache"], "leave out one of the two"),
    ],
)
def test_wrong_arguments_start_nothing(folder, monkeypatch, arguments, message):
    monkeypatch.setenv("ACTIONSTREAM_BROKER", "127.0.0.1:1")
    with pytest.raises(UserError, match=message):
        command("run", *arguments, "--port", "0", "--data", folder.path)
    assert not folder.topics.exists()


def test_a_mistake_stops_a_start_unless_the_running_site_had_refused_it(folder):
    job = cameras_job("Home.TOML", folder)
    job.site.path.write_text("[zones.hall")
    with pytest.raises(UserError, match="not valid TOML"):
        cameras_job("Home.TOML", folder)
    watcher = FileWatcher(job.site, job.text)
    while not watcher.apply_edit(lambda text: parse_site(text, job.site.path)):
        pass
    assert "not valid TOML" in watcher.refusal
    assert cameras_job("Home.TOML", folder) == job
    job.site.path.write_text("[zones.hal")
    with pytest.raises(UserError, match="not valid TOML"):
        cameras_job("Home.TOML", folder)


def test_a_port_that_is_in_use(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="Choose another --host or"):
        command("run", "--port", taken.getsockname()[1], "--data", folder.path)


def test_a_video_that_cannot_be_read_ends_it_with_the_reason(folder):
    done = run("run", "fall.mp4", "--port", "0", "--data", folder.path)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: camera fall/camera: cannot read the video")
    assert "Traceback" not in done.stderr


def test_version():
    assert command("--version")[1].startswith("actionstream 0.")
