from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.records import SubjectStatus
from streams.alerts.evaluator import RuleEvaluator
from streams.alerts.memory import ZoneMemory
from tests.streams.alerts.parts import Room, action, at, rules_of, status


def watching(rule, **options):
    watch = RuleEvaluator(rules_of(f"[rules.r]\n{rule}"), **options)
    watch.restore([])
    return watch


def feed(watch, records):
    for record in records:
        watch.on_record(record)
    return watch.take_alerts()


def seconds(alerts):
    return [alert.time.timestamp() - at(0) / 1e6 for alert in alerts]


def restarted(watch):
    again = RuleEvaluator(watch.rules)
    again.restore([ZoneMemory.model_validate_json(memory.model_dump_json()) for memory in watch.changed.values()])
    again.changed = {key: again._zones[key].memory for key in watch.changed}
    return again


def test_running_in_the_corridor_alerts_once_at_its_start():
    watch = watching('actions = ["Run"]\nzones = ["corridor"]\nseverity = "Critical"')
    assert feed(watch, action("walk", 0, zone="corridor") + action("run", 5, zone="yard")) == []
    started, ended = action("run", 10, zone="Corridor")
    (alert,) = feed(watch, [started])
    assert (alert.severity, alert.action, alert.events) == ("critical", "run", [started.id])
    assert alert.message == "Corridor: run, 2026-06-01 12:00:10 UTC"
    assert feed(watch, [ended]) == []


def test_confidence_may_be_reached_only_at_the_end():
    watch = watching('actions = "run"\nmin_confidence = 0.8')
    assert feed(watch, action("run", 0, confidence=0.7)) == []
    started, ended = action("run", 10, confidence=0.7)
    assert feed(watch, [started]) == []
    assert seconds(feed(watch, [replace(ended, confidence=0.8)])) == [10]


def test_a_least_duration_fires_while_the_action_lasts_with_the_key_of_its_end():
    rule = 'actions = "run"\nmin_duration_s = 5'
    watch, (started, ended) = watching(rule), action("run", 0, 60)
    assert feed(watch, [started, status(6, event_id=started.id, lasted_s=4.9)]) == []
    assert feed(watch, [status(90, event_id="a later run", lasted_s=20)]) == []
    early = feed(watch, [status(91, event_id=started.id, lasted_s=5)])
    assert len(early) == 1
    assert feed(watch, [ended, *action("run", 100, 4.9)]) == []
    assert feed(watching(rule), [started, ended]) == early


def test_the_cool_down_is_for_each_zone_and_suppressed_alerts_do_not_extend_it():
    records = [event for start in (0, 30, 59, 60, 119) for event in action("run", start)] + action(
        "run", 1, zone="yard"
    )
    assert seconds(feed(watching('actions = "run"\ncooldown_s = 60'), records)) == [0, 60, 1]


def test_a_count_within_a_period_begins_afresh_after_each_alert():
    starts = (0, 8, 16, 17, 19, 21, 40)
    records = [event for start in starts for event in action("kick" if start == 16 else "punch", start, 0.5)]
    (alert,) = feed(watching('actions = "punch, kick"\ncount = 3\nwithin_s = 10'), records)
    assert (seconds([alert]), len(alert.events)) == ([17], 3)
    assert "punch or kick 3 times within 10 s" in alert.message


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (action("fall", 0, 2) + action("lie", 7, 20), [7]),
        (action("fall", 0, 2) + action("wave", 3) + action("lie", 5, 20), [5]),
        (action("fall", 0, 2) + action("lie", 7.1, 20), []),
        (action("fall", 0, 2) + action("lie", 3, 2), []),
        (action("lie", 0, 20) + action("fall", 21), []),
        (action("fall", 0, zone="yard") + action("lie", 2, 20), []),
    ],
)
def test_one_action_followed_by_another(records, expected):
    rule = 'actions = "fall"\nfollowed_by = "lie"\nwithin_s = 5\nmin_duration_s = 10'
    assert seconds(feed(watching(rule), records)) == expected


def test_an_action_does_not_follow_itself():
    watch = watching('actions = "wave"\nfollowed_by = "wave"\nwithin_s = 5')
    assert feed(watch, action("wave", 0)) == []
    assert seconds(feed(watch, action("wave", 3))) == [3]


