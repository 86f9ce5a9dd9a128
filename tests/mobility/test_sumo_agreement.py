"""SUMO and the kinematic mobility drive the same layouts."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from v2xlab.bridge.contracts import Traffic
from v2xlab.bridge.mobility import make_mobility

pytestmark = pytest.mark.sumo

speeds_mps = st.floats(0, 100)
traffics = st.builds(
    lambda platoons, size, gap_m, speeds: Traffic(platoons, size, gap_m, *sorted(speeds)),
    st.integers(1, 26),
    st.integers(1, 8),
    st.floats(0.01, 100),
    st.tuples(speeds_mps, speeds_mps),
)


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(traffic=traffics, seed=st.integers(0, 2**64 - 1), slots=st.integers(0, 20_000))
@example(traffic=Traffic(55, 30, 1, 0, 45), seed=0, slots=10_000)  # platoons overtake through each other
@example(traffic=Traffic(3, 32, 100, 100, 100), seed=0, slots=60_000)
@example(traffic=Traffic(1, 2, 25, 30, 40), seed=0, slots=1_000_000)
@example(traffic=Traffic(2, 2, 25, 5e-324, 1e-310), seed=0, slots=200)  # SUMO cannot parse such numbers
def test_both_mobilities_give_the_same_scenes(play, map_name, traffic, seed, slots):
    traffic = replace(traffic, road_m=500)  # so that the highway's ends are reached
    with closing(make_mobility("sumo", map_name, traffic)) as sumo:
        driven = play(sumo, [3, 0], slots, seed)
    computed = play(make_mobility("kinematic", map_name, traffic), [3, 0], slots, seed)

    for field in ("slot", "node_id", "kind", "group", "speed_mps"):
        assert_array_equal(getattr(driven, field), getattr(computed, field))
    # SUMO's sums of steps round differently from one product.
    assert_allclose(driven.position_m, computed.position_m, rtol=0, atol=1e-7)
    assert_allclose(driven.odometer_m, computed.odometer_m, rtol=0, atol=1e-7)

    # SUMO's heading runs from a vehicle's rear to its front, so it lags for 0.1 m after a corner.
    corners_m = np.concatenate([road[1:] for road in sumo.terrain().roads if len(road) == 3])
    lagging_m = driven.position_m[np.abs(driven.heading_deg - computed.heading_deg) > 1e-6][:, None, :2]
    assert (np.abs(lagging_m - corners_m).sum(-1).min(-1) <= 0.1 + 1e-7).all()
