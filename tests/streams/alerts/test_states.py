"""Rules on lasting states, and what happens to them when subjects are lost, swapped or found again."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.records import Event, Presence, Status
from streams.alerts.evaluator import RuleEvaluator
from tests.streams.alerts.night import RULES_TEXT
from tests.streams.alerts.parts import NOON, Room, action, at, rules_of
from tests.streams.alerts.test_evaluator import feed, restarted, seconds, watching

FLOOR, FALLEN, AWAY = "on_floor_for_s = 60", "fallen_for_s = 30", 'away_from = "bed"\nfor_s = 1200'
NIGHT = '\nhours = "22:00-06:00"\ntimezone = "UTC"'


def outcome(rule, room):
    """For each alert: when its cause began, the status at which it was raised, and why it ended, if it did."""
    watch, alerts, zero_us = watching(rule), {}, at(0, room.origin)
    for record in room.records:
        for alert in feed(watch, [record]):
            alerts[alert.id] = [(alert.time_us - zero_us) / 1e6, (record.time_us - zero_us) / 1e6]
        for ending in watch.take_endings():
            alerts[ending.alert_id].append(ending.reason)
    return list(map(tuple, alerts.values()))


def down(for_s=30):
    return Room().put(1, "standing").wait(10).put(1, "floor").wait(for_s)


def test_on_the_floor_until_they_are_up():
    room = down(100).put(1, "standing").wait(10)
    assert outcome(FLOOR, room) == [(10, 70, "they are off the floor")]
    (alert,) = feed(watching(FLOOR), room.records)
    assert alert.message == "hall: somebody has been on the floor for 1 min, 2026-06-01 12:00:10 UTC"
    assert (alert.kind, alert.subject, alert.lasting) == ("on_floor", 1, True)


@pytest.mark.parametrize(("up_s", "expected"), [(4, [(10, 70)]), (6, [(46, 106)])])
def test_somebody_who_tries_to_get_up_and_falls_back_has_been_down_all_along(up_s, expected):
    assert outcome(FLOOR, down().put(1, "sitting").wait(up_s).put(1, "floor").wait(100)) == expected


def test_no_alert_for_somebody_who_got_up_just_in_time_or_who_lies_in_bed():
    assert outcome(FLOOR, down(58).put(1, "standing").wait(100)) == []
    assert outcome(FLOOR, Room().put(1, "lying bed").wait(100)) == []


def test_two_people_on_the_floor_have_an_alert_each():
    room = down().put(2, "standing").wait(10).put(2, "floor").wait(70).put(1, "standing").wait(10)
    assert outcome(FLOOR, room) == [(10, 70, "they are off the floor"), (50, 110)]
    assert outcome(FLOOR + "\ncooldown_s = 50", room) == [(10, 70, "they are off the floor"), (50, 120)]


RENUMBERINGS = {
    "hidden": lambda room: room.hide(1).wait(5).put(2, "floor"),
    "lost": lambda room: room.remove(1, "lost").wait(5).put(2, "floor"),
    "a new worker with the same number": lambda room: room.forget().put(1, "floor").wait(5),
    "a new worker that is slow to find them": lambda room: (
        room.forget().wait(4).put(2, "sitting").wait(1).put(2, "floor")
    ),
}


@pytest.mark.parametrize("before_s", [20, 80])
@pytest.mark.parametrize("how", RENUMBERINGS)
def test_an_alert_follows_somebody_to_a_new_number(how, before_s):
    room = RENUMBERINGS[how](down(before_s)).wait(100)
    assert outcome(FLOOR, room.put(max(room.subjects), "standing").wait(10)) == [(10, 70, "they are off the floor")]


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_swapped_numbers(order):
    room = down().put(2, "standing").wait(10)
    for number in order:
        room.put(number, "floor" if number == 2 else "standing")
    assert outcome(FLOOR, room.wait(100)) == [(10, 70)]


def test_a_carer_who_kneels_and_stands_does_not_resolve_the_alert_of_somebody_hidden():
    room = down(80).hide(1).put(2, "standing").wait(10).put(2, "floor").wait(10).put(2, "standing").wait(30)
    assert outcome(FLOOR, room) == [(10, 70)]


def test_an_alert_of_somebody_who_is_lost_on_the_floor_is_raised_and_never_called_resolved():
    assert outcome(FLOOR, down().remove(1, "lost").wait(100)) == [(10, 70, None)]


def test_alone_ends_with_company_in_view():
    room = down().put(2, "standing").wait(100).hide(2).wait(70).put(2, "standing").wait(10)
    assert outcome(FLOOR + "\nalone = true", room) == [(140, 200, "they are not alone")]


def fell():
    return Room().put(1, "standing").wait(10).act(1, "fall")


@pytest.mark.parametrize(
    ("room", "expected"),
    [
        (fell().put(1, "floor").wait(60).put(1, "sitting").wait(10), [(10, 40, "they are up")]),
        (fell().put(1, "floor").wait(20).put(1, "standing").wait(60), []),
        (fell().put(1, "lying bed").wait(60), []),
        (fell().wait(60), []),
        (fell().wait(2).hide(1).wait(60).put(1, "standing").wait(10), [(10, 40, "they are up")]),
        (fell().wait(2).remove(1).wait(200), [(10, 40, None)]),
        (fell().wait(4).remove(1).wait(200), []),
        (fell().wait(2).remove(1).wait(5).put(2, "floor").wait(5).put(2, "standing").wait(60), []),
        (fell().wait(2).hide(1).put(2, "standing").wait(60), [(10, 40)]),
        (fell().put(1, "floor").wait(10).act(1, "fall").wait(60), [(10, 40)]),
    ],
    ids=[
        "stays",
        "gets-up",
        "onto-bed",
        "stumbles",
        "behind-sofa",
        "out-of-picture",
        "walks-out",
        "renumbered",
        "carer",
        "twice",
    ],
)
def test_fell_and_has_not_got_up(room, expected):
    assert outcome(FALLEN, room) == expected


def test_a_fall_that_overtakes_the_changes_before_it_still_counts():
    records = fell().put(1, "floor").wait(60).records
    assert seconds(feed(watching(FALLEN), sorted(records, key=lambda each: not isinstance(each, Event)))) == [10]


def test_events_are_a_backlog_only_if_they_come_faster_than_they_happened():
    watch = watching(FALLEN)
    assert [watch.is_backlog(action("run", at_s), came_s) for at_s, came_s in ((0, 0), (60, 60), (120, 61))] == [
        False,
        False,
        True,
    ]
    feed(watch, Room().put(1, "standing").wait(500, 100).records)
    assert not watch.is_backlog(action("run", 501), 62)


def test_a_posture_in_or_outside_an_area():
    room = Room().put(1, "sitting chair").wait(20).put(1, "sitting").wait(20).put(1, "standing Bath").wait(20)
    assert outcome('posture = "Sitting"\ninside = "chair"\nfor_s = 10', room) == [(0, 10, "it is over")]
    assert outcome('posture = "sitting, lying"\noutside = "chair"', room) == [(20, 20, "it is over")]
    assert outcome('inside = "bath"\nfor_s = 15', room) == [(40, 55)]


def test_time_counts_only_within_the_hours():
    room = Room(origin="2026-06-01T21:00:00+00:00").put(1, "sitting").wait(7200, 60)
    assert outcome('posture = "sitting"\nfor_s = 600' + NIGHT, room) == [(0, 4200)]


def test_entering_and_leaving():
    room = Room().put(1, "standing door").wait(2).put(1, "standing").wait(2).put(1, "standing door").wait(2).remove(1)
    assert (outcome('enters = "door"', room), outcome('leaves = "door"', room)) == ([(0, 0), (4, 4)], [(2, 2), (6, 6)])
    assert outcome('enters = "door"\ncooldown_s = 10', room) == [(0, 0)]
    asleep = Room().put(1, "lying bed").wait(2).hide(1).wait(2).remove(1, "lost").wait(2).put(2, "lying bed").wait(2)
    assert outcome('enters = "bed"', asleep) + outcome('leaves = "bed"', asleep) == []


def test_the_number_of_people():
    room = Room().wait(20).put(1, "standing").put(2, "sitting sofa").wait(3).put(3, "standing").wait(2)
    room.remove(3, "merged").wait(20).put(4, "standing").wait(20)
    assert outcome("people_above = 2\nfor_s = 10", room) == [(45, 55)]
    assert outcome('people_above = 0\ninside = "sofa"', room) == [(20, 20)]
    assert outcome("people_below = 2\nfor_s = 10", Room().sight(True).wait(20)) == [(0, 10)]
    assert (
        outcome("people_below = 1\nfor_s = 10", Room().sight(False).wait(60).sight(True).put(1, "sitting").wait(9))
        == []
    )


def in_bed(clock):
    return Room(origin=f"2026-06-01T{clock}:00+00:00").put(1, "lying bed").wait(60, 10)


def test_out_of_bed_at_night_over_a_visit_to_the_bathroom():
    room = in_bed("02:00").put(1, "standing").wait(10).remove(1).wait(1500, 10).put(2, "standing").wait(10)
    assert outcome(AWAY + NIGHT, room) == [(60, 1260)]
    assert outcome(AWAY + NIGHT, room.put(2, "lying bed").wait(10)) == [(60, 1260, "they are back")]


@pytest.mark.parametrize(
    "room",
    [
        in_bed("02:00").put(1, "standing").wait(1100, 10).put(1, "lying bed").wait(2000, 10),
        in_bed("02:00").hide(1).wait(3600, 60).remove(1, "lost").wait(3600, 60),
        in_bed("07:00").put(1, "standing").wait(86_400, 600),
        Room(origin="2026-06-01T02:00:00+00:00").put(1, "standing bed").wait(2).put(1, "standing").wait(2000, 10),
    ],
    ids=["back in time", "lost under the quilt", "up since the morning", "only passing an empty bed"],
)
def test_not_out_of_bed(room):
    assert outcome(AWAY + NIGHT, room) == []


def test_somebody_who_was_lost_in_bed_and_gets_up_is_out_of_bed():
    room = in_bed("02:00").remove(1, "lost").wait(600, 10).put(2, "sitting bed").wait(2).put(2, "standing")
    assert outcome(AWAY + NIGHT, room.wait(1300, 10)) == [(662, 1862)]


def test_status_stands_in_for_changes_that_were_never_read():
    statuses = [each for each in down(100).put(1, "standing door").wait(10).records if isinstance(each, Status)]
    watch = RuleEvaluator(rules_of(f"rules.floor.{FLOOR}\nrules.door.enters = 'door'"))
    assert feed(watch, statuses) == []
    for steady_s in (0, 2):
        watch.tick(at(120), steady_s)
    assert (seconds(watch.take_alerts()), len(watch.take_endings())) == ([11, 111], 1)


def test_status_that_overtakes_the_changes_raises_nothing_false():
    records = down(30).put(1, "standing").wait(100).put(1, "floor").wait(10).records
    early, late = records[:20], records[20:]
    watch = watching(FLOOR)
    assert feed(watch, early + sorted(late, key=lambda each: isinstance(each, Presence))) == []


def test_with_the_worker_gone_this_machine_s_clock_stands_in_over_a_restart_too():
    watch, sent_us = RuleEvaluator(rules_of(f"rules.floor.{FLOOR}\nrules.blind.blind_for_s = 20")), at(7200)
    for record in down(10).records:
        watch.on_record(record, sent_us)
    watch = restarted(watch)

    def after(steady_s):
        watch.tick(sent_us + (30 + steady_s) * 10**6, steady_s)
        return [alert.message.rpartition(",")[0] for alert in watch.take_alerts()]

    assert after(0) + after(19) == []
    assert after(20) == [
        "hall: somebody has been on the floor for 1 min (no camera can see now)",
        "hall: no camera has been able to see for 20 s",
    ]


def test_a_second_replay_raises_its_own_alerts():
    def replay(name):
        records = down(70).remove(1, "lost").records
        return [
            replace(each, replayed=True, **{"id": name + each.id} if hasattr(each, "id") else {}) for each in records
        ]

    alerts = feed(watching(FLOOR, include_replays=True), replay("a") + replay("b"))
    assert (seconds(alerts), len({alert.id for alert in alerts})) == ([10, 10], 2)


def test_a_changed_rule_keeps_its_timer_and_a_removed_one_resolves_its_alert():
    watch, room = watching(FLOOR), down()
    feed(watch, room.take())
    watch.configure(rules_of("rules.r.on_floor_for_s = 40"), None)
    (alert,) = feed(watch, room.wait(10).take())
    watch.configure(rules_of("rules.other.on_floor_for_s = 5"), None)
    assert watch.take_endings() == [(alert.id, at(50), "its rule was removed")]
    assert seconds(feed(watch, room.wait(5).take())) == [50]


POSES = ["standing", "floor rug", "lying bed", "sitting"]
STEPS = st.tuples(st.sampled_from([*POSES, "hide", "left", "lost", "sight", "forget", "fall"]), st.integers(1, 3))


@given(st.lists(st.tuples(STEPS, st.sampled_from([0, 1, 6, 70])), max_size=25), st.integers(1, 9))
def test_whatever_happens_restarts_change_nothing_and_each_alert_ends_at_most_once(steps, kill_every):
    room = Room(origin=NOON).wait(1)
    for (step, number), wait_s in steps:
        if step in POSES:
            room.put(number, step)
        elif step in ("sight", "forget"):
            room.sight(not room.can_see) if step == "sight" else room.forget().put(number, "standing")
        elif number in room.subjects:
            room.hide(number) if step == "hide" else room.act(number, step) if step == "fall" else room.remove(
                number, step
            )
        room.wait(wait_s, max(wait_s // 7, 1))

    def run(every):
        watch, raised, ended = RuleEvaluator(rules_of(RULES_TEXT)), [], []
        for start in range(0, len(room.records), every):
            raised += feed(watch, room.records[start : start + every])
            ended += [each.alert_id for each in watch.take_endings()]
            watch = restarted(watch)
        return raised, ended, watch.followed_alerts()

    raised, ended, followed = run(10**6)
    assert run(kill_every * 3) == (raised, ended, followed)
    assert sorted(alert.id for alert in raised if alert.lasting) == sorted([*ended, *followed])
    assert len({alert.id for alert in raised}) == len(raised)
