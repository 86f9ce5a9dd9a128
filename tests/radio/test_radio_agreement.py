"""The radios are one experiment: slot by slot, with the same draws."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from v2xlab.bridge.radio import links, listeners, losses, nearby
from v2xlab.bridge.radio.config import PRESETS, ChannelConfig

CHANGES = {
    "v2v_loss": "literature",
    "carrier_ghz": 5.9,
    "subchannel_hz": 1.08e6,
    "noise_dbm": -95.0,
    "vehicle_gain_dbi": -2.0,
    "station_gain_dbi": 14.0,
    "vehicle_noise_figure_db": 4.0,
    "station_noise_figure_db": 11.0,
    "v2v_shadowing_db": 7.0,
    "v2i_shadowing_db": 1.0,
    "v2v_decorrelation_m": 0.1,
    "v2i_decorrelation_m": 333.0,
    "fading": False,
    "fading_hold_slots": 7,
    "report_delay_slots": 2,
    "quick_shadowing": True,
    "site_correlation": 0.5,
    "blockage_m": 3.0,
    "range_m": 300.0,
    "fading_model": "jakes",
    "fading_db": 5.0,
    "link": "blocks",
    "half_duplex": True,
    "in_band_emission": True,
    "sensitivity_dbm": -90.0,
    "control_gain_db": 8.0,
}
MODELS = {
    "3gpp": PRESETS["3gpp"] | {"subchannel_hz": 2.16e6, "noise_dbm": -110.7},
    "3gpp-near": PRESETS["3gpp"] | {"range_m": 400.0, "blockage_m": 3.0, "fading_hold_slots": 7},
    "gonzalez-martin": PRESETS["gonzalez-martin"] | {"fading_db": 5.0},
    "gonzalez-martin-far": PRESETS["gonzalez-martin"] | {"range_m": 0.0, "subchannels": 2},
}


@pytest.fixture
def play(start, random_scene, random_sent):
    """Every report and set of gains of a random run, in which N, T and R keep changing."""

    def play(backend, seed=0, worlds=4, subchannels=3, slots=60, **channel):
        rng = np.random.default_rng(seed)
        layouts = rng.integers(2**63, size=worlds)
        scene = random_scene(rng, worlds, 1)
        radio = start(backend, scene, subchannels, seed=seed, layouts=layouts, sensing=seed % 2 == 0, **channel)
        results = []
        for slot in range(slots):
            if slot % 10 == 0:
                nodes = rng.integers(1, 30)
                radio.place(random_scene(rng, worlds, nodes, slot))
                pairs = rng.integers(-1, nodes, (worlds, 20, 2))
            results.append(radio.gains(pairs))
            results.append(radio.transmit(random_sent(rng, worlds, nodes, subchannels, *rng.integers(0, 9, 2))))
        radio.close()
        return [result for result in results if result is not None]

    return play


def assert_agree(results, references):
    for result, reference in zip(results, references, strict=True):
        for name, value, expected in zip(result._fields, result, reference, strict=True):
            if isinstance(expected, np.ndarray) and expected.dtype == float:
                assert_allclose(value, expected, rtol=1e-6, atol=0, err_msg=name, strict=True)
            else:
                assert_array_equal(value, expected, err_msg=name, strict=True)


def test_every_setting_is_compared():
    in_both = {name for name in ChannelConfig.model_fields if not name.startswith("lte_")} - {"path_loss_fn"}
    assert set(CHANGES) == in_both


@pytest.mark.ns3
@pytest.mark.parametrize(
    "changed", [(), *((name,) for name in CHANGES), tuple(CHANGES)], ids=lambda c: "+".join(c)[:30]
)
def test_ns3_agrees_with_numpy(play, changed):
    channel = {name: CHANGES[name] for name in changed}
    assert_agree(play("ns3+shm", **channel), play("numpy", **channel))


@pytest.mark.ns3
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("model", MODELS)
def test_ns3_agrees_with_numpy_under_each_preset(play, model, seed):
    assert_agree(play("ns3+shm", seed, **MODELS[model]), play("numpy", seed, **MODELS[model]))


@pytest.mark.parametrize("model", [{}, MODELS["3gpp"], MODELS["gonzalez-martin-far"]])
def test_a_range_that_holds_every_node_changes_nothing(play, monkeypatch, model):
    unlimited = play("numpy", slots=30, **model)
    assert_equal(play("numpy", slots=30, **model | {"range_m": 1e4}), unlimited)
    monkeypatch.setattr(nearby, "BUSY_SHARE", -1)
    monkeypatch.setattr(nearby, "BATCH", 100)
    assert_equal(play("numpy", slots=30, **model | {"range_m": 1e4}), unlimited)


@pytest.mark.ns3
@settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 2**63 - 1),
    worlds=st.integers(1, 20),
    subchannels=st.integers(1, 12),
    carrier_ghz=st.floats(0.1, 100),
    noise_dbm=st.floats(-200, 0),
    vehicle_gain_dbi=st.floats(-50, 50),
    v2v_shadowing_db=st.floats(0, 20),
    v2v_loss=st.sampled_from(["standard", "literature", "gonzalez-martin"]),
    range_m=st.sampled_from([0, 0.5, 20, 500]),
    fading_model=st.sampled_from(["rayleigh", "jakes", "log-normal"]),
    half_duplex=st.booleans(),
    in_band_emission=st.booleans(),
)
def test_ns3_agrees_with_numpy_over_the_range_of_the_settings(play, **options):
    assert_agree(play("ns3+shm", slots=20, **options), play("numpy", slots=20, **options))


@pytest.mark.ns3
def test_the_transports_give_identical_results(play):
    assert_equal(play("ns3+zmq"), play("ns3+shm"))


@pytest.mark.parametrize(("seed", "model"), [(0, {}), (1, {}), (2, {}), (3, MODELS["3gpp"])])
def test_numpys_dense_and_sparse_paths_are_identical(play, monkeypatch, seed, model):
    monkeypatch.setattr(listeners, "DENSE_LIMIT", np.inf)
    dense = play("numpy", seed, **model)
    monkeypatch.setattr(listeners, "DENSE_LIMIT", -1)
    assert_equal(play("numpy", seed, **model), dense)
    for module in (links, listeners, losses):
        monkeypatch.setattr(module, "PIECE", 50)
    assert_equal(play("numpy", seed, **model), dense)
