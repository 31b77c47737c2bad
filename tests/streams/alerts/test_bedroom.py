"""The manual's rules for a bedroom, over one night."""

import json

import pytest

from producers.simulator import perform, ring, simulate
from schemas.errors import UserError
from schemas.recording import RecordingWriter
from streams.alerts.dry_run import over_records
from streams.alerts.rules import check_rules
from tests.brokers import ROOT
from tests.manual import blocks
from tests.streams.alerts.parts import Room
from tests.streams.alerts.test_service import invoke

(BEDROOM,) = (block.text for block in blocks(ROOT / "docs/alert-rules.md") if block.title == "bedroom.toml")


def until(room, clock):
    hour, minute = map(int, clock.split(":"))
    left_s = ((hour - 21) % 24 * 60 + minute) * 60 - room.now_s
    return room.wait(left_s % 30, 10).wait(left_s // 30 * 30, 30)


def told(room):
    messages = over_records(room.records, check_rules(BEDROOM))
    return [
        f"{getattr(each, 'changed', each.time):%H:%M} {each.rule} {getattr(each, 'change', 'raised')}"
        for each in messages
    ]


def to_bed():
    room = Room("bedroom", "2026-06-01T21:00:00+01:00").put(1, "standing door").wait(10).put(1, "standing")
    return until(room, "21:30").put(1, "lying bed")


def test_a_good_night_with_a_short_visit_to_the_bathroom_raises_nothing():
    room = until(to_bed(), "05:20").put(1, "standing").put(1, "standing door").remove(1)
    room = until(until(room, "05:30").put(2, "standing door").put(2, "lying bed"), "07:30").put(2, "standing")
    assert told(until(room, "08:30")) == []


def test_a_bad_night_raises_every_rule():
    room = until(to_bed(), "01:00").put(1, "standing").put(1, "standing door").remove(1)
    until(room, "01:35").put(2, "standing door").put(2, "lying bed")
    until(until(room, "02:00").sight(False), "02:10").sight(True)
    until(room, "03:00").put(2, "standing").act(2, "fall", 10).put(2, "floor")
    until(room, "03:06")
    for helper in (3, 4, 5):
        room.put(helper, "standing door").put(helper, "standing")
    until(room, "03:07").put(2, "lying bed")
    until(room, "03:10").remove(3).remove(4).remove(5)

    assert told(until(room, "11:30")) == [
        "01:00 door-at-night raised",
        "01:20 out-of-bed raised",
        "01:30 out-of-bed repeated",
        "01:35 door-at-night raised",
        "01:35 out-of-bed resolved",
        "02:02 blind raised",
        "02:10 blind resolved",
        "03:00 fall raised",
        "03:00 not-up raised",
        "03:02 fall escalated",
        "03:02 on-floor raised",
        *(f"03:0{minute} on-floor {'escalated' if minute == 5 else 'repeated'}" for minute in (3, 4, 5, 6)),
        "03:07 crowd raised",
        "03:07 on-floor resolved",
        "11:00 no-movement raised",
    ]


def test_a_dry_run_and_a_summary_of_a_recording_need_no_broker(tmp_path, monkeypatch):
    monkeypatch.setenv("ACTIONSTREAM_BROKER", "not an address")
    with RecordingWriter(recording := tmp_path / "room.avro") as writer:
        for record in simulate(perform([("wave_two", 3)], seed=1), ring(1)):
            writer.write(record)
    (rules := tmp_path / "rules.toml").write_text("rules.wave.actions = 'wave_two'\nrules.there.people_above = 0")

    result = invoke("alerts", rules, "--dry-run", recording)

    assert [json.loads(line)["rule"] for line in result.stdout.splitlines()] == ["there", "wave"]
    assert "would have raised: 2; none was sent" in result.stderr
    assert json.loads(invoke("summary", recording, "--json").stdout)["present_s"] > 3
    with pytest.raises(UserError, match="only with --dry-run"):
        invoke("alerts", rules, recording)


@pytest.mark.parametrize("page", ["alerts.md", "alert-rules.md"])
def test_every_rules_file_in_the_manual_is_right(page):
    files = [block.text for block in blocks(ROOT / "docs" / page) if block.language == "toml" and block.title]
    assert [bool(check_rules(text).rules) for text in files] == [True, True]