@pytest.mark.parametrize(
    ("utc", "expected"),
    [
        ("2026-01-10T20:59:00", 0),
        ("2026-01-10T20:59:59.5", 1),  # it lasts into the hours
        ("2026-01-10T23:30:00", 1),
        ("2026-01-11T04:59:59", 1),
        ("2026-01-11T05:00:00", 0),
        ("2026-03-29T03:59:00", 1),  # the clocks have just gone forward
        ("2026-03-29T04:00:00", 0),
        ("2026-10-25T04:30:00", 1),  # and back
    ],
)
def test_hours_across_midnight_and_daylight_saving(utc, expected):
    watch = watching('actions = "run"\nhours = "22:00-06:00"\ntimezone = "europe/paris"')
    assert len(feed(watch, action("run", 0, origin=utc + "+00:00"))) == expected


def test_replays_alert_only_if_asked_and_never_cool_the_live_zone():
    rule, records = 'actions = "run"\ncooldown_s = 60', action("run", 0, replayed=True) + action("run", 5)
    assert seconds(feed(watching(rule), records)) == [5]
    assert [alert.replayed for alert in feed(watching(rule, include_replays=True), records)] == [True, False]


def test_nobody_moving_alerts_once_for_each_spell():
    records = [status(time, motion=1.0 if time in (5, 40) else 0.0, present=time < 8) for time in range(60)]
    assert seconds(feed(watching("still_for_s = 10"), records)) == [16, 51]
    assert feed(watching("still_for_s = 10\nonly_if_present = true"), records) == []


def test_stillness_counts_only_while_the_zone_is_watched_and_within_the_hours():
    blind = [status(time, cameras={"north": "offline"}) for time in range(5, 100)]
    records = [status(time) for time in range(5)] + blind + [status(time) for time in range(100, 111)]
    assert seconds(feed(watching("still_for_s = 10"), records)) == [106]
    rule = 'still_for_s = 10\nhours = "12:01-13:00"\ntimezone = "UTC"'
    assert seconds(feed(watching(rule), [status(time) for time in range(100)])) == [70]


def test_a_camera_offline_even_once_the_status_has_dropped_it():
    def cameras(time):
        east = {"east": "offline"} if time in (3, 4, 10, 11) else {} if 12 <= time < 50 else {"east": "empty"}
        return {"north": "empty"} | east

    (alert,) = feed(watching("offline_for_s = 5"), [status(time, cameras=cameras(time)) for time in range(60)])
    assert (alert.camera, seconds([alert])) == ("east", [10])


def test_a_second_failure_is_reported_when_the_cool_down_ends():
    records = [
        status(time, cameras={"north": "empty", "east": "empty" if time == 9 else "silent"}) for time in range(70)
    ]
    watch = watching("offline_for_s = 5\ncooldown_s = 60")
    assert (seconds(feed(watch, records[:65])), seconds(feed(watch, records[65:]))) == ([0], [10])


def test_a_zone_offline_has_one_key_whether_seen_live_or_afterwards():
    watch = watching("offline_for_s = 30")
    feed(watch, [status(0), status(5, silent=True)])
    for steady_s in (100, 129):
        watch.tick(at(7200), steady_s)  # this machine's clock is two hours out
    assert watch.take_alerts() == []
    watch.tick(at(7200), 130)
    live = watch.take_alerts()
    assert seconds(live) == [0]
    watch = restarted(watch)
    for steady_s in (0, 500):
        watch.tick(at(7700), steady_s)
    assert feed(watch, [status(600)]) == []
    assert feed(watching("offline_for_s = 30"), [status(0), status(600)]) == live


def test_named_zones_and_cameras_that_never_report_are_missed():
    watch = watching('offline_for_s = 5\nzones = ["HALL", "yard", "ward-*"]\ncameras = ["North", "east"]')
    alerts = []
    for time in range(10):
        alerts += feed(watch, [status(time, cameras={"north": "empty", "west": "offline"})])
        watch.tick(at(time), time)
    assert {(alert.zone, alert.camera) for alert in alerts} == {("hall", "east"), ("yard", None)}


