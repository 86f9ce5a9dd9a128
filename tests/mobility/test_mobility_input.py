"""Bad input is refused in one line, before anything starts."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility import check_stretch


@pytest.mark.parametrize(
    ("name", "map_name", "message"),
    [
        ("kinematik", "grid", "Did you mean 'kinematic'"),
        ("sumo", "crossroad", "Did you mean 'crossroads'"),
        ("sumo", "", "Unknown map"),
        ("sumo", "x" * 5_000, "Unknown map"),
        ("sumo", "town.net.xml", "'town.net.xml' does not exist.*crossroads, grid"),
        ("kinematic", "~nobody-here/town", "does not exist"),
        ("kinematic", __file__, "is not a SUMO"),
    ],
    ids=["mobility", "map", "empty", "endless", "missing file", "missing home", "own file"],
)
def test_unknown_names(make, name, map_name, message):
    with pytest.raises(ConfigError, match=message) as caught:
        make(name, map_name)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("platoons", 0),
        ("platoon_size", 0),
        ("platoon_size", 402),
        ("gap_m", 0),
        ("gap_m", math.nan),
        ("gap_m", math.inf),
        ("min_speed_mps", -1),
        ("min_speed_mps", 16),
        ("max_speed_mps", 101),
        ("max_speed_mps", math.nan),
    ],
)
def test_traffic_that_cannot_be_laid_out(make, traffic, setting, value):
    with pytest.raises(ConfigError, match=setting):
        make("kinematic", traffic=replace(traffic, **{setting: value}))


def test_a_huge_count_of_platoons_is_refused_before_memory_is_taken(make, traffic):
    with pytest.raises(ConfigError, match="platoons"):
        make("kinematic", traffic=replace(traffic, platoons=10**12))


@pytest.mark.parametrize("timeout_s", [0, -1, math.nan, math.inf])
def test_impossible_timeouts(make, timeout_s):
    with pytest.raises(ConfigError, match="timeout_s"):
        make("sumo", timeout_s=timeout_s)


@pytest.mark.parametrize("name", ["sumo", "kinematic"])
@pytest.mark.parametrize(
    ("worlds", "slots", "message"), [(1, 10**9, "100,000,000"), (10**6, 100, "vehicles"), (1_000, 10**8, "km")]
)
def test_stretches_beyond_the_limits(traffic, name, worlds, slots, message):
    check_stretch(name, traffic, 1_000, 1_000_100)
    with pytest.raises(ConfigError, match=message):
        check_stretch(name, traffic, worlds, slots)


def test_reset_checks_the_stretch_too(make):
    with pytest.raises(ConfigError, match="episodes_per_layout"):
        make("kinematic").reset(0, np.arange(1), 10**12)


def test_without_sumos_packages_kinematic_runs_and_the_rest_names_the_remedy():
    script = """
import sys
sys.modules.update(sumo=None, traci=None, sumolib=None)  # as if they were not installed
import numpy, pytest
from v2xlab.bridge.contracts import Traffic
from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.mobility import make_mobility
traffic = Traffic(2, 2, 5, 1, 2)
mobility = make_mobility("kinematic", "grid", traffic)
mobility.reset(0, numpy.arange(2), 100)
assert mobility.step().slot == 100
assert "v2xlab.bridge.mobility.sumo" not in sys.modules

with pytest.raises(SimulatorError, match="(?s)pip install.*--mobility kinematic"):
    make_mobility("sumo", "grid", traffic)
from v2xlab.bridge.mobility.sumo import checks, sumo_version
[(what, present, detail)] = checks()
assert not present and "pip install" in detail and sumo_version() is None
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
