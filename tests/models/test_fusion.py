import numpy as np
import pytest

from models.default.fusion import Fusion, first_configuration

VIEWS = 4


def fused(azimuths, favoured_views):
    """Each camera scores its one action 4 in the view that it favours and -4 elsewhere, and no action 0."""
    logits = np.full((len(azimuths), 1, 1 + VIEWS), -4, np.float32)
    logits[:, :, 0] = 0
    logits[np.arange(len(azimuths)), 0, 1 + np.array(favoured_views)] = 4
    facing_deg, views = first_configuration(tuple(azimuths), VIEWS)
    scores, turns = Fusion(1, VIEWS).fuse(logits, np.array(views), np.array([len(azimuths)]))
    return scores[0, 0, 1] - scores[0, 0, 0], None if facing_deg is None else (facing_deg + turns[0] * 90) % 360


def test_views_that_fit_one_facing_agree():
    # Facing 100: the camera that looks along 10 has view 1, and the one along 100 has view 0.
    odds, facing_deg = fused([10, 100], [1, 0])
    assert odds == pytest.approx(np.log(np.exp(4) + 3 * np.exp(-4)), abs=0.01)
    assert facing_deg == pytest.approx(100)


def test_views_that_fit_no_facing_cancel():
    assert fused([10, 100], [1, 1])[0] == pytest.approx(np.log(2 + 2 * np.exp(-4)), abs=0.01)


def test_without_bearings_each_camera_sums_out_its_own_view():
    odds, facing_deg = fused([None, None], [1, 1])
    assert odds == pytest.approx(np.log(np.exp(4) + 3 * np.exp(-4)), abs=0.01)
    assert facing_deg is None


def test_a_camera_without_a_bearing_leaves_the_facing_to_the_others():
    assert fused([None, 30], [0, 2])[1] == pytest.approx(210)
