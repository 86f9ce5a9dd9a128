"""The downlink schedulers, against an independent implementation's figures and against exhaustive search."""

import itertools

import numpy as np
import pytest

import v2xlab
from v2xlab.agents import make_agent
from v2xlab.agents.evaluation import evaluate
from v2xlab.agents.schedulers.downlink_search import ByStation, ByVehicle, EverySet
from v2xlab.bridge.envs.config import EnvConfig

# Success in percent at 200 and at 350 KB, each from 300 layouts and within 2.7 points.
SUCCESS = {
    "random": (51.7, 4.4),
    "reuse-3": (65.0, 33.3),
    "round-robin": (67.7, 18.0),
    "least-remaining": (69.5, 36.6),
    "proportional-fair": (78.3, 26.9),
    "earliest-finish": (79.0, 52.4),
    "max-rate": (79.5, 47.5),
    "greedy": (98.5, 67.5),
}


@pytest.fixture(scope="module")
def score(fallback):
    def score(name, episodes, **values):
        config = EnvConfig.resolve("downlink", {"worlds": 128, **fallback, **values})
        return evaluate(config, make_agent("downlink", name, config.spec, {}, 0), 0, episodes).by_layout

    return score


@pytest.mark.slow
@pytest.mark.parametrize("name", SUCCESS)
def test_success_rates_match_an_independent_implementation(score, name):
    found = [100 * score(name, 256, payload_kb=kb)["success_rate"].mean() for kb in (200, 350)]
    np.testing.assert_allclose(found, SUCCESS[name], atol=4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "episodes", "percent"), [("random", 256, 23), ("round-robin", 256, 67), ("greedy", 24, 99)]
)
def test_the_literal_preset_matches_it_too(score, name, episodes, percent):
    found = score(name, episodes, preset="literal", payload_kb=350, subchannels=4)
    assert 100 * found["success_rate"].mean() == pytest.approx(percent, abs=4)


@pytest.mark.slow
@pytest.mark.parametrize("values", [{"preset": "3gpp"}, {"channel.report_delay_slots": 3}])
def test_greedy_leads_where_results_are_late_or_not_shannons(score, values):
    greedy, local = (score(name, 32, **values)["success_rate"].mean() for name in ("greedy", "earliest-finish"))
    assert greedy > local > 0.5


@pytest.mark.slow
def test_greedy_leads_in_a_large_overloaded_network(score):
    found = [score(name, 2, stations=6, vehicles_per_station=10) for name in ("greedy", "earliest-finish")]
    assert found[0]["success_rate"].mean() > found[1]["success_rate"].mean() > 0.3


@pytest.mark.parametrize("name", ["random", "proportional-fair", "greedy"])
def test_results_do_not_depend_on_the_batch(score, name):
    values = {"vehicles_per_station": [2, 1, 3], "payload_kb": 300, "v2v_pairs": 1}
    np.testing.assert_equal(score(name, 2, worlds=1, **values), score(name, 2, **values))


@pytest.mark.parametrize("name", ["round-robin", "earliest-finish", "max-rate"])
@pytest.mark.parametrize(("allocation", "used"), [("per_rb", [4, 4]), ("per_vehicle", [2, 3])])
def test_a_station_uses_all_that_it_may_and_no_block_twice(fallback, name, allocation, used):
    values = {"stations": 2, "vehicles_per_station": [2, 3], "subchannels": 4, "allocation": allocation}
    env = v2xlab.make("downlink", 0, worlds=5, **values, **fallback)
    env.step(make_agent("downlink", name, env.spec, {}, 0).act(env.reset(), env.view(), False))
    assert (env.view().blocks.any(axis=2).sum(axis=2) == used).all()


def rates(snr, blocks):
    """(A, V) by the paper's Eqs. 1, 3 and 4, in one world."""
    signal = np.einsum("avax->avx", snr) * blocks
    return np.log2(1 + signal / (1 + np.einsum("avkx,kx->avx", snr, blocks.sum(axis=1)) - signal)).sum(axis=2)


@pytest.mark.parametrize(
    ("search", "least"),
    [(EverySet, 1 - 1e-5), (ByStation, 0.9), (ByVehicle, 0.9)],
    ids=["exact", "stations", "vehicles"],
)
def test_searches_against_trying_every_pattern(fallback, search, least):
    worlds, width = 6, 2 if search is ByVehicle else 1
    env = v2xlab.make("downlink", 0, worlds=worlds, vehicles_per_station=2, subchannels=width, **fallback)
    env.reset()
    snr = (env.oracle().gain * 10**13.7).transpose(1, 2, 3, 4, 0)
    weights = np.random.default_rng(0).random((3, 2, worlds))
    searcher = search(env.view())
    blocks, rate = searcher.best(searcher.prepare(snr.astype(np.float32, order="C")), weights.astype(np.float32))
    options = np.eye(3, 2)  # the first vehicle or block, the second, or none
    patterns = [options[list(at)].reshape(3, 2, width) for at in itertools.product(range(3), repeat=3 * width)]
    best = 0
    for w in range(worlds):
        np.testing.assert_allclose(rate[..., w], rates(snr[..., w], blocks[..., w]), rtol=1e-4)
        best += max((rates(snr[..., w], pattern) * weights[..., w]).sum() for pattern in patterns)
    assert least <= (rate * weights).sum() / best <= 1 + 1e-5


@pytest.mark.slow
def test_nineteen_cells_of_ten_run(score):
    found = score("earliest-finish", 2, stations=19, vehicles_per_station=10, payload_kb=50)
    assert (found["vehicles"] == 190).all() and (found["success_rate"] > 0.5).all()