def test_a_clock_that_is_put_back_is_no_outage():
    watch = watching("offline_for_s = 5")
    for steady_s, time in enumerate([100, *range(20)]):
        assert feed(watch, [status(time)]) == []
        watch.tick(at(time), steady_s)


def test_an_impossible_time_is_skipped():
    started, _ = action("run", 0)
    assert seconds(feed(watching('actions = "run"'), [replace(started, id="x", start_us=2**62), started])) == [0]


def test_status_that_was_never_read_is_no_outage():
    watch = watching("offline_for_s = 30")
    feed(watch, [status(0)])
    watch.forget_clocks()
    assert feed(watch, [status(7200)]) == []


EVERY_KIND = """
rules.plain = { actions = "a", cooldown_s = 9 }
rules.long = { actions = "*", min_duration_s = 2 }
rules.count = { actions = "a, b", count = 2, within_s = 8 }
rules.sequence = { actions = "a", followed_by = "b", within_s = 3 }
rules.still = { still_for_s = 6 }
rules.offline = { offline_for_s = 5 }
"""


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 4), st.integers(0, 6)), max_size=12), st.randoms())
def test_alerts_depend_on_neither_restarts_nor_how_the_topics_interleave(steps, random):
    events, statuses, time = [], [], 0
    for name, length, pause in steps:
        events += action(name, time, length)
        statuses += [status(time + s, event_id=events[-1].id, lasted_s=s, motion=name == "a") for s in range(length)]
        time += length + pause
    expected = feed(RuleEvaluator(rules_of(EVERY_KIND)), events + statuses)
    watch, alerts = RuleEvaluator(rules_of(EVERY_KIND)), []
    while waiting := [topic for topic in (events, statuses) if topic]:
        alerts += feed(watch, [random.choice(waiting).pop(0)])
        watch = restarted(watch)
    assert sorted(alerts, key=lambda alert: alert.id) == sorted(expected, key=lambda alert: alert.id)
    assert len({alert.id for alert in alerts}) == len(alerts)


def test_each_of_two_actions_at_once_fires_when_it_has_lasted():
    watch = watching('actions = "run"\nmin_duration_s = 5')
    first, second = (replace(action("run", start, 60)[0], subject=subject) for subject, start in ((1, 0), (2, 1)))
    subjects = [
        SubjectStatus(each.subject, True, None, False, [], [], 1, "run", each.id, lasted_s)
        for each, lasted_s in ((first, 6), (second, 5))
    ]
    feed(watch, [first, second])
    alerts = feed(restarted(watch), [status(7, event_id=first.id, lasted_s=6, subjects=subjects)])
    assert [alert.events for alert in alerts] == [[first.id], [second.id]]


@pytest.mark.parametrize(("blind_s", "alerted_s"), [(0, 60), (20, 70), (200, 261)])
def test_cannot_see_is_not_stillness(blind_s, alerted_s):
    statuses = [status(t, cameras={"north": "abstaining" if 50 <= t < 50 + blind_s else "person"}) for t in range(400)]
    assert seconds(feed(watching("still_for_s = 60"), statuses)) == [alerted_s]


DOWN = 'actions = ["fall"]\nfollowed_by = ["lie"]\nwithin_s = 5\nmin_duration_s = 10'
BRAWL = 'actions = ["punch", "kick"]\ncount = 3\nwithin_s = 20'


@pytest.mark.parametrize(("gap_s", "expected"), [(1, [3]), (2, [3]), (3, [])])
def test_a_short_gap_does_not_end_an_action_that_must_last(gap_s, expected):
    lying = action("lie", 3, 6) + action("lie", 9 + gap_s, 6) + action("lie", 15 + 2 * gap_s, 6)
    assert seconds(feed(watching(DOWN), action("fall", 0, 2) + lying)) == expected


def test_a_second_fall_between_two_spells_of_lying_is_a_second_alert():
    records = action("fall", 0) + action("lie", 1, 20) + action("fall", 21) + action("lie", 22, 20)
    assert seconds(feed(watching(DOWN), records)) == [1, 22]


@pytest.mark.parametrize(("length_s", "count"), [(3, 0), (6, 0), (7, 1), (300, 1)])
def test_sustained_punching_is_one_brawl(length_s, count):
    assert len(feed(watching(BRAWL), action("punch", 0, length_s))) == count


