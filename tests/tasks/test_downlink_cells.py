"""The downlink task on scenes like those of a user's map, and its fluid bound against closed forms."""

import numpy as np
import pytest
from scipy.special import exp1

import v2xlab
from v2xlab.bridge.contracts import Band, Kind, Scene
from v2xlab.bridge.radio import make_radio
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.tasks.downlink.fluid import fluid_bound, mean_bits_per_hz
from v2xlab.bridge.tasks.downlink.model import DownlinkSettings
from v2xlab.bridge.tasks.downlink.task import DownlinkTask


def scene(slot, rows):
    """One world from (id, x) in each row; ids 0 and 1 are stations, and -1 is an empty row."""
    node_id, x_m = np.array(rows).T[:, None]
    kind = np.where((node_id == 0) | (node_id == 1), Kind.STATION, Kind.VEHICLE)
    zeros = np.zeros(node_id.shape)
    position_m = np.stack([x_m, zeros, np.where(kind == Kind.STATION, 25, 1.5)], axis=2)
    return Scene(slot, node_id, kind, np.full(node_id.shape, -1), position_m, zeros, zeros, zeros)


def test_rows_may_be_empty_change_hands_and_grow_between_episodes():
    channel = ChannelConfig(subchannel_hz=1e6, v2i_shadowing_db=0)
    task = DownlinkTask(DownlinkSettings(stations=2, payload_kb=10), 1, Band(8, 1e6, channel.noise_mw))
    radio, layouts = make_radio("numpy", channel, 8), np.arange(1)
    scenes = [
        [(7, 30), (0, 0), (-1, 0), (1, 1000), (8, 60)],
        [(-1, 0), (0, 0), (-1, 0), (1, 1000), (-1, 0)],
        [(9, 990), (0, 0), (10, 40), (1, 1000), (-1, 0), (11, 950), (12, 900), (13, 980)],
        [(-1, 0), (0, 0), (-1, 0), (1, 1000)],
    ]
    radio.reset(0, layouts)
    task.reset(0, layouts)
    radio.place(now := scene(0, scenes[0]))
    task.move(now, radio.gains)
    for episode, served in enumerate([[2, 0], [0, 0], [1, 3]]):
        task.begin_episode()
        step = task.observe(radio.gains)
        assert task.view().present[0].sum(axis=1).tolist() == served and step.acting.any() == any(served)
        for slot in range(100):
            sent = task.send(task.decode(np.full((1, 2, 8), 1 + slot % 3), "discrete"))
            task.receive(sent, radio.transmit(sent))
            if slot == 99:
                radio.place(now := scene(100 * (episode + 1), scenes[episode + 1]))
                task.move(now, radio.gains)
            step = task.observe(radio.gains)
            assert np.isfinite(step.obs).all()
        np.testing.assert_equal(task.metrics()["success_rate"], [1 if any(served) else np.nan])
        assert 100 * task.metrics()["reward"].item() == pytest.approx(4 * sum(served))


def test_mean_rates_under_rayleigh_fading_match_their_closed_forms():
    ratio, settings = np.array([0.5, 3.0, 1e3, 1e6]), DownlinkSettings()
    alone = np.exp(1 / ratio) * exp1(1 / ratio) / np.log(2)
    np.testing.assert_allclose(mean_bits_per_hz(settings, ratio, np.zeros((4, 1))), alone, rtol=2e-3)
    jammed = ratio / (ratio - 1) * np.log2(ratio)  # one interferer, far above the noise
    np.testing.assert_allclose(mean_bits_per_hz(settings, ratio * 1e5, np.full((4, 1), 1e5)), jammed, rtol=2e-3)


def test_one_cells_fluid_bound_serves_the_strongest_first(fallback):
    env = v2xlab.make("downlink", 0, worlds=8, stations=1, vehicles_per_station=5, payload_kb=400, **fallback)
    env.reset()
    snr = env.view().mean_snr[:, 0]
    episodes = 3.2e6 / (8e5 * np.exp(1 / snr) * exp1(1 / snr) / np.log(2))
    np.testing.assert_allclose(fluid_bound(env.view()), (np.sort(episodes).cumsum(axis=1) <= 1).mean(axis=1))


@pytest.mark.slow
def test_the_fluid_bound_matches_an_independent_implementation(fallback):
    env = v2xlab.make("downlink", 0, worlds=100, **fallback)
    env.reset()
    assert fluid_bound(env.view()).mean() == pytest.approx(0.938, abs=0.04)
