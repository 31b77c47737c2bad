"""What `backup` and `restore` refuse, and that nothing is lost then. test_site.py backs up a site that runs."""

import json
from contextlib import closing
from zipfile import ZipFile

import pytest

from actionstream.service.backup import MANIFEST
from actionstream.service.folder import DataFolder
from actionstream.service.topic_store import Record, TopicStore
from schemas.errors import NewerFormat, UserError
from tests.actionstream.service.sites import command
from tests.brokers import run

EVENT = Record("events", 0, 0, b"hall", b"an event", 1)


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.stat().st_size
    }


@pytest.fixture
def site(tmp_path):
    """With its store open, so that the event is in the write-ahead log alone."""
    folder = DataFolder(tmp_path / "data")
    (folder.path / "recordings").mkdir(parents=True)
    (folder.path / "recordings/é 1.avro").write_bytes(bytes(range(256)) * 40)
    (folder.kafka / "log").mkdir(parents=True)
    (folder.kafka / "log/0").write_text("a day of silhouettes")
    folder.site.write_text("# not in use")
    (tmp_path / "home.toml").write_text("# in use")
    folder.note_files(tmp_path / "home.toml", folder.rules)
    with closing(TopicStore(folder.topics)) as store:
        store.add([EVENT], {}, {})
        yield folder


@pytest.fixture
def backup(site, tmp_path):
    command("backup", tmp_path / "site.zip", "--data", site.path)
    return tmp_path / "site.zip"


def assert_restored(path):
    assert sorted(map(str, contents(path))) == ["recordings/é 1.avro", "site.toml", "topics.sqlite"]
    assert (path / "site.toml").read_text() == "# in use"
    with closing(TopicStore(path / "topics.sqlite")) as store:
        assert store.records("events") == [EVENT]


def test_it_holds_the_files_in_use_and_only_its_owner_can_read_it(backup, tmp_path):
    command("restore", backup, "--data", tmp_path / "new")
    assert_restored(tmp_path / "new")
    assert not (backup.stat().st_mode | (tmp_path / "new").stat().st_mode) & 0o077


def test_it_passes_through_a_pipe(site, tmp_path, spawn):
    writer = spawn("backup", "-", "--data", site.path, stdout=-1)
    assert run("restore", "-", "--data", tmp_path / "new", stdin=writer.stdout).returncode == writer.wait() == 0
    assert_restored(tmp_path / "new")


@pytest.mark.parametrize(
    ("target", "data", "message"),
    [
        ("site.zip", "data", "already exists"),
        (".", "data", "is a folder"),
        ("data/inside.zip", "data", "would be lost with it"),
        ("other.zip", "dta", "is not the data folder of a site"),
    ],
)
def test_backup_refuses(backup, tmp_path, target, data, message):
    before = backup.read_bytes()
    with pytest.raises(UserError, match=message):
        command("backup", tmp_path / target, "--data", tmp_path / data)
    assert backup.read_bytes() == before


def test_a_site_is_replaced_only_on_request_and_never_while_it_runs(backup, tmp_path):
    other = DataFolder(tmp_path / "other")
    with other.running():
        TopicStore(other.topics).close()
        other.rules.write_text("# the other's")
        with pytest.raises(UserError, match="is running"):
            command("restore", backup, "--data", other.path, "--overwrite")
    with pytest.raises(UserError, match="holds a site already"):
        command("restore", backup, "--data", other.path)
    with pytest.raises(UserError, match="holds other files"):
        command("restore", backup, "--data", tmp_path, "--overwrite")
    assert other.rules.read_text() == "# the other's"
    command("restore", backup, "--data", other.path, "--overwrite")
    assert_restored(other.path)


@pytest.mark.parametrize("place", [0.02, 0.2, 0.5, None])
def test_a_damaged_backup_changes_nothing(backup, tmp_path, place):
    command("restore", backup, "--data", tmp_path / "new")
    before, data = contents(tmp_path / "new"), bytearray(backup.read_bytes())
    if place is None:
        del data[-100:]
    else:
        start = round(len(data) * place)
        data[start : start + 60] = bytes(60)
    backup.write_bytes(data)
    with pytest.raises(UserError, match="is damaged"):
        command("restore", backup, "--data", tmp_path / "new", "--overwrite")
    assert contents(tmp_path / "new") == before


def test_other_archives_are_refused_and_no_name_leads_outside(tmp_path):
    def restore(members):
        with ZipFile(tmp_path / "a.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        command("restore", tmp_path / "a.zip", "--data", tmp_path / "a/b/c/new")

    with pytest.raises(UserError, match="was not written by"):
        restore({"holiday.jpg": ""})
    with pytest.raises(NewerFormat):
        restore({MANIFEST: '{"format": 2}'})
    restore({MANIFEST: json.dumps({"format": 1, "time": "2027-01-01T00:00Z"}), "../../../outside": "x"})
    assert list(tmp_path.rglob("outside")) == [tmp_path / "a/b/c/new/outside"]
