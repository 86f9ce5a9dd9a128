"""The downlink task's own reward `airtime` and observation `cqi`, worked by hand."""

import numpy as np
import pytest

import v2xlab
from v2xlab.bridge.tasks.downlink import rewards
from v2xlab.bridge.tasks.downlink.model import FADED

NOISE_MW, POWER_MW = 10**-11.4, 10**2.3


@pytest.fixture(scope="module")
def downlink(fallback):
    return lambda **values: v2xlab.make("downlink", **{"seed": 0, **fallback, **values})


def airtime(env, left_slots, delivered_slots):
    """After the first slot, where every link carries 10 bit/s/Hz alone and 5 when all send: 8,000 bits a block."""
    env.reset()
    view = env.view()
    slot_bits = 8000.0 * (8 if view.settings.allocation == "per_rb" else 1)
    view.mean_snr, view.mean_sinr = np.full((1, 2, 3), 1023 / FADED), np.full((1, 2, 3), 31.0)
    view.delivered_bits, view.left_bits = (slot_bits * np.array([slots]) for slots in (delivered_slots, left_slots))
    view.v2v_delivered_bits, view.reported_slots = np.full(view.v2v_left_bits.shape, 4000.0), 1
    return rewards.airtime(view)


def test_airtime_pays_for_slots_of_work_that_can_still_count(downlink):
    # The first cell's links would end after 40, 135 and 235 of the 100 slots; the second needs 50 in all.
    left, delivered = [[39.5, 94.8, 99.7], [49.5, 0, 0]], [[0.5, 0.2, 0.3], [0.5, 0, 0]]
    found = airtime(downlink(stations=2), left, delivered)
    np.testing.assert_allclose(found.parts, [[[0.5 + 0.2 / 2], [0.5 * 0.5]]])
    np.testing.assert_allclose([found.team.item(), *found.reward[0]], 0.85)
    # With a block each, links do not queue; a pair's 1% of its payload is 1% of 100 / 3 slots.
    found = airtime(downlink(stations=2, allocation="per_vehicle", v2v_pairs=1), left, delivered)
    np.testing.assert_allclose(found.parts[0, :, 0], np.add([0.5 * 0.4 + 0.2 * 0.95 + 0.3, 0.5 * 0.5], 1 / 3))


@pytest.mark.parametrize(("share", "most"), [(1, 100), (0.36, 4)])
@pytest.mark.parametrize("allocation", ["per_rb", "per_vehicle"])
@pytest.mark.parametrize("delay", [0, 3])
def test_cqi_gives_the_expected_rate_under_the_coming_fading(downlink, share, most, allocation, delay):
    """A lone cell hears only noise, so its running rates settle at those of the mean signal."""
    expected = {"expected_share": share, "expected_max_bits_per_hz": most, "channel.report_delay_slots": delay}
    env = downlink(
        worlds=4, stations=1, density_per_km=4, payload_kb=1e4, observation_fn="cqi", allocation=allocation, **expected
    )
    steps = [env.reset(), *(env.step({"blocks": False}) for _ in range(25))]
    view = env.view()
    assert view.present.any() and not view.present.all() and all(np.isfinite(step.obs).all() for step in steps)
    links = steps[-1].obs[:, :, :, 1:].swapaxes(2, 3) if allocation == "per_rb" else steps[-1].obs
    usual, now = (
        np.minimum(share * np.log2(1 + snr), most) / 6
        for snr in (view.mean_snr[..., None] * FADED, view.gain * POWER_MW / NOISE_MW)
    )
    np.testing.assert_allclose(links[..., 15], 3 * (now - usual), atol=1e-4)
    np.testing.assert_allclose(links[..., 16], 2 * np.tanh(1.5 * now), atol=1e-4)
