"""`erase` and `status` in a folder where no site runs. test_site.py has a site that does."""

from contextlib import closing
from dataclasses import replace

import pytest

from actionstream.service.folder import DataFolder
from actionstream.service.topic_store import Record, TopicStore
from producers.kafka import deliver, make_producer
from schemas.codec import STATUS
from schemas.errors import UserError
from schemas.recording import Recording, RecordingWriter
from schemas.records import SECOND_US, CameraStatus, Status
from schemas.times import iso_time, local_time
from tests.actionstream.service.sites import camera_table, command, files_naming
from tests.people import ORIGIN_US, film, person
from tests.topics import seconds_ago

RECORDS = film([(4, [person(1)])])


def at(seconds):
    return iso_time(ORIGIN_US + seconds * SECOND_US)


@pytest.fixture
def folder(tmp_path):
    folder = DataFolder(tmp_path / "data")
    for name in ("recordings/ann_hall.avro", "deleted/1-ann_hall/ann_hall.avro", "marks/a1.avro"):
        with RecordingWriter(folder.path / name) as writer:
            for record in RECORDS:
                writer.write(record)
    for name in ("recordings/ann_hall.labels.csv", "recordings/ann_hall.labels.csv.1.orig", "marks/a1.mark.json"):
        (folder.path / name).write_text("")
    folder.site.write_text(camera_table("porch", "step", "0"))
    folder.report_file.write_text('{"left by a power cut": "hall"}')
    with closing(TopicStore(folder.topics)) as store:
        store.add([Record("events", 0, 0, b"hall", b"damaged", ORIGIN_US // 1000)], {}, {})
    return folder


def test_all_of_a_zone_goes_with_its_files_and_may_be_erased_again(folder):
    assert "the whole file" in command("erase", "--zone", "hall", "--data", folder.path)[1]
    assert files_naming(folder.path, "hall") == []
    assert not list(folder.marks.iterdir())
    assert command("erase", "--zone", "hall", "--data", folder.path)[0] == 0


def test_a_span_is_cut_out_of_recordings_and_takes_whole_marks(folder):
    command("erase", "--zone", "hall", "--since", at(1), "--until", at(3), "--data", folder.path)
    kept = Recording(folder.path / "recordings/ann_hall.avro")
    assert list(kept) == [each for each in RECORDS if not 1 <= (each.start_us - ORIGIN_US) / SECOND_US < 3]
    assert (folder.path / "recordings/ann_hall.labels.csv").exists()
    assert not list(folder.marks.iterdir())
    with closing(TopicStore(folder.topics)) as store:
        assert len(store.records("events")) == 1


def test_recordings_can_be_kept_and_are_then_listed(folder):
    words = command("erase", "--zone", "hall", "--keep-recordings", "--data", folder.path)[1]
    assert f"  {folder.marks / 'a1.avro'}: {len(RECORDS)} records" in words.partition("still hold it:")[2]
    assert list(Recording(folder.marks / "a1.avro")) == RECORDS


def test_the_copy_of_apache_kafka_goes_too_unless_it_is_left_to_expire(folder):
    folder.kafka.mkdir()
    (segment := folder.kafka / "0.log").write_text("hall")
    words = command("erase", "--zone", "hall", "--until", at(2), "--no-purge-broker", "--data", folder.path)[1]
    assert f"by {local_time(ORIGIN_US + (2 + 27 * 3600) * SECOND_US)}: features" in words
    assert segment.exists()
    command("erase", "--zone", "hall", "--data", folder.path)
    assert (files_naming(folder.path, "hall"), folder.kafka.is_dir()) == ([], True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--zone", "Hall"], "nothing of a zone named 'Hall' was found; the zones are porch"),
        (["--zone", "hall", "--since", at(2), "--until", at(1)], "before --until"),
        (["--zone", "hall", "--since", "yesterday"], "is not a time"),
        (["--zone", "hall", "--search", "nowhere"], "nowhere does not exist"),
    ],
)
def test_a_mistake_erases_nothing(folder, arguments, message):
    folder.kafka.mkdir()
    with pytest.raises(UserError, match=message):
        command("erase", *arguments, "--data", folder.path)
    assert {"topics.sqlite", "a1.avro", "ann_hall.avro"} <= set(files_naming(folder.path, "hall"))


def test_status_describes_separate_services_by_their_broker(memory_kafka, tmp_path):
    def report(status):
        message = {"topic": memory_kafka.topics.status, "key": status.zone, "value": STATUS.encode(status)}
        deliver(make_producer(memory_kafka), [message])
        return command("status", "--data", tmp_path / "none")

    camera = CameraStatus("east", "empty", 87, 0, 0, 0, 0, azimuth_estimated=True)
    well = Status("hall", seconds_ago(0), False, False, False, 0, None, {}, None, "m", [camera])
    code, words = report(well)
    assert (code, "sees nobody, bearing 87° (estimated)" in words) == (0, True)
    assert report(replace(well, replayed=True, silent=True))[0] == 0
    for wrong, problem in (
        (replace(well, time_us=seconds_ago(60)), "zone hall: its latest report is of 6"),
        (replace(well, cameras=[replace(camera, state="wrong_clock", clock_offset_s=-40)]), "its clock is -40 s off"),
        (replace(well, silent=True), "none of its cameras is reporting"),
    ):
        code, words = report(wrong)
        assert (code, problem in words) == (1, True)
