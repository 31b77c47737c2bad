"""Several simulated people before several cameras."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.engine import Engine
from models.subjects.floor import MAX_MAPPED
from models.subjects.labelled import one_person_takes
from models.takes import make_take
from models.training import train_model
from models.zone import Zone
from producers.simulator import ORIGIN_US, Camera, labels_of, perform, simulate, together
from schemas.errors import UserError
from schemas.records import SECOND_US, Control
from tests.chain import chain_model, in_order
from tests.people import SHAPES, film, person

CAMERAS = [Camera(f"cam{n}", bearing, 6.5, 2.6, 45, fps=10) for n, bearing in enumerate((0, 75, 170, 255))]
ENDS = ("left", "lost", "merged")
SCRIPTS = (
    ["jumping_jacks", "walk", "bend", "walk", "wave_two"],
    [("stand", 4), "walk", "kick", "jump", "walk"],
    [("stand", 2), "bend", "wave_two", "walk", "jog", "walk"],
)


@cache
def scene():
    """Each person's tracks have their number as the last digit. Cameras list them in any order."""
    shows = together([perform(script, seed, radius_m=0.9) for seed, script in enumerate(SCRIPTS)])
    records = simulate(shows, CAMERAS, "hall", bearings=False)
    for camera in CAMERAS:
        across = [camera.project(show.joints[:1, 0])[0][0, 0] for show in shows]
        who = sorted(range(1, len(shows) + 1), key=lambda number: across[number - 1])
        for track in (track for record in records if record.camera == camera.name for track in record.tracks):
            track.id = 10 * track.id + who[track.id - 1]
    return shows, records


def fused(records, after_s=0):
    """The zone, and for each subject, how often each person's view was used for them."""
    zone, seen = Zone("hall", ""), {}
    for window, own in (step for record in records for step in zone.add(record)):
        for number, each in own.items() if window.start_us >= ORIGIN_US + after_s * SECOND_US else ():
            seen.setdefault(number, Counter()).update(view.track().id % 10 for view in each.views)
    return zone, seen


def test_cameras_agree_on_who_is_who_and_on_their_bearings():
    zone, seen = fused(scene()[1], after_s=8)
    best = [counts.most_common(1)[0] for counts in seen.values()]
    assert sorted(who for who, _ in best) == [1, 2, 3]
    right = sum(count for _, count in best)
    assert right > 0.97 * sum(counts.total() for counts in seen.values())
    assert right > 0.85 * sum(len(each.tracks) for each in scene()[1] if each.start_us >= ORIGIN_US + 8 * SECOND_US)
    assert zone.people.bearings == pytest.approx({each.name: each.azimuth_deg for each in CAMERAS}, abs=15)


def test_estimated_bearings_follow_one_that_is_given_and_show_in_the_status():
    engine = Engine(chain_model())
    engine.process([replace(each, azimuth_deg=175.0) if each.camera == "cam1" else each for each in scene()[1]])
    cameras = engine.status("hall").cameras
    assert [each.azimuth_estimated for each in cameras] == [True, False, True, True]
    assert [each.azimuth_deg for each in cameras[:3]] == pytest.approx([100, 175, 270], abs=15)


def test_the_status_names_each_subject_s_track_in_every_camera():
    engine = Engine(chain_model())
    engine.process([each for each in scene()[1] if each.start_us < ORIGIN_US + 12 * SECOND_US])
    subjects = engine.status("hall").subjects
    assert [sorted(each.tracks) for each in subjects] == [[camera.name for camera in CAMERAS]] * 3
    assert len({track for each in subjects for track in each.tracks.items()}) == 3 * len(CAMERAS)


def test_a_bystander_whom_only_another_camera_sees_is_somebody_else():
    actor = perform([("stand", 1), *["jumping_jacks", "walk", "bend"] * 2], 1)
    records = simulate([actor], CAMERAS[:2], "hall") + simulate([perform([("stand", 25)], 2)], CAMERAS[2:3], "hall")
    for record in records:
        for track in record.tracks:
            track.id = 2 if record.camera == "cam2" else 1
    zone, seen = fused(in_order(records), after_s=5)
    assert [set(counts) for counts in seen.values()] == [{1}, {2}]
    assert zone.people.last_number == 2


def test_one_who_stands_and_one_who_lies_are_two_though_neither_moves():
    engine = Engine(chain_model())
    engine.process(in_order(film([(9, [person(1)])]), film([(9, [person(1, posture="lying")])], "east")))
    assert sorted(each.posture for each in engine.status("hall").subjects) == ["lying", "standing"]


