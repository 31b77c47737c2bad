"""The learned finder on real footage. None of it is from the test rooms."""

from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from producers.checkup import check_camera
from producers.vision import Extractor
from producers.vision.finders.search import Search
from producers.vision.motion.evidence import MotionModel
from producers.vision.pose import networks
from producers.vision.pose.estimator import Estimator
from producers.vision.pose.graph import Graph
from producers.vision.pose.landmarks import read_landmarks
from producers.weights import network_path
from schemas.joints import JOINTS
from schemas.site import Camera, CameraSettings
from tests.producers.real_rooms import FPS, Watcher, box_of, grainy, pictures, states, tracks


@pytest.fixture(scope="module")
def rooms(shared):
    return shared / "data/rooms"


@pytest.fixture
def fall(rooms):
    """A man walks in from the right, falls in the middle, and lies there."""
    return pictures(rooms / "coffee/01.mp4")


@pytest.fixture
def visit(rooms):
    """An empty room, and a woman who walks into it."""
    return pictures(rooms / "resting/190.mp4", 2, 7)


@pytest.fixture
def runs(monkeypatch):
    """Grows by one for each run of a network."""
    calls, cut = [], Estimator._cut
    monkeypatch.setattr(Estimator, "_cut", lambda *arguments: calls.append(1) or cut(*arguments))
    return calls


LYING = pytest.approx((0.234, 0.542, 0.622, 0.858), abs=0.08)  # the clip's last label


def test_one_track_goes_from_the_door_to_the_floor(fall):
    seen = Watcher().play(fall)
    assert (states(seen, 0, 0.2), states(seen, 0.8), tracks(seen)) == ({"empty"}, {"person"}, {1})
    assert box_of(seen[max(seen)]) == LYING


def test_joints_lie_on_the_body_from_head_to_ankles(visit):
    people = [sighting.people[0] for at_s, sighting in Watcher().play(visit).items() if at_s > 4]
    posed = [person for person in people if person.joints is not None]
    assert 0 < len(posed) < len(people)
    for person in posed:
        left, top, width, height = person.silhouette.box
        x, y = ((person.joints[:, :2] - (left, top)) / (width, height)).T
        assert person.joints.shape == (len(JOINTS), 4)
        assert ((x > -0.2) & (x < 1.2)).all()
        assert 0 < y[0] < 0.15 < y[JOINTS.index("left_hip")] < 0.8 < y[-2:].max() < 1.05


@pytest.mark.parametrize("gain", [1, 0.3])
@pytest.mark.parametrize(
    ("clip", "time_s"), [("resting/190.mp4", 25), ("resting/190.mp4", 10.4), ("bedrooms/s3-adl-07.mp4", 0)]
)
def test_somebody_who_is_there_from_the_start_and_never_moves_is_found(rooms, clip, time_s, gain):
    seen = Watcher().hold(pictures(rooms / clip, time_s, time_s + 0.1)[0], 40, lambda _: gain)
    assert (states(seen, 3), tracks(seen, 3)) == ({"person"}, {1})


def test_somebody_on_the_floor_stays_while_the_light_drifts_and_costs_few_looks(fall, runs):
    watcher = Watcher()
    watcher.play(fall)
    runs.clear()
    seen = watcher.hold(fall[-1], 20 * 60, lambda t: 1 - t / 2400 + 0.04 * np.sin(t / 9))
    assert (states(seen), tracks(seen)) == ({"person"}, {1})
    assert box_of(seen[max(seen)]) == LYING
    assert len(runs) < 0.25 * 20 * 60


@pytest.mark.parametrize(("gain", "state"), [(0.25, "person"), (0, "abstaining")])
def test_somebody_on_the_floor_outlasts_the_lights(fall, gain, state):
    watcher = Watcher()
    watcher.play(fall)
    dark = watcher.play([grainy(fall[-1], n, gain, noise=2 * gain) for n in range(120)], fps=4)
    light = watcher.hold(fall[-1], 30)
    assert (states(dark, 1), states(light, 1), tracks(dark) | tracks(light)) == ({state}, {"person"}, {1})


def test_six_visits_are_six_and_the_room_is_empty_between(visit):
    watcher, visitors = Watcher(), []
    entering = visit[round(1.8 * FPS) :]
    for _ in range(6):
        assert states(watcher.hold(visit[0], 8), 2) == {"empty"}
        visitors += tracks(watcher.play(entering + entering[::-1]))
    assert len(set(visitors)) == len(visitors) == 6


