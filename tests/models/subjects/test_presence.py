"""Arrivals, departures, postures and areas, from one camera."""

from dataclasses import replace

import pytest

from models.engine import Engine
from schemas.records import SECOND_US, WINDOW_US, Control
from tests.chain import chain_model, in_order
from tests.people import ORIGIN_US, film, person, walk
from tests.records import shifted

FIRST, SECOND = chain_model(1), chain_model(2)
COMING_IN = [(4, "empty"), *walk(1, 0, 60), (2, [person(1)])]
ON_THE_FLOOR = [*COMING_IN, (4, [person(1, posture="lying")])]


@pytest.fixture
def engine():
    return Engine(FIRST, {FIRST.id: FIRST, SECOND.id: SECOND}.__getitem__)


def told(engine, entries):
    engine.process(entries)
    return [(each.change, each.subject, each.people) for each in engine.presence]


def states(engine):
    return [(each.subject, each.posture, each.on_floor, each.in_view) for each in engine.status("hall").subjects]


def control(kind, at_s, model=""):
    return Control("hall", kind, model, ORIGIN_US + at_s * SECOND_US)


def test_a_visit_is_an_arrival_and_a_departure_and_the_next_gets_a_new_number(engine):
    steps = [*COMING_IN, *walk(1, 60, 184), (5, "empty"), *walk(2, 0, 60)]
    changes = [each for each in told(engine, film(steps)) if each[0] != "posture"]
    assert changes == [("arrived", 1, 1), ("left", 1, 0), ("arrived", 2, 1)]
    left = next(each for each in engine.presence if each.change == "left")
    assert left.time_us == ORIGIN_US + (10 + 2) * SECOND_US


def test_postures_follow_the_body(engine):
    steps = [(3, [person(1, posture=each)]) for each in ("sitting", "lying", "standing")]
    engine.process(film([*COMING_IN, *steps]))
    seen = [(each.posture, each.on_floor) for each in engine.presence if each.change == "posture"]
    assert seen == [("standing", False), ("sitting", False), ("lying", True), ("standing", False)]


def test_lying_in_a_resting_area_is_not_on_the_floor_until_they_are_out_of_it(engine):
    in_bed = person(1, posture="lying", areas=["bed"], resting=True)
    events = engine.process(film([*COMING_IN, (3, [in_bed]), (0.25, [person(1, posture="lying")]), (3, [in_bed])]))
    assert not any(each.on_floor for each in engine.presence)
    assert (events[0].areas, events[-1].areas) == ([], ["bed"])
    engine.process(film([(3, [person(1, posture="lying")])], start_s=14.25))
    assert [(each.change, each.areas, each.on_floor) for each in engine.presence] == [
        ("areas", [], True),
        ("posture", [], True),
    ]


def test_somebody_stays_in_bed_when_only_a_camera_without_that_area_still_sees_them(engine):
    in_bed, bare = person(1, posture="lying", areas=["bed"], resting=True), person(1, posture="lying")
    engine.process(in_order(film([(5, [in_bed]), (9, "offline")]), film([(14, [bare])], "east")))
    assert [(each.areas, each.on_floor) for each in engine.status("hall").subjects] == [(["bed"], False)]


def test_somebody_who_vanishes_in_the_middle_has_not_left_and_comes_back_as_themselves(engine):
    engine.process(film([*COMING_IN, (20, "empty")]))
    assert (states(engine), engine.status("hall").present) == ([(1, "standing", False, False)], False)
    assert told(engine, film([(2, [person(2, 130)])], start_s=28)) == [("found", 1, 1)]


@pytest.mark.parametrize(("steps", "patience_s"), [(COMING_IN, 120), (ON_THE_FLOOR, 3600)])
def test_somebody_hidden_is_given_up_in_the_end(engine, steps, patience_s):
    seen_s = sum(seconds for seconds, _ in steps)
    assert told(engine, film([*steps, (patience_s + 5, "empty")]))[-2:] == [("hidden", 1, 1), ("lost", 1, 0)]
    assert engine.presence[-1].time_us == ORIGIN_US + (seen_s + patience_s) * SECOND_US


def test_a_door_in_the_middle_of_the_picture_is_learnt_from_who_comes_in(engine):
    steps = [(5, "empty"), *walk(1, 100, 40), *walk(1, 40, 100), (5, "empty")]
    assert told(engine, film(steps))[-1] == ("left", 1, 0)


