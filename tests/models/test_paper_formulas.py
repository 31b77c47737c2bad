"""Each formula of the two papers, on cases small enough to work out on paper."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from models.papers import momentum, scorers
from models.papers.changes import PIXELS_PER_HEIGHT, changes
from models.papers.examples import NO_ACTION, Examples
from models.papers.momentum import Momentum, Travel, angular_transform, corrected, stripe_velocities, travel_of
from models.papers.motion_energy import Lmei, gradient_histograms
from models.papers.scoring import fuse, view_scores
from models.views import configurations, nearest_view
from schemas.frames import MASK_SHAPE, MOTION_SHAPE, Frames


def blocks(boxes, step_us=100_000):
    """A filled rectangle in each frame: (left, top, width, height) in the methods' pixels."""
    count = len(boxes)
    pictures = np.ones((count, *MASK_SHAPE), np.uint8), np.zeros((count, *MOTION_SHAPE), np.uint8)
    return Frames(np.arange(count) * step_us, np.array(boxes, np.float32) / PIXELS_PER_HEIGHT, *pictures)


def steps_of(descriptor, frames):
    memory = {}
    return [descriptor.step(change, memory) for change in changes(frames, memory)]


def picture_of(descriptor, frames):
    steps = steps_of(descriptor, frames)
    return descriptor.pictures(steps, [len(steps)])


def test_lmei_adds_absolute_differences_over_the_enclosing_box():
    # A bar 10 wide goes to the right and comes back, in a box of 70 x 70. Signed differences would cancel.
    there_and_back = blocks([(20, 20, 10, 70), (80, 20, 10, 70), (20, 20, 10, 70)])
    grid = picture_of(Lmei(7), there_and_back)
    assert grid[0, 0].tolist() == [[10, 0, 0, 0, 0, 0, 10]] * 7  # two changes in 0.2 s
    assert Lmei(7).describe(grid)[0, :2] == pytest.approx([math.sqrt(10 / math.sqrt(140)), 0])


def test_lmei_does_not_depend_on_size_or_repetitions():
    small = picture_of(Lmei(7), blocks([(0, 0, 35, 35), (0, 10, 35, 25)]))
    large = picture_of(Lmei(7), blocks([(40, 40, 70, 70), (40, 60, 70, 50)] * 3))
    assert small == pytest.approx(large)
    assert small[0, 0, :, 0].tolist() == [10, 10, 0, 0, 0, 0, 0]


def test_each_window_of_a_growing_series_has_its_own_box():
    steps = steps_of(Lmei(2), blocks([(0, 0, 10, 20), (10, 0, 10, 20), (30, 0, 10, 20)]))
    short, long = Lmei(2).pictures(steps, [1, 2])[:, 0, 0]
    assert short.tolist() == [10, 10]
    assert long.tolist() == [7.5, 2.5]  # the four columns change 1, 2, 0 and 1 times in 0.2 s


def test_a_fast_camera_is_thinned_and_a_gap_is_no_step():
    assert len(list(changes(blocks([(0, 0, 9, 9)] * 61, step_us=16_667), {}))) == 15
    assert not list(changes(blocks([(0, 0, 9, 9), (50, 0, 9, 9)], step_us=700_000), {}))


def test_hog_of_one_bright_pixel():
    image = np.zeros((1, 4, 4), np.float32)
    image[0, 1, 1] = 4
    # Its four neighbours slope towards it. Those to its left and above share its cell.
    expected = np.zeros((2, 2, 8))
    expected[0, 0, 0] = expected[0, 0, 2] = expected[0, 1, 4] = expected[1, 0, 6] = 1
    assert gradient_histograms(image, 2).reshape(2, 2, 8) == pytest.approx(expected, abs=1e-5)
    assert gradient_histograms(image, 1)[0] == pytest.approx([0.25, 0] * 4, abs=1e-5)


def test_hog_shares_a_gradient_between_its_two_bins():
    y, x = np.mgrid[:3, :3]
    angle = math.radians(-15)  # a third of the way from bin 0 to bin 7
    ramp = (x * math.cos(angle) + y * math.sin(angle)).astype(np.float32)
    middle = gradient_histograms(ramp[None], 3).reshape(9, 8)[4]
    assert middle == pytest.approx([4 / 3, 0, 0, 0, 0, 0, 0, 2 / 3], abs=1e-5)


def points(*pairs):
    return np.array(pairs).T


