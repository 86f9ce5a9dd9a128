from contextlib import ExitStack

import numpy as np
import pytest

from v2xlab.bridge.contracts import Kind, Scene, Sent, Terrain
from v2xlab.bridge.radio import make_radio
from v2xlab.bridge.radio.config import ChannelConfig


@pytest.fixture(
    params=["numpy", pytest.param("ns3+shm", marks=pytest.mark.ns3), pytest.param("ns3+zmq", marks=pytest.mark.ns3)]
)
def backend(request):
    return request.param


@pytest.fixture(params=["numpy", pytest.param("ns3+shm", marks=pytest.mark.ns3)])
def either(request):
    """Both radios, for tests to which the transport adds nothing."""
    return request.param


@pytest.fixture(scope="session")
def bare():
    """Settings with which a mean gain is the path loss alone."""
    gains = ("vehicle_gain_dbi", "station_gain_dbi", "vehicle_noise_figure_db", "station_noise_figure_db")
    return dict.fromkeys((*gains, "v2v_shadowing_db", "v2i_shadowing_db"), 0)


@pytest.fixture(scope="session")
def loss_db():
    """(W, nodes - 1) minus the mean gain from node 0 to each of the others."""

    def loss_db(radio, nodes, worlds=1):
        return -10 * np.log10(radio.gains(np.tile([[0, node] for node in range(1, nodes)], (worlds, 1, 1))).mean)

    return loss_db


@pytest.fixture
def start():
    """A radio such as "ns3+shm", reset and with `scene` placed. It is closed after the test."""
    with ExitStack() as stack:

        def start(backend, scene, subchannels=3, *, seed=1, layouts=None, sensing=False, **channel):
            name, _, transport = backend.partition("+")
            radio = make_radio(name, ChannelConfig(**channel), subchannels, sensing=sensing, transport=transport)
            stack.callback(radio.close)
            radio.reset(seed, np.arange(len(scene.node_id)) if layouts is None else np.array(layouts))
            radio.place(scene)
            return radio

        yield start


@pytest.fixture(scope="session")
def scene_at():
    """Worlds alike, with a node at each (x, y). Vehicles' antennas are 1.5 m high and stations' 25 m."""

    def scene_at(
        points_m, *, stations=(), worlds=1, ids=None, odometer_m=0.0, slot=0, speed_mps=0.0, heading_deg=0.0, **terrain
    ):
        shape = worlds, len(points_m)
        kind = np.isin(np.arange(shape[1]), stations) * int(Kind.STATION)
        position_m = np.column_stack([points_m, np.where(kind, 25.0, 1.5)])
        return Scene(
            slot,
            np.broadcast_to(np.arange(shape[1]) if ids is None else ids, shape),
            np.broadcast_to(kind, shape),
            np.full(shape, -1),
            np.broadcast_to(position_m, (*shape, 3)),
            *(np.broadcast_to(np.asarray(value, float), shape) for value in (speed_mps, heading_deg, odometer_m)),
            Terrain(**terrain),
        )

    return scene_at


@pytest.fixture(scope="session")
def random_scene():
    """Vehicles and stations from touching to far apart, on one street and round corners, with some rows empty."""

    def blocked(a_xy, b_xy):
        return np.sin(a_xy[:, 0] + 2 * b_xy[:, 1]) > 0  # not the same both ways round, which the radios must make it

    def random_scene(rng, worlds, nodes, slot=0):
        shape = worlds, nodes
        ids = rng.choice(2**31, shape, replace=False)
        kind = (rng.random(shape) < 0.15).astype(np.int64)
        position_m = rng.uniform(-1, 1, (*shape, 3)) * rng.choice([2, 10, 100, 900], (*shape, 3))
        position_m[..., 2] = np.where(kind, 25, rng.choice([1.5, 1.5, 1.6, 3], shape))
        ids[rng.random(shape) < 0.1] = -1
        motion = (rng.uniform(0, most, shape) for most in (40, 360, 5_000))
        terrain = Terrain(rng.random() < 0.5, rng.choice(["axes", "open", "buildings", "road graph"]).item(), blocked)
        return Scene(slot, ids, kind, np.full(shape, -1), position_m, *motion, terrain)

    return random_scene


@pytest.fixture(scope="session")
def random_sent():
    """Streams or packets that repeat nodes, are empty or silent, use several subchannels and name their sender."""

    def random_sent(rng, worlds, nodes, subchannels, rows, receivers):
        shape = worlds, rows, subchannels
        return Sent(
            rng.integers(-1, nodes, (worlds, rows)),
            rng.choice([0, 10, 1_000, np.inf], (worlds, rows)),
            10 ** rng.uniform(-2, 3, shape) * (rng.random(shape) < 0.5),
            rng.integers(-1, nodes, (worlds, rows, receivers)),
            np.maximum(rng.integers(-20, 29, (worlds, rows)), -1) if rng.random() < 0.4 else None,
        )

    return random_sent


@pytest.fixture(scope="session")
def sent():
    """The same rows in every world, each given as (tx, power on each subchannel, receivers)."""

    def sent(*rows, bits=np.inf, worlds=1, mcs=None):
        tx, power_mw, rx = (np.array([column] * worlds) for column in zip(*rows, strict=True))
        return Sent(
            tx,
            np.full(tx.shape, float(bits)),
            power_mw.astype(float),
            rx,
            None if mcs is None else np.full(tx.shape, mcs),
        )

    return sent