def test_a_brawl_is_raised_while_it_lasts():
    watch, (started, _) = watching(BRAWL), action("punch", 0, 60)
    assert feed(watch, [started, status(6, event_id=started.id, lasted_s=6)]) == []
    (alert,) = feed(watch, [status(7, event_id=started.id, lasted_s=7)])
    assert (alert.events, "punch again and again within 20 s" in alert.message) == ([started.id], True)


def test_a_slow_action_counts_once_in_a_long_period_unless_the_rule_says_otherwise():
    rule, slow = 'actions = "get_up"\ncount = 3\nwithin_s = 28800', action("get_up", 0, 40)
    assert (len(feed(watching(rule), slow)), len(feed(watching(rule + "\ncount_every_s = 20"), slow))) == (0, 1)


def test_counts_and_sequences_are_of_one_subject():
    room = Room().act(1, "punch").act(2, "punch").act(1, "kick").act(2, "kick").act(3, "punch")
    watch = watching(BRAWL)
    assert feed(watch, room.take()) == []
    assert [alert.subject for alert in feed(watch, room.act(2, "punch").take())] == [2]
    watch = watching(DOWN)
    assert feed(watch, room.act(1, "fall").act(2, "lie", 20).take()) == []
    assert [alert.subject for alert in feed(watch, room.act(1, "fall").act(2, "fall").act(1, "lie", 20).take())] == [1]


def test_an_action_in_an_area_or_alone():
    in_bed = [replace(each, areas=["Bed"]) for each in action("jump", 0)]
    assert seconds(feed(watching('actions = "jump"\ninside = "bed"'), in_bed + action("jump", 5))) == [0]
    assert seconds(feed(watching('actions = "jump"\noutside = "bed"'), in_bed + action("jump", 5))) == [5]
    room = Room().put(1, "standing").put(2, "standing").act(1, "fall").remove(2).wait(4).act(1, "fall")
    assert seconds(feed(watching('actions = "fall"\nalone = true'), room.take())) == [5]


@pytest.mark.parametrize("with_subjects", [True, False])
def test_somebody_whom_the_finder_gives_up_for_never_moving_is_still_present(with_subjects):
    """A camera of 0.1 did so after 900 s, and a zone does an hour after that."""
    room = Room().put(1, "sitting").wait(900, 10).hide(1).wait(3600, 10).remove(1, "lost").wait(3000, 10)
    records = [replace(each, subjects=[]) for each in room.records if hasattr(each, "silent")]
    watch = watching("still_for_s = 7200\nonly_if_present = true")
    assert seconds(feed(watch, room.records if with_subjects else records)) == [7210]


def test_stillness_and_an_outage_are_resolved():
    watch = watching("still_for_s = 10")
    (alert,) = feed(watch, [status(time, motion=time == 30) for time in range(35)])
    assert watch.take_endings() == [(alert.id, at(30), "somebody moved")]
    watch, cameras = watching("offline_for_s = 5"), lambda time: {"a": "empty", "b": "empty" if time > 8 else "offline"}
    (alert,) = feed(watch, [status(time, cameras=cameras(time)) for time in range(12)])
    assert watch.take_endings() == [(alert.id, at(9), "it works again")]


def test_with_a_site_only_its_own_zones_and_cameras_are_missed():
    rules = rules_of("rules.offline.offline_for_s = 5\nrules.blind.blind_for_s = 15")
    watch = RuleEvaluator(rules)
    watch.configure(rules, {"hall": {"north", "east"}, "yard": {"gate"}})
    alerts = feed(watch, [status(0, zone="removed")])
    for time in range(30):
        alerts += feed(watch, [status(time)])
        watch.tick(at(time), time)
    expected = [("offline", "hall", "east"), ("offline", "yard", None), ("blind", "yard", None)]
    assert [(alert.rule, alert.zone, alert.camera) for alert in alerts] == expected
    watch.configure(rules, {"hall": {"north"}})
    feed(watch, [status(30)])
    assert {each.alert_id for each in watch.take_endings() if each.reason} == {alert.id for alert in alerts}
