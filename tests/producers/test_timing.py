from functools import cache

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.engine import Engine
from models.metrics import detections_of
from models.registry import starter_model
from producers.extraction import ORIGIN_US
from producers.pipeline import Pipeline
from producers.simulator import Camera, perform, pictures
from producers.sources.picture import Picture
from producers.sources.timing import LiveClock, repair_times
from schemas.site import lone_camera, with_input

STEP = 50_000
TRUE = [n * STEP for n in range(200)]
BROKEN = ["some missing", "repeated in pairs", "clock restarts"]


def repaired(stamps, declared_step=40_000):
    pairs = list(repair_times(((stamp, n) for n, stamp in enumerate(stamps)), declared_step))
    assert [n for _, n in pairs] == list(range(len(stamps)))
    return [time for time, _ in pairs]


FAULTS = {
    "late start": lambda n, t: t + 10**9,
    "some missing": lambda n, t: None if n % 7 in (3, 4) else t,
    "missing from halfway": lambda n, t: t if n < 100 else None,
    "repeated in pairs": lambda n, t: t - n % 2 * STEP,
    "whole seconds only": lambda n, t: t // 10**6 * 10**6,
    "one goes back": lambda n, t: 0 if n == 90 else t,
    "one leaps ahead": lambda n, t: t + 20 * 10**6 * (n == 90),
    "clock restarts": lambda n, t: t % (80 * STEP),
    "clock slips back a little": lambda n, t: t - 6 * STEP * (n >= 90),
    "clock leaps by days": lambda n, t: t + 10**12 * (n >= 90),
    "clock stops": lambda n, t: min(t, 60 * STEP),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_stamps_give_the_true_times(fault):
    times = repaired([FAULTS[fault](n, t) for n, t in enumerate(TRUE)])
    assert np.abs(np.subtract(times, TRUE)).max() < STEP / 10


@given(st.lists(st.integers(1000, 30_000_000) | st.integers(16_000, 200_000), min_size=1, max_size=40))
def test_rising_stamps_are_kept_however_uneven(steps):
    stamps = np.cumsum([0, *steps, STEP, STEP]).tolist()
    assert repaired(stamps) == stamps


@given(st.lists(st.none() | st.integers(-(10**10), 10**10) | st.integers(0, 10**6), max_size=150))
def test_any_stamps_give_rising_times(stamps):
    times = repaired(stamps)
    assert times[:1] in ([], [0])
    assert (np.diff(times) > 0).all()


def placed(stamps, arrivals):
    clock = LiveClock()
    return np.array([clock.place(stamp, int(arrival)) for stamp, arrival in zip(stamps, arrivals, strict=True)])


@pytest.mark.parametrize("drift", [-2e-3, 0, 2e-3])
def test_live_times_lose_the_jitter_and_never_drift(drift):
    captured = 10**15 + np.arange(72_000) * STEP
    arrivals = captured + np.random.default_rng(0).exponential(30_000, len(captured))
    error = placed(((captured - 10**15) * (1 + drift)).astype(int).tolist(), arrivals) - captured
    assert np.abs(error[100:]).max() < 20_000  # the camera's clock is 7 s out by the end


def test_frames_that_were_held_up_keep_their_times():
    captured = 10**15 + np.arange(400) * STEP
    for first in range(100, 150, 5):
        arrivals = captured.copy()
        arrivals[first:] = np.maximum(arrivals[first:], captured[first] + 1_500_000)
        assert (placed((captured - 10**15).tolist(), arrivals) == captured).all()


@pytest.mark.parametrize("fault", [*FAULTS, "too slow", "too fast"])
def test_live_times_survive_faulty_stamps(fault):
    faults = FAULTS | {"too slow": lambda n, t: t // 2, "too fast": lambda n, t: t * 2}
    arrivals = 10**15 + np.array(TRUE)
    error = placed([faults[fault](n, t) for n, t in enumerate(TRUE)], arrivals) - arrivals
    assert np.abs(error[85:]).max() <= STEP


@cache
def recognised(fps, fault=None):
    show = perform([("bend", 3), ("jumping_jacks", 3)], seed=3, facing_deg=150, pause_s=(1, 1.2))
    images = pictures(show, Camera(fps=fps, size=(160, 120)), "silhouettes")
    damage, rng = FAULTS.get(fault, lambda n, t: t), np.random.default_rng(0)
    stamped = (
        (damage(n, round(n * 1e6 / fps)), av.VideoFrame.from_ndarray(image))
        for n, image in enumerate(images)
        if fault != "variable" or rng.random() < 0.4
    )
    (camera,) = with_input([lone_camera("rtsp://camera.example")], "silhouettes")
    records = Pipeline(camera).run((Picture(*pair) for pair in repair_times(stamped, 40_000)), ORIGIN_US)
    engine = Engine(starter_model())
    return detections_of(engine.process(records) + engine.finish(), ORIGIN_US)


@pytest.mark.parametrize(("fps", "fault"), [(5, None), (60, None), (30, "variable"), *((20, f) for f in BROKEN)])
def test_rates_and_faulty_stamps_give_the_same_actions(fps, fault):
    found = recognised(fps, fault)
    assert [each.action for each in found] == ["bend", "jumping_jacks"]
    assert [each.end_s for each in found] == pytest.approx([each.end_s for each in recognised(15)], abs=0.5)