def test_a_carer_is_not_taken_for_somebody_who_lies_hidden(engine):
    engine.process(film([*ON_THE_FLOOR, (10, "empty"), (3, [person(2, 150)])]))
    assert states(engine) == [(1, "lying", True, False), (2, "standing", False, True)]


def test_on_the_floor_outlasts_a_restart_a_switch_a_crash_and_an_hour(engine):
    engine.process(film(ON_THE_FLOOR, ends=True))
    still = film([(3, "empty"), (10, [person(1, posture="lying")])], start_s=600, run_id=2)
    still += [shifted(still[-1], n * WINDOW_US, appended_us=still[-1].end_us + n * WINDOW_US) for n in range(1, 14_401)]
    changes = told(engine, [control("silence", 20), *still[:40], control("model", 612, SECOND.id)])
    engine.restore_zone(engine.save_zone("hall"))
    changes += told(engine, still[40:])
    assert {change for change, _, _ in changes} <= {"sight", "hidden", "found"}
    assert states(engine) == [(1, "lying", True, True)]


def test_a_power_cut_is_time_without_sight_and_no_sign_that_anybody_has_gone(engine):
    """No worker ran, so the log has no silence."""
    before = in_order(*(film(ON_THE_FLOOR, camera) for camera in ("north", "south")))
    engine.process(before)
    lying = [(3, [person(1, posture="lying")])]
    engine.process(in_order(*(film(lying, camera, 7200, run_id=2) for camera in ("north", "south"))))
    changes = [(each.change, each.can_see, (each.time_us - ORIGIN_US) / SECOND_US) for each in engine.presence]
    cut_s = (before[-1].end_us - ORIGIN_US) / SECOND_US
    assert changes == [("sight", False, cut_s), ("sight", True, pytest.approx(7200, abs=2))]
    assert states(engine) == [(1, "lying", True, True)]


@pytest.mark.parametrize("state", ["abstaining", "offline"])
def test_cannot_see_is_not_nobody(engine, state):
    records = film([(4, "empty"), *walk(1, 60, 0, 4), (300, state), (5, "empty")])
    engine.process(records[:-20])
    status = engine.status("hall")
    assert (status.can_see, status.present, len(status.subjects)) == (False, False, 1)
    assert (engine.presence[-1].change, engine.presence[-1].can_see, engine.presence[-1].people) == ("sight", False, 1)
    assert told(engine, records[-20:]) == [("sight", None, 1), ("left", 1, 0)]


def test_numbers_are_not_used_again_after_a_zone_has_ended(engine):
    assert told(engine, [*film(COMING_IN), control("end", 100)])[-1] == ("lost", 1, 0)
    assert told(engine, film(COMING_IN, start_s=200))[:2] == [("sight", None, 0), ("arrived", 2, 1)]


def test_beyond_eight_it_keeps_those_whom_it_follows_and_says_so(engine):
    eight = [person(track, 20 * track) for track in range(1, 9)]
    events = engine.process(film([(3, eight), (3, [*eight, person(9, 180)]), (3, eight)]))
    assert [(each.crowded, each.people) for each in engine.presence if each.change == "crowding"] == [
        (True, 8),
        (False, 8),
    ]
    assert {event.subject for event in events} == set(range(1, 9))
    assert len({(event.id, event.phase) for event in events}) == len(events)


def test_the_ids_of_events_do_not_depend_on_who_came_before(engine):
    records = film([*COMING_IN, *walk(1, 60, 184), (5, "empty"), *walk(2, 0, 60)])
    later = Engine(FIRST).process([each for each in records if each.start_us >= ORIGIN_US + 12 * SECOND_US])
    assert later
    assert [replace(each, subject=2) for each in later] == engine.process(records)[-len(later) :]


def test_a_forgotten_zone_says_when_it_sees_again_though_nobody_is_there(engine):
    engine.process([*film([(4, "empty")]), control("silence", 10), control("end", 3600)])
    assert ([each.can_see for each in engine.presence], engine.zones) == ([False], {})
    engine.process(film([(4, "empty")], start_s=7200))
    (change,) = engine.presence
    assert (change.change, change.can_see) == ("sight", True)
    assert change.time_us == pytest.approx(ORIGIN_US + 7200 * SECOND_US, abs=2 * SECOND_US)