def test_an_empty_room_costs_few_looks(visit, runs):
    assert states(Watcher().hold(visit[0], 300)) == {"empty"}
    assert len(runs) < 0.15 * 300


def test_somebody_half_behind_a_table_is_found(visit):
    def behind_table(picture):
        picture = picture.copy()
        picture[125:215, 120:] = (40, 60, 90)
        return picture

    seen = Watcher().play(map(behind_table, visit))
    assert (states(seen, 3.6), tracks(seen)) == ({"person"}, {1})
    assert box_of(seen[max(seen)])[1] < 0.3


def test_the_dark_hides_nobody(rooms):
    assert states(Watcher().play(pictures(rooms / "dark/jump-1.mp4")), 0.6) == {"person"}


@pytest.mark.parametrize("clip", ["road", "trees", "web"])
def test_things_that_move_are_nobody(rooms, clip):
    assert tracks(Watcher().play(pictures(rooms / f"nobody/{clip}.mp4", 0, 15))) == set()


def test_two_people_who_shake_hands_keep_their_tracks(rooms):
    seen = Watcher().play(pictures(rooms / "pairs/handshake-04.mp4", 0, 3.6))
    sides = {
        tuple(person.track for person in sorted(sighting.people, key=lambda person: person.silhouette.box[0]))
        for at_s, sighting in seen.items()
        if at_s > 1
    }
    assert sides in ({(1, 2)}, {(2, 1)})
    assert seen[max(seen)].crowded


@pytest.mark.parametrize(("clip", "people"), [("coffee/07.mp4", 1), ("upfall/a08t1/cam2.mp4", 2)])
def test_furniture_beside_somebody_is_no_further_person_but_a_seated_onlooker_is(rooms, clip, people):
    assert len(tracks(Watcher().play(pictures(rooms / clip, 0, 5)))) == people


def test_a_track_does_not_stay_on_somebody_whom_its_person_hid(rooms):
    seen = Watcher().play(pictures(rooms / "corridor/multi/front.mp4", 44, 50))
    far, near = sorted(seen[min(at_s for at_s in seen if at_s > 1.5)].people, key=lambda each: each.silhouette.box[3])
    assert tracks(seen, 5.5) == {far.track} != {near.track}


def test_the_search_spends_few_runs_on_the_shadow_and_limbs_of_somebody_who_is_followed(fall, monkeypatch):
    watcher, tries, try_blob = Watcher(), [], Search._try_blob
    watcher.play(fall[: round(FPS)])
    monkeypatch.setattr(Search, "_try_blob", lambda *arguments: tries.append(1) or try_blob(*arguments))
    watcher.play(fall[round(FPS) :])
    assert len(tries) < (len(fall) / FPS - 1)


def test_a_late_camera_runs_the_networks_less_and_keeps_its_person(visit, runs):
    walking, counts = visit[round(3 * FPS) :], []
    for late in (False, True):
        watcher = Watcher()
        watcher.play(visit)
        watcher.play((walking[::-1] + walking) * 2, late=True)  # uses up the runs that it has saved
        runs.clear()
        assert states(watcher.play(walking[::-1] + walking, late=late)) == {"person"}
        counts.append(len(runs))
    assert 0 < counts[1] < 0.7 * counts[0]


def test_a_dark_body_is_no_shadow_where_the_camera_lifts_black():
    room = np.full((3, 120, 160), 128, np.uint8)
    room[0], room[0, :8, :8] = 38, 28
    picture = room.copy()
    picture[0, 30:90, 70:90] = 31
    motion = MotionModel(room, np.full((120, 160), 255, np.uint8))
    seen = motion.update(picture, motion.moved(picture), np.zeros((120, 160), np.uint8), [], 0.1)
    assert seen.changed[32:88, 72:88].all()


def test_the_outline_leaves_the_place_where_somebody_stood_in_the_first_picture(rooms):
    dim = [cv2.convertScaleAbs(each, alpha=0.4) for each in pictures(rooms / "bedrooms/s3-fall-19.mp4", 0, 4.4)]
    seen = Watcher().play(dim)
    tops = [box_of(sighting)[1] for at_s, sighting in seen.items() if sighting.people and (at_s < 1.5 or at_s > 3.6)]
    assert tops[0] < 0.2 < 0.5 < tops[-1]


