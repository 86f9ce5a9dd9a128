"""Jakes and log-normal fading against their closed forms."""

import numpy as np
import pytest
from scipy import special, stats

WORLDS = 10_000
WAVELENGTH_M = 0.299792458 / 5.9


@pytest.fixture
def fades(start, scene_at, sent):
    """(slots, worlds, 2 subchannels) of one link."""

    def fades(slots, speeds_mps=(0, 0), worlds=WORLDS, move_at=None, **channel):
        def scene(slot):
            odometer_m = 70 + np.array(speeds_mps) * slot / 1000
            return scene_at([(0, 0), (50, 0)], worlds=worlds, slot=slot, speed_mps=speeds_mps, odometer_m=odometer_m)

        radio, pair = start("numpy", scene(0), 2, carrier_ghz=5.9, **channel), np.tile([[0, 1]], (worlds, 1, 1))
        silence, found = sent((0, [0, 0], [1]), worlds=worlds), []
        for slot in range(slots):
            if slot == move_at:
                radio.place(scene(slot))
            mean, now = radio.gains(pair)
            found.append(now[:, 0] / mean)
            radio.transmit(silence)
        return np.array(found)

    return fades


def test_jakes_fading_is_nearly_rayleigh_and_independent_between_subchannels(fades):
    gains = fades(1, (15, 10), 40_000, fading_model="jakes")[0]
    assert gains.mean() == pytest.approx(1, abs=0.015)
    assert stats.kstest(gains.ravel(), "expon").statistic < 0.012  # sixteen waves alone account for 0.007
    assert abs(np.corrcoef(gains.T)[0, 1]) < 0.02


@pytest.mark.parametrize("speeds_mps", [(3, 0), (0, 15), (4, 4), (15, 25)])
def test_jakes_fading_has_the_bessel_correlation_also_across_a_move(fades, speeds_mps):
    gains = fades(7, speeds_mps, move_at=2, fading_model="jakes").reshape(7, -1)
    turns = np.outer(np.arange(7) / 1000, speeds_mps) / WAVELENGTH_M
    expected = special.j0(2 * np.pi * turns).prod(axis=1) ** 2
    np.testing.assert_allclose(np.corrcoef(gains)[0], expected, rtol=0, atol=0.03)


def test_jakes_fading_stands_still_with_the_nodes(fades):
    gains = fades(3, worlds=10, fading_model="jakes")
    assert (gains == gains[0]).all()


def test_log_normal_fading_is_drawn_for_each_packet(fades):
    gains_db = 10 * np.log10(fades(2, fading_model="log-normal", fading_db=3))
    assert (gains_db[..., 0] == gains_db[..., 1]).all()
    assert stats.kstest(gains_db[..., 0].ravel() / 3, "norm").pvalue > 1e-3
    assert abs(np.corrcoef(gains_db[..., 0])[0, 1]) < 0.03