@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_batch_cuts_and_checkpoints_change_neither_events_nor_presence(seed):
    chance, first, other = random.Random(seed), chain_model(), chain_model(1)
    models = {first.id: first, other.id: other}.__getitem__
    spread_us = chance.choice([1, SECOND_US, 3 * SECOND_US])
    entries = [
        replace(each, appended_us=each.appended_us + chance.randrange(spread_us))
        for each in scene()[1][:260]
        if chance.random() < 0.95
    ]
    for kind in chance.choices(["silence", "end", "model"], k=2):
        entries.append(Control("hall", kind, other.id, ORIGIN_US + chance.randrange(20 * SECOND_US)))
    entries, whole, engine = in_order(entries), Engine(first, models), Engine(first, models)
    at, events, changes = 0, [], []
    while at < len(entries):
        events += engine.process(entries[at : (at := at + chance.randint(1, 20))])
        changes += engine.presence
        for name in engine.zones:
            engine.restore_zone(engine.save_zone(name))

    assert (events, changes) == (whole.process(entries), whole.presence)
    assert len({each.id for each in changes}) == len(changes) > 3
    count = 0
    for each in changes:
        count += (each.change == "arrived") - (each.change in ENDS)
        assert each.people == count


def labelled_take(named):
    shows, records = scene()
    number = {counts.most_common(1)[0][0]: subject for subject, counts in fused(records, 8)[1].items()}
    labels = [replace(each, subject=number[each.subject] if named else None) for each in labels_of(shows)]
    return make_take("three", records, labels, ORIGIN_US)


def test_labels_that_name_a_subject_are_learnt_from_that_person_alone():
    takes = one_person_takes(labelled_take(named=True))
    assert len(takes) == 3
    for take in takes:
        ((who, _),) = Counter(view.track().id % 10 for each in take.windows for view in each.views).most_common(1)
        assert [each.action for each in take.labels] == [each.action for each in scene()[0][who - 1].labels]


def test_training_says_whom_it_took_and_refuses_a_subject_who_was_not_there():
    take = labelled_take(named=False)
    first = take.labels[0]
    options = {"effort": "0.02", "channels": "16"}
    model = train_model([replace(take, labels=[first])], "default", options, lambda _: None)
    assert f"for jumping_jacks at {first.start_s:g} s of three" in model.card["warnings"][-1]
    with pytest.raises(UserError, match="names subject 9, but the subjects are 1, 2, 3"):
        one_person_takes(replace(take, labels=[replace(first, subject=9)]))


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_any_coming_and_going_gives_sound_subjects(seed):
    chance, timelines = random.Random(seed), []
    for camera in "abc"[: chance.randint(1, 3)]:
        steps, first, count = [], chance.choice([0, 1, 1]), chance.choice([2, 12])
        for _ in range(6):
            tracks = chance.sample(range(first, first + count), chance.randint(0, min(count, 9)))
            people = [person(n, chance.randrange(150), chance.choice(list(SHAPES))) for n in tracks]
            steps.append((chance.choice([0.25, 3.25]), people or chance.choice(["empty", "abstaining"])))
        timelines.append(film(steps, camera))
    zone, present = Zone("hall", ""), set()
    for record in in_order(*timelines):
        for _, own in zone.add(record):
            used = [(view.camera, view.track().id) for each in own.values() for view in each.views]
            assert len(set(used)) == len(used)
            assert all(len({view.camera for view in each.views}) == len(each.views) for each in own.values())
    for change in zone.changes:
        if change.subject:
            assert (change.subject in present) != (change.change == "arrived")
            present = present - {change.subject} if change.change in ENDS else present | {change.subject}
        assert change.people == len(present) <= 8


def test_cameras_that_were_replaced_leave_room_for_new_ones_but_an_outage_loses_nothing():
    engine, steps = Engine(chain_model()), [(3, [person(1)]), (3, "empty")]

    def visit(day, *cameras):
        engine.process(in_order(*(film(steps, camera, day * 90_000, run_id=day) for camera in cameras)))
        return engine.zones["hall"].people

    for day in range(MAX_MAPPED + 2):
        people = visit(day, "north", f"cam{day}")
    last = f"cam{day}"
    assert set(people.views) == set(people.evidence.floor.cameras) == {"north", last}
    assert len(visit(day + 3, "north").views) == 2