def test_nobody_is_seen_in_an_excluded_part(fall):
    seen = Watcher(exclude=[[(0, 0), (0.75, 0), (0.75, 1), (0, 1)]]).play(fall)
    assert min(box_of(sighting)[0] for sighting in seen.values() if sighting.people) >= 0.74
    assert states(seen, 4.5) == {"empty"}


def test_cameras_in_threads_see_what_one_sees_alone(fall):
    def boxes(_):
        return [[each.silhouette.box for each in sighting.people] for sighting in Watcher().play(fall[:30]).values()]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(boxes, range(3))) == [boxes(0)] * 3


def makers_network(name):
    return networks.Network(network_path(name).read_bytes)


def test_the_trimmed_network_answers_as_the_makers_does(visit):
    crop = cv2.resize(visit[-1][:, 20:260, ::-1], (256, 256)) * np.float32(1 / 255)
    trimmed = Graph(network_path("pose_landmark").read_bytes())
    trimmed.keep_outputs(3)
    trimmed.skip_last_doubling()
    theirs, (points, score, logits) = makers_network("pose_landmark")(crop), networks.Network(trimmed.pack)(crop)
    assert points == pytest.approx(theirs[0], abs=0.01)
    assert score == pytest.approx(theirs[1], abs=1e-4)
    mask, their_mask = cv2.resize(logits, (256, 256)) > 0, theirs[2][..., 0] > 0
    assert (mask & their_mask).sum() > 0.85 * (mask | their_mask).sum() > 1000


@pytest.mark.parametrize("quick", [False, True])
def test_the_lighter_network_answers_nearly_as_the_makers_does(visit, quick):
    left, top, right, bottom = np.array(box_of([*Watcher().play(visit).values()][-1])) * (320, 240, 320, 240)
    side, centre = round(1.25 * (bottom - top)), ((left + right) / 2, (top + bottom) / 2)
    person = cv2.getRectSubPix(visit[-1], (side, side), centre)[..., ::-1]

    def crop(picture, pixels):
        return cv2.resize(picture, (pixels, pixels)) * np.float32(1 / 255)

    pixels = networks.QUICK_SIDE if quick else networks.LANDMARK_SIDE
    points, _, logits, heat = networks.landmark_networks[pixels](crop(person, pixels))
    ours, theirs = read_landmarks(points, heat, quick), makers_network("pose_landmark")(crop(person, 256))
    their_points = theirs[0].reshape(-1, 5)[:, :2]
    assert np.abs(ours.joints[1:, :2] - their_points[[*range(11, 17), *range(23, 29)]]).mean() < 5
    assert [*ours.hips, *ours.reach] == pytest.approx(their_points[33:35].ravel(), abs=12)
    mask, their_mask = cv2.resize(logits, (256, 256)) > 0, theirs[2][..., 0] > 0
    assert (mask & their_mask).sum() > 0.85 * (mask | their_mask).sum() > 1000


@pytest.mark.parametrize(
    ("clip", "rotate", "advice"),
    [("damaged/08-turned/cam.mp4", 0, ["180"]), ("coffee/05.mp4", 270, ["0"]), ("coffee/01.mp4", 0, [])],
)
def test_check_says_how_to_turn_a_camera(rooms, clip, rotate, advice):
    camera = Camera("room", "corner", CameraSettings(source=clip, finder="learned", rotate=rotate), rooms)
    assert [each.split()[-1] for each in check_camera(camera, 6).problems if "rotate" in each] == advice


@settings(max_examples=20)
@given(
    st.tuples(st.integers(2, 400), st.integers(2, 400)),
    st.sampled_from([0, 90]),
    st.lists(st.tuples(st.integers(0, 600_000), st.integers(0, 70), st.sampled_from([0, 0.2, 1, 1])), max_size=12),
)
def test_any_jumble_of_frames_gives_sound_sightings(rooms, size, rotation_deg, steps):
    extractor, time_us, fall = Extractor(finder="learned"), 0, pictures(rooms / "coffee/01.mp4")
    for step_us, index, gain in steps:
        time_us += step_us
        frame = av.VideoFrame.from_ndarray(cv2.convertScaleAbs(cv2.resize(fall[index], size), alpha=gain), "bgr24")
        if sighting := extractor.update(time_us, frame, rotation_deg):
            assert (sighting.state == "person") == bool(sighting.people)
            for person in sighting.people:
                left, top, width, height = person.silhouette.box
                assert 0 <= left < left + width <= extractor.aspect * 1.04
                assert 0 <= top < top + height <= 1 + 1e-9
                assert person.joints is None or np.isfinite(person.joints).all()
