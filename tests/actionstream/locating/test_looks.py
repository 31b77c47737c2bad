import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actionstream.locating.changes import changes_in
from actionstream.locating.looks import looks_of
from actionstream.locating.outlines import outlines_of
from producers.packer import Packer
from producers.sighting import Person, Sighting, Silhouette
from schemas.frames import MASK_SHAPE
from schemas.joints import JOINTS

ORIGIN_US = 10**15


def person(track, left=20, joints=None):
    """20 by 50 pixels, in a picture of 200 by 100."""
    return Person(track, Silhouette.cut(np.full((50, 20), 255, np.uint8), None, 100, left, 25), joints)


def looks(fps=20, **cameras):
    """Each camera has steps: how many seconds, and a state or the people in view."""
    records = []
    for name, steps in cameras.items():
        packer = Packer("hall", name, aspect=2)
        frames = [each for seconds, each in steps for _ in range(round(seconds * fps))]
        for n, each in enumerate(frames):
            sighting = Sighting(each) if isinstance(each, str) else Sighting("person", tuple(each))
            records += packer.add(ORIGIN_US + round(n * 1e6 / fps), sighting)
        records += packer.close()
    return list(looks_of(sorted(records, key=lambda record: record.end_us), ORIGIN_US))


def subjects(found, camera):
    """Who is in view, each time that it changes."""
    seen = [[each.subject for each in look.people] for look in found if look.camera == camera and look.people]
    return [now for before, now in zip([None, *seen], seen, strict=False) if now != before]


@given(st.integers(0, 1000), st.sampled_from([4, 12, 48]))
def test_an_outline_holds_exactly_the_cells_of_its_mask(seed, grain):
    noise = np.random.default_rng(seed).normal(size=(grain, grain))
    mask = (cv2.resize(noise, MASK_SHAPE[::-1], interpolation=cv2.INTER_CUBIC) > 0).astype(np.uint8)
    y, x = np.mgrid[: MASK_SHAPE[0], : MASK_SHAPE[1]] + 0.5
    inside = np.zeros(MASK_SHAPE, bool)
    for polygon in outlines_of(np.stack([1 - mask, mask, 0 * mask]))[1]:
        points = polygon * MASK_SHAPE[::-1]
        for (x1, y1), (x2, y2) in zip(points, np.roll(points, 1, axis=0), strict=True):
            if y1 != y2:
                inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    assert (inside == mask).all()


def test_coordinates_are_shares_of_the_picture_and_joints_last_until_the_next():
    joints = np.tile([0.3, 0.4, 0.1, 0.8], (len(JOINTS), 1))
    found = looks(north=[(0.5, [person(1)]), (0.05, [person(1, joints=joints)]), (1, [person(1)])])
    first, last = found[0].people[0], found[-2].people[0]
    assert first.box == pytest.approx([0.1, 0.25, 0.2, 0.75], abs=3e-4)
    (polygon,) = np.array(first.outline)
    assert [*polygon.min(axis=0), *polygon.max(axis=0)] == first.box
    assert (first.joints, last.joints_time_s) == (None, 0.5)
    assert last.joints["left_knee"] == pytest.approx([0.15, 0.4, 0.8], abs=3e-3)


def test_there_is_a_look_for_every_frame_change_of_state_and_second():
    found = looks(north=[(2.25, "empty"), (0.25, [person(1)]), (1.5, "abstaining"), (1.5, "offline")])
    assert [(look.time_s, look.state) for look in found] == [
        *((time_s, "empty") for time_s in (0, 1, 2)),
        *((time_s, "person") for time_s in (2.25, 2.3, 2.35, 2.4, 2.45)),
        *((time_s, "abstaining") for time_s in (2.5, 3)),
        *((time_s, "offline") for time_s in (4, 5)),
        (5.5, "ended"),
    ]


def test_a_slow_camera_and_a_missed_frame_lose_nobody():
    slow = looks(fps=2, north=[(2, [person(1)])])
    assert [look.time_s for look in slow if look.people] == [n / 4 for n in range(7)]
    both = [person(1), person(2, 150)]
    assert subjects(looks(north=[(0.1, both), (0.05, both[:1]), (0.1, both)]), "north") == [[1, 2]]


def test_cameras_share_numbers_and_no_number_is_used_again():
    found = looks(
        north=[(1, [person(7)]), (1, [person(7), person(8)]), (1, [person(8)]), (3, "empty"), (3, [person(9)])],
        east=[(0.5, "empty"), (1.5, [person(3)]), (4.5, "empty"), (2.5, [person(4), person(5)])],
    )
    assert subjects(found, "north") == [[1], [1, 2], [2], [3]]
    assert subjects(found, "east") == [[1], [3, 4]]


def test_a_track_keeps_its_number_and_never_shares_it_within_a_camera():
    steps = [(1, [person(1)]), (3, "offline"), (1, [person(1)]), (1, [person(2)]), (1, [person(2), person(1)])]
    assert subjects(looks(north=steps), "north") == [[1], [2, 1]]


def test_visits_in_records_with_no_track_ids_are_told_apart():
    steps = [(1, [person(0)]), (0.5, "empty"), (1, [person(0)]), (2, "empty"), (1, [person(0)])]
    assert subjects(looks(north=steps), "north") == [[1], [2]]


def test_changes_tell_of_visits_and_blindness_in_time_order():
    found = looks(
        north=[(1, [person(1)]), (0.5, "empty"), (0.5, [person(1, 170)]), (6, "empty")],
        east=[(1, "empty"), (1.5, [person(1, 90)]), (3.5, "offline"), (1, [person(1, 90)])],
    )
    assert [tuple(change) for change in changes_in(found)] == [
        (0, "hall/north", "subject 1 is in view on the left"),
        (1, "hall/east", "subject 1 came into view in the middle"),
        (1.95, "hall/north", "subject 1 left the view, last seen on the right"),
        (2.5, "hall/east", "cannot see: it has no picture"),
        (6, "hall/east", "sees again"),
        (6.95, "hall/east", "subject 1 is still in view in the middle"),
    ]


def test_a_gap_in_the_records_is_not_an_empty_room():
    found = [look for look in looks(north=[(12, "empty")]) if not 2 < look.time_s < 10]
    assert [(each.time_s, each.text) for each in changes_in(found)] == [(2, "cannot see: it sent nothing for 8 s")]
