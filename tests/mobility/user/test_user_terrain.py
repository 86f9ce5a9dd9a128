"""The line of sight on a user's map, and that nothing depends on which way the map is turned."""

import numpy as np
import pytest

import v2xlab
from v2xlab.bridge.contracts import Kind, Traffic
from v2xlab.bridge.errors import ConfigError

# A ring road round the block from 0 to 200, in which two buildings overlap and one is a bow tie.
CORNERS = [0, 200, 200 + 200j, 200j]
BUILDINGS = [
    [20 + 20j, 90 + 20j, 90 + 90j, 20 + 90j],
    [60 + 60j, 150 + 70j, 120 + 130j],
    [150j + 20, 190j + 60, 150j + 60, 190j + 20],
]
PLACES = {"plain": lambda z: z, "turned": lambda z: z * np.exp(1j * np.radians(30)) + 644_465 + 5_491_786j}


def xy(points):
    return np.column_stack([np.real(points), np.imag(points)])


@pytest.fixture
def block(tmp_path, write_trace):
    """Writes the map, and a trace of 12 cars that drive round it. Gives the settings."""

    def block(place="plain", buildings=True, speed_mps=13.9):
        move, folder = PLACES[place], tmp_path / f"{place}{buildings}{speed_mps}"
        folder.mkdir()

        def shape(points):
            return " ".join(f"{x},{y}" for x, y in xy(move(np.array(points))))

        lanes = [f'speed="{speed_mps}" length="200" shape="{shape([CORNERS[k - 1], CORNERS[k]])}"' for k in range(4)]
        edges = (
            f'<edge id="{k}" from="{k}" to="{k + 1}"><lane id="{k}_0" {lane}/></edge>' for k, lane in enumerate(lanes)
        )
        (folder / "net.xml").write_text(f"<net>{''.join(edges)}</net>")
        polygons = [f'<poly type="Building" shape="{shape(outline)}"/>' for outline in BUILDINGS if buildings]
        lake = f'<poly type="water" shape="{shape(CORNERS)}"/><poly type="building.no" shape="{shape(CORNERS)}"/>'
        (folder / "poly.xml").write_text(f"<shapes>{''.join(polygons)}{lake}</shapes>")
        (folder / "a.sumocfg").write_text('<configuration><n value="net.xml"/><a value="poly.xml"/></configuration>')

        def car(k, t):
            side, along_m = divmod((61.7 * k + 9.3 * t) % 800, 200)
            front, ahead = (move(CORNERS[int(side)] + 1j**side * m) for m in (along_m, along_m + 1))
            return k, front.real, front.imag, 90 - np.angle(ahead - front, deg=True), 9.3

        trace = write_trace(folder / "trace.xml", {t: [car(k, t) for k in range(12)] for t in range(40)})
        return {"map": str(folder / "a.sumocfg"), "trace": trace}

    return block


@pytest.fixture
def terrain(make, block):
    def terrain(*args, **more):
        files = block(*args, **more)
        return make("trace", files["map"], Traffic(), trace=files["trace"]).terrain()

    return terrain


def test_buildings_block_the_links_that_cross_a_wall(terrain):
    a, b = np.random.default_rng(0).uniform(-20, 220, (2, 3000, 2)) @ [1, 1j]
    a.imag = -5  # outside every building, so that a link which ends in one crosses its wall

    def side(p, q, point):
        return np.sign(((point - p) * np.conj(q - p)).imag)

    walls = [(outline[k - 1], outline[k]) for outline in BUILDINGS for k in range(len(outline))]
    crossed = np.any([(side(p, q, a) != side(p, q, b)) & (side(a, b, p) != side(a, b, q)) for p, q in walls], axis=0)
    found = terrain()
    assert (found.sight, len(found.buildings)) == ("buildings", 3) and 0.2 < crossed.mean() < 0.8
    np.testing.assert_array_equal(found.blocked(xy(a), xy(b)), crossed)
    assert found.blocked(xy([70 + 70j, 5]), xy([75 + 75j, 5])).tolist() == [True, False]  # in the overlap; no length
    assert found.blocked(np.zeros((0, 2)), np.zeros((0, 2))).shape == (0,)


def test_without_buildings_the_sight_follows_the_roads(terrain):
    # Open ground reaches 6.6 m from a lane's centre, so two cars see each other within 13.2 m of a corner.
    a, b = xy([0, 13, 14, 100, 100, 50]), xy([200, 13j, 14j, 100 + 200j, 100 + 7j, 50])
    town, highway = terrain(buildings=False), terrain(buildings=False, speed_mps=33)
    assert (town.sight, town.highway, highway.highway) == ("road graph", False, True)
    assert town.blocked(a, b).tolist() == [False, False, True, True, True, False]
    assert highway.blocked(a, b).tolist() == [False, False, False, True, False, False]


@pytest.mark.parametrize("buildings", [True, False])
def test_the_sight_is_the_same_from_both_ends_and_on_a_turned_map(terrain, buildings):
    rng = np.random.default_rng(1)
    side = rng.integers(4, size=(2, 5000))
    a, b = np.take(CORNERS, side) + 1j**side * (rng.uniform(0, 200, side.shape) + 1j * rng.uniform(-8, 8, side.shape))
    plain, turned, turn = terrain("plain", buildings), terrain("turned", buildings), PLACES["turned"]
    blocked = plain.blocked(xy(a), xy(b))
    assert 0.2 < blocked.mean() < 0.9
    np.testing.assert_array_equal(plain.blocked(xy(b), xy(a)), blocked)
    np.testing.assert_array_equal(turned.blocked(xy(turn(a)), xy(turn(b))), blocked)


def test_stations_spread_over_the_traffic_and_turn_with_the_map(make, block):
    found = {}
    for place in PLACES:
        files = block(place)
        scene = make("trace", files["map"], Traffic(stations=4), trace=files["trace"]).reset(0, np.arange(1), 100)
        found[place] = scene.position_m[scene.kind == Kind.STATION] @ [1, 1j, 0]
    np.testing.assert_allclose(found["turned"], PLACES["turned"](found["plain"]), atol=1e-6, rtol=0)
    assert np.sort(np.abs(found["plain"][:, None] - found["plain"]))[:, 1].min() > 120


@pytest.mark.parametrize("buildings", [True, False])
@pytest.mark.parametrize("preset", ["standard", "literature", "3gpp"])
def test_turning_the_map_changes_no_gain(block, preset, buildings):
    gains = []
    for place in PLACES:
        files = block(place, buildings)
        with v2xlab.make(
            "platoon", 0, radio="numpy", mobility="trace", preset=preset, platoons=3, worlds=4, **files
        ) as env:
            env.reset()
            rows = env.scene.node_id.shape[1]
            pairs = np.broadcast_to(np.indices((rows, rows)).reshape(2, -1).T, (4, rows * rows, 2))
            gains.append(env._radio.gains(pairs).mean)
    assert gains[0].any()
    np.testing.assert_allclose(*gains, rtol=1e-4)  # 0.0004 dB


def test_a_trace_on_the_wrong_map_is_refused(make, block):
    with pytest.raises(ConfigError, match="not on the roads of"):
        make("trace", block("plain")["map"], Traffic(), trace=block("turned")["trace"]).reset(0, np.arange(1), 100)