def test_a_stripe_moves_as_its_centre_of_gravity_does():
    before = points((0, 0), (4, 9), (7, 12), (7, 45))
    after = points((5, 3), (7, 15), (9, 25), (3, 44), (5, 46))
    # Stripe 1 stands still. Stripes 2 and 3 have no shift, and take the nearest that is not zero.
    assert stripe_velocities(before, after, 10) == [3, 0, 3, -3, -3]
    assert stripe_velocities(points((1, 1)), points((1, 25)), 10) == [0, 0, 0]


def test_momentum_is_mass_times_speed_averaged_over_time():
    # A block of 27 x 27 is taken for a body 72.9 high. It moves 3 pixels a frame, so 162 pixels change.
    templates = picture_of(Momentum(10, None, False), blocks([(3 * i, 30, 27, 27) for i in range(6)]))[0]
    cell_area = (2 * momentum.REACH * 72.9 / momentum.SIDE) ** 2
    moving_frames, speed, seconds = 4, 30 / 72.9, 0.5
    assert templates[0].sum() == pytest.approx(moving_frames * 162 / cell_area * speed / seconds)
    assert not templates[1].any()
    rows, columns = np.nonzero(templates[0])
    assert rows.min() + rows.max() == columns.min() + columns.max() == momentum.SIDE - 1  # centred on its mass


def test_falling_makes_only_vertical_momentum():
    horizontal, vertical = picture_of(Momentum(10, None, False), blocks([(30, 3 * i, 27, 27) for i in range(6)]))[0]
    assert vertical.any()
    assert not horizontal.any()


@pytest.mark.parametrize("sectors", [32, None])
def test_left_and_right_travel_have_the_same_description(sectors):
    descriptor = Momentum(10, sectors, True)
    templates = np.random.default_rng(0).random((1, 2, momentum.SIDE, momentum.SIDE), np.float32)
    assert descriptor.describe(templates) == pytest.approx(descriptor.describe(templates[..., ::-1]), abs=1e-4)
    assert descriptor.describe(templates).shape[1] == descriptor.size > 100


def test_the_angular_transform_weights_distance_by_value():
    template = np.zeros((4, 4), np.float32)
    template[0, 3], template[1, 2], template[3, 0] = 3, 1, 8
    far, near = math.hypot(0.75, 0.75), math.hypot(0.25, 0.25)
    moment, distance = angular_transform(template, 4)
    assert moment == pytest.approx([(3 * far + near) / 4, 0, 8 * far / 4, 0])
    assert distance == pytest.approx([(3 * far + near) / 4, 0, far, 0], abs=1e-5)


@given(st.floats(-9, 9), st.floats(-9, 9))
def test_an_angle_of_zero_leaves_the_velocities_alone(vx, vy):
    assert corrected(vx, vy, Travel()) == (vx, vy)


def test_an_angle_of_zero_leaves_the_templates_alone():
    velocities = np.random.default_rng(0).normal(size=(2, momentum.SIDE, momentum.SIDE)).astype(np.float32)
    speeds = np.abs(velocities) + 1
    assert momentum.corrected_templates(speeds, velocities, Travel()) == pytest.approx(speeds, abs=1e-5)


def test_the_correction_restores_the_speed_and_removes_the_slope():
    assert corrected(2.0, 1.5, Travel(math.radians(60), 0.5)) == pytest.approx((4, 0.5))
    ones = np.ones((momentum.SIDE, momentum.SIDE), np.float32)
    # Vertically: 1 of drift along the path, and 3 to and fro.
    speeds, velocities = np.array([2 * ones, 4 * ones]), np.array([2 * ones, ones])
    templates = momentum.corrected_templates(speeds, velocities, Travel(math.radians(60), 0.5))
    assert templates == pytest.approx(np.array([4 * ones, 3 * ones]))


def walker(across, away):
    """Seen through the supposed lens from 1 body height above the body's middle."""
    focal = momentum.FOCAL_LENGTH * PIXELS_PER_HEIGHT
    places = [(across * t, 8 + away * t) for t in np.linspace(-0.5, 0.5, 11)]
    return [{"time_us": i, "body": [focal * x / z, focal / z, focal / z]} for i, (x, z) in enumerate(places)]


def test_the_paths_angle_comes_from_the_change_of_size():
    assert travel_of(walker(1, 1)) == pytest.approx((math.radians(45), -1 / 8), abs=0.01)
    assert travel_of(walker(-2, 0)) == pytest.approx((0, 0), abs=1e-9)
    assert travel_of(walker(0.2, 1)) == Travel()  # too little travel to tell


