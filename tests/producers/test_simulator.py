from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from producers.simulator import ACTIONS, Camera, perform, ring, sightings, simulate, write_session
from producers.simulator import skeleton as sk
from producers.simulator.scenes import random_scene, read_captures
from schemas.errors import UserError
from schemas.frames import Frames
from schemas.labels import read_labels
from schemas.site import read_site

seeds = st.integers(0, 2**32)


def during(show):
    label = show.labels[-1]
    return show.cut(label.start_s, label.end_s).joints


def boxes(show, camera):
    return np.array([each.silhouette.box for _, each in sightings(show, camera) if each.silhouette])


@given(st.lists(st.sampled_from([*ACTIONS, "other", "idle", "stand"]), min_size=1, max_size=4), seeds)
def test_any_script_gives_a_rigid_figure_that_moves_smoothly_on_the_floor(script, seed):
    show = perform(script, seed)
    bones = np.linalg.norm(show.joints - show.joints[:, sk.PARENTS], axis=2)
    assert np.allclose(bones, show.body.bones * show.body.scale)
    assert -0.1 < sk.clearance(show.joints).min() < 0.05
    assert np.linalg.norm(np.diff(show.joints, axis=0), axis=2).max() * sk.RATE < 20
    done = iter(label.action for label in show.labels)
    assert all(step in done for step in script if step not in ("idle", "stand"))
    times = [0, *(time for label in show.labels for time in (label.start_s, label.end_s)), show.duration_s]
    assert times == sorted(times)


@settings(max_examples=10)
@given(seeds)
def test_actions_do_what_their_names_say(seed):
    def joints(action):
        return during(perform([action], seed))

    clap = joints("clap")
    assert np.linalg.norm(clap[:, sk.L_WRIST] - clap[:, sk.R_WRIST], axis=1).min() < 0.22
    assert sk.clearance(joints("jump")).max() > 0.01
    assert joints("bend")[:, [sk.L_WRIST, sk.R_WRIST], 1].min() < 0.8
    assert joints("kick")[:, [sk.L_ANKLE, sk.R_ANKLE], 1].max() > 0.2
    assert np.ptp(joints("jog")[:, sk.PELVIS], axis=0).max() < 0.2
    for action, sign in (("sit_down", -1), ("stand_up", 1)):
        pelvis = joints(action)[:, sk.PELVIS, 1]
        assert sign * (pelvis[-1] - pelvis[0]) > 0.15


@pytest.mark.parametrize(("facing_deg", "azimuth_deg", "way"), [(90, 0, 1), (270, 0, -1), (90, 180, -1), (180, 90, 1)])
def test_bearings_are_clockwise_from_above(facing_deg, azimuth_deg, way):
    show = perform(["walk"], 3, facing_deg=facing_deg)
    lefts = boxes(show, Camera(azimuth_deg=azimuth_deg))[:, 0]
    assert show.labels[0].facing_deg == facing_deg
    assert way * (lefts[-1] - lefts[0]) > 0.5


def test_the_figure_is_as_tall_as_the_lens_makes_it():
    show = perform([("stand", 1)], 1, radius_m=0.5)
    height = boxes(show, Camera(distance_m=20, height_m=0.95, lens_deg=8))[0, 3]
    assert height * 2 * 20 * np.tan(np.radians(4)) == pytest.approx(1.72 * show.body.scale, rel=0.08)


def test_records_are_repeatable_ordered_and_empty_while_nobody_is_there():
    show = perform([("empty", 2), "clap"], 5)
    records = simulate(show, ring(3), origin_us=0, damage=0.5)
    assert records == simulate(perform([("empty", 2), "clap"], 5), ring(3), origin_us=0, damage=0.5)
    assert [record.end_us for record in records] == sorted(record.end_us for record in records)
    assert {record.state for record in records if record.end_us <= 1_500_000} == {"empty"}
    assert {record.state for record in records if record.start_us >= 2_500_000} == {"person", "ended"}
    assert {record.azimuth_deg for record in simulate(show, ring(2), bearings=False)} == {None}


def test_hands_that_move_in_front_of_the_body_show_in_the_motion_plane():
    def inner_motion(step):
        show = perform([(step, 3)], 2, facing_deg=180, pause_s=(0.1, 0.1))
        return Frames.of(simulate(show, [Camera()])).motion[1:, 5:14, 8:16].mean()

    assert inner_motion("clap") > 5 * inner_motion("stand")


def test_a_session_reads_back_and_its_video_shows_the_same_figure(tmp_path):
    show, cameras = perform([("wave_two", 2)], 4, pause_s=(0.2, 0.2)), ring(2)
    write_session(tmp_path, show, cameras, "silhouettes")
    assert read_labels(tmp_path / "labels.csv") == show.labels
    assert [each.settings.azimuth_deg for each in read_site(tmp_path / "site.toml")] == [0, 90]
    with av.open(tmp_path / "cam2.mp4") as file:
        tops = [(frame.to_ndarray(format="gray") > 128).any(axis=1).argmax() / 240 for frame in file.decode(video=0)]
    assert tops == pytest.approx(boxes(show, cameras[1])[:, 1], abs=0.01)


def test_captured_motion_drives_the_figure(tmp_path):
    source = perform(["kick"], 1, facing_deg=0).joints
    np.savez(tmp_path / "motions.npz", **{"action/1/clap/1": source * 1000, "novel/x": np.zeros(3)})
    captures = read_captures(tmp_path / "motions.npz")
    assert list(captures) == ["clap"]
    assert during(perform(["clap"], 2, captures=captures))[:, [sk.L_ANKLE, sk.R_ANKLE], 1].max() > 0.3


@pytest.mark.parametrize(
    "content", [None, b"", b"words", {"action/1/clap/1": np.zeros((9, 20, 3))}, {"x": np.zeros(1)}]
)
def test_unusable_captures_are_named(tmp_path, content):
    path = tmp_path / "motions.npz"
    if isinstance(content, dict):
        np.savez(path, **content)
    elif content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=r"motions\.npz"):
        read_captures(path)


def test_an_unknown_step_is_refused():
    with pytest.raises(ValueError, match="moonwalk"):
        perform(["moonwalk"])


@settings(max_examples=15)
@given(seeds)
def test_a_random_scene_shows_its_figure(seed):
    scene = random_scene(seed, kind="spot")
    assert any(each.silhouette for _, each in sightings(scene.show, replace(scene.camera, fps=3), scene.damage))
