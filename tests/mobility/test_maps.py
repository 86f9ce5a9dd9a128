"""The maps' geometry, and the distribution of layouts on them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from v2xlab.bridge.contracts import Traffic
from v2xlab.sumo_maps import NETWORKS

SIGNIFICANCE = 1e-4  # the draws are seeded, so a test passes always or never
HEADINGS_DEG = {"crossroads": [180, 0, 270, 90] * 2, "grid": [180, 0, 270, 90] * 2, "highway": [90, 270] * 3}
# Of the first platoons: each lane's fixed coordinate, and the range of the leader's other one.
START_LANES_M = {
    "crossroads": ([-1.75, 1.75, 1.75, -1.75, -5.25, 5.25, 5.25, -5.25], [(-250, 250)] * 8),
    "grid": (
        [247.375, 125.875, 217.375, 430.375, 372.375, 250.875, 433.875, 646.875],
        [(3.5, 649.5), (0, 646), (3.5, 375), (0, 371.5)] * 2,
    ),
    "highway": ([-2, 2, -6, 6, -10, 10], [(2100, 2500), (2500, 2900)] * 3),
}


def test_links_are_long_axis_parallel_and_lead_on(map_name):
    network = NETWORKS[map_name]()

    for link, successors in zip(network.links, network.successors, strict=True):
        assert len(link.shape) in (2, 3)
        assert link.length_m > 100
        assert all((a.real == b.real) != (a.imag == b.imag) for a, b in pairwise(link.shape))
        assert sum(network.links[k].probability for k in successors) == pytest.approx(1)


def test_leaders_start_uniformly_on_their_lanes_at_independent_uniform_speeds(make, traffic, map_name):
    headings_deg = HEADINGS_DEG[map_name]
    scene = make("kinematic", map_name, replace(traffic, platoons=len(headings_deg))).reset(0, np.arange(4_000), 0)

    leaders_m, speed_mps = scene.position_m[:, :-1:5], scene.speed_mps[:, :-1:5]
    assert (scene.heading_deg[:, :-1:5] == headings_deg).all()
    assert_array_equal(scene.speed_mps[:, :-1], np.repeat(speed_mps, 5, axis=1))
    shares = list((speed_mps.T - 10) / 5)
    for platoon, (lane_m, (low_m, high_m)) in enumerate(zip(*START_LANES_M[map_name], strict=True)):
        across = headings_deg[platoon] // 90 % 2
        assert (leaders_m[:, platoon, across] == lane_m).all()
        shares.append((leaders_m[:, platoon, 1 - across] - low_m) / (high_m - low_m))
    assert 0 <= np.min(shares) < np.max(shares) <= 1
    assert min(stats.kstest(share, "uniform").pvalue for share in shares) > SIGNIFICANCE
    assert_allclose(np.corrcoef(shares), np.eye(2 * len(headings_deg)), atol=4 / np.sqrt(4_000))


@pytest.mark.parametrize(("map_name", "lanes"), [("crossroads", 8), ("grid", 24)])
def test_platoons_share_a_lane_only_when_all_are_taken(make, map_name, lanes):
    scene = make("kinematic", map_name, Traffic(50, 1, 1, 0, 0)).reset(0, np.arange(1), 0)

    heading_deg, (x_m, y_m, _) = scene.heading_deg[0, :-1], scene.position_m[0, :-1].T
    taken = list(zip(heading_deg, np.where(heading_deg % 180, y_m, x_m), strict=True))
    assert len(set(taken[:lanes])) == lanes
    assert taken[lanes:] == taken[:-lanes]


def test_a_platoon_on_the_grid_turns_into_each_lane_it_crosses_with_probability_0_4(make, play):
    run = play(make("kinematic", "grid", Traffic(2, 1, 1, 50, 50)), range(6_000), 4_500)

    # Those that start north on x = 125.875 before the street at y = 216.5, where they first are off that stretch.
    x_m, y_m, _ = np.moveaxis(run.position_m[:, run.position_m[0, :, 1, 1] < 213, 1], -1, 0)
    turned = (x_m != 125.875) & (y_m < 220)
    lane_m = np.where(turned.any(0), y_m[turned.argmax(0), np.arange(y_m.shape[1])], np.inf)
    lanes_m, counts = np.unique(lane_m, return_counts=True)
    assert_array_equal(lanes_m, [213.875, 215.625, 217.375, 219.125, np.inf])
    expected = np.array([0.4, 0.6 * 0.4, 0.6**2 * 0.4, 0.6**3 * 0.4, 0.6**4])
    assert stats.chisquare(counts, expected * counts.sum()).pvalue > SIGNIFICANCE