def examples_of(*groups):
    values = np.concatenate(groups).astype(np.float32)
    actions = np.repeat([*range(len(groups) - 1), NO_ACTION], [len(group) for group in groups])
    return Examples(values, actions, np.full(len(values), np.nan), np.ones(len(values)))


def test_lda_scores_1_at_the_actions_mean_and_falls_with_the_distance_towards_the_rest():
    cloud = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
    examples = examples_of(np.add(cloud, [10, 0]), cloud)
    fitted = scorers.fit_two_class(examples, 1, 1, "lda", lambda _: None)
    scores = view_scores(np.array([[10, 0], [10, 7], [5, 0], [15, 0], [0, 0]]), *fitted, "distance").ravel()
    halfway, others = (math.exp(-((share / scorers.TOLERANCE) ** 2) / 2) for share in (0.5, 1))
    assert scores == pytest.approx([1, 1, halfway, 1, others], abs=1e-4)


@pytest.mark.parametrize("classifier", ["svm", "logistic", "bayes"])
def test_the_other_scorers_give_the_true_probability(classifier):
    right, wrong = np.random.default_rng(0).normal(size=(2, 3000, 2))
    fitted = scorers.fit_two_class(examples_of(np.add(right, [2, 0]), wrong), 1, 1, classifier, lambda _: None)
    scores = view_scores(np.array([[0, 0], [1, 0], [2, 1]]), *fitted, "sigmoid").ravel()
    assert scores == pytest.approx([1 / (1 + math.exp(2 - 2 * x)) for x in (0, 1, 2)], abs=0.03)


@pytest.mark.parametrize("reduce", [True, False])
def test_the_nearest_mean_wins(reduce, monkeypatch):
    monkeypatch.setattr(scorers, "NEAREST_SHRINKAGE", 0.0)
    random = np.random.default_rng(1)
    mixing = random.normal(size=(6, 6))
    examples = examples_of(*(random.normal(size=(40, 6)) @ mixing + random.normal(size=6) for _ in range(4)))
    classes, queries = examples.actions % 4, 2 * random.normal(size=(200, 6))
    project = LinearDiscriminantAnalysis().fit(examples.values, classes).transform if reduce else np.asarray
    means = np.array([project(examples.values[classes == each]).mean(0) for each in range(4)])
    nearest = np.linalg.norm(project(queries)[:, None] - means, axis=2).argmin(1)
    scores = view_scores(queries, *scorers.fit_nearest_mean(examples, 3, 1, reduce), "nearest")
    assert scores[:, 0].argmax(1).tolist() == nearest.tolist()


def test_views_and_configurations():
    assert nearest_view([0, 22, 23, 180, 350], 0, 8).tolist() == [0, 0, 1, 4, 0]
    facings_deg, views = configurations((10, 100), 4)
    assert dict(zip(facings_deg, views.tolist(), strict=True)) == {10: [0, 3], 100: [1, 0], 190: [2, 1], 280: [3, 2]}


def one_action(*cameras):
    return np.array(cameras, float)[:, None, :, None]


def test_fusion_keeps_the_best_configuration_and_not_each_cameras_best_view():
    scores = one_action([0.9, 0.6, 0, 0], [0.5, 0.8, 0, 0.1])
    assert [each.item() for each in fuse(scores, [0, 90])] == pytest.approx([0.6 + 0.5, 90])
    assert fuse(scores, [0, None])[0] == fuse(scores, [None, None])[0] == pytest.approx(0.9 + 0.8)


def test_two_cameras_may_share_a_view():
    assert fuse(one_action([0.1, 0.7, 0, 0], [0.2, 0.6, 0, 0.9]), [0, 10])[0] == pytest.approx(0.7 + 0.6)


BEARINGS = st.lists(st.none() | st.integers(0, 720).map(lambda half: half / 2), min_size=1, max_size=8)


@given(BEARINGS, st.integers(1, 12), st.floats(-720, 720), st.randoms())
def test_fusion_ignores_the_cameras_order_and_common_zero(bearings, views, turn, random):
    scores = np.random.default_rng(0).random((len(bearings), 2, views, 3))
    order = random.sample(range(len(bearings)), len(bearings))
    turned = [None if bearings[at] is None else bearings[at] + turn for at in order]
    assert fuse(scores[order], turned)[0] == pytest.approx(fuse(scores, bearings)[0])
