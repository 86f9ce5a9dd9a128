"""A user's scenario in SUMO, against what SUMO itself writes for it."""

import gzip
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely

from v2xlab.bridge.contracts import Kind, Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.user import network, scenario, sources
from v2xlab.experiments.commands.record import record
from v2xlab.experiments.runs import user_files

pytestmark = pytest.mark.sumo
LONE = Traffic(stations=0)


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def present_xy(scene, world=0):
    return scene.position_m[world, scene.node_id[world] >= 0, :2]


@pytest.mark.parametrize("step_s", [1.0, 0.25, 0.05])
def test_a_scenario_runs_as_in_sumo_and_its_folder_is_left_alone(make, scenes, town, tool, tmp_path, step_s):
    config = town(step_s, end=125)
    before = contents(config.parent)
    played = scenes(make("sumo", str(config), LONE), [0], 20_000, seed=5)
    assert contents(config.parent) == before

    (config.parent / "more/out").mkdir()
    fcd = tmp_path / "fcd.xml"
    tool("sumo", "-c", config.name, "--seed", 5, "--fcd-output", fcd, "--precision", 6, cwd=config.parent)
    assert len(contents(config.parent)) >= len(before) + 7  # so the scenario does write, left to itself
    steps = {round(1000 * float(step.get("time"))): step for step in ElementTree.parse(fcd).getroot()}
    first_ms = min(time_ms for time_ms, step in steps.items() if len(step) >= 2)
    assert first_ms == 103_000
    compared = [(scene, steps[first_ms + scene.slot]) for scene in played if first_ms + scene.slot in steps]
    assert len(compared) > 20
    for scene, step in compared:
        x, y, angle, speed = np.array([[float(v.get(key)) for v in step] for key in ("x", "y", "angle", "speed")])
        half_m = np.array([6 if v.get("type") == "bus" else 2 for v in step])
        centres = np.column_stack([x - half_m * np.sin(np.radians(angle)), y - half_m * np.cos(np.radians(angle))])
        assert len(present_xy(scene)) == len(step)
        match = np.linalg.norm(centres[:, None] - present_xy(scene), axis=2).argmin(axis=1)
        np.testing.assert_allclose(present_xy(scene)[match], centres, atol=1e-5, rtol=0)
        np.testing.assert_allclose(scene.speed_mps[scene.node_id >= 0][match], speed, atol=1e-5)

    # SUMO's own trace of it is the same traffic, once the map has told the vehicles' lengths.
    for ours, theirs in zip(played, scenes(make("trace", str(config), LONE, trace=str(fcd)), [0], 20_000), strict=True):
        np.testing.assert_allclose(ours.position_m, theirs.position_m, atol=1e-4, rtol=0)


def test_a_recorded_trace_replays_the_same_layouts(make, scenes, town, tmp_path, monkeypatch):
    config, trace, layouts = str(town()), tmp_path / "trace.xml.gz", [0, 3, 2**40 + 1]
    record(config, trace, 100, 2, None)
    live = scenes(make("sumo", config, LONE), layouts, 2000, seed=2)
    monkeypatch.setenv("SUMO_HOME", str(tmp_path))  # no SUMO from here on
    for ours, replayed in zip(
        live, scenes(make("trace", config, LONE, trace=str(trace)), layouts, 2000, 2), strict=True
    ):
        np.testing.assert_array_equal(ours.node_id >= 0, replayed.node_id >= 0)
        np.testing.assert_allclose(present_xy(ours, 2), present_xy(replayed, 2), atol=1e-3, rtol=0)
    with pytest.raises(ConfigError, match="is not a trace, so it is left alone"):
        record(config, scenario.read_scenario(config).originals("net-file")[0], 1, 0, None)


def test_the_seed_decides_the_traffic_and_the_cache_changes_nothing(make, scenes, town, tmp_path, monkeypatch):
    config, traffic = str(town()), Traffic(platoons=1, platoon_size=3, gap_m=10, min_speed_mps=10)
    first, other = (scenes(make("sumo", config, traffic), [0], 5000, seed)[-1] for seed in (1, 2))
    monkeypatch.setenv("V2XLAB_CACHE", str(tmp_path))
    np.testing.assert_array_equal(scenes(make("sumo", config, traffic), [0], 5000, 1)[-1].position_m, first.position_m)
    assert not np.array_equal(first.position_m, other.position_m)


def test_platoons_stay_whole_through_signals_and_others_keep_out_of_them(make, scenes, town):
    traffic = Traffic(platoons=3, platoon_size=4, gap_m=15, min_speed_mps=10, max_speed_mps=12)
    played = scenes(make("sumo", str(town(0.2, end=260)), traffic), range(16), 10_000)
    roads = shapely.multilinestrings([shapely.LineString(shape) for shape in played[0].terrain.roads])
    assert all((scene.group[:, :13] == [*np.repeat(range(3), 4), -1]).all() for scene in played)
    assert all(
        (scene.node_id[:, :13] == range(13)).all() and (scene.kind[:, 12] == Kind.STATION).all() for scene in played
    )
    xy_m = np.array([scene.position_m[:, :12, :2] for scene in played])
    gap_m = np.linalg.norm(np.diff(xy_m.reshape(-1, 4, 2), axis=1), axis=2)
    assert gap_m.min() > 0.6 * 15 and gap_m.max() < 15.001 and np.median(gap_m) == pytest.approx(15, abs=1e-3)
    assert shapely.distance(roads, shapely.points(xy_m[::20].reshape(-1, 2))).max() < 2  # half a lane, when changing
    speed_mps = np.array([scene.speed_mps[:, :12] for scene in played])
    assert speed_mps.min() == 0 and 10 <= speed_mps.max() <= 12  # some wait at the signal
    apart_m = [
        np.linalg.norm(s.position_m[:, :12, None] - s.position_m[:, None, 13:], axis=3).min(axis=1)[
            s.node_id[:, 13:] >= 0
        ]
        for s in played[::5]
    ]
    assert np.mean(np.concatenate(apart_m) < 2) < 0.002  # a follower's path may differ in the moment of a lane change
    with pytest.raises(ConfigError, match=r"room for \d+ platoons of 1504 m.*Lower platoons"):
        make("sumo", str(town()), Traffic(platoons=2, platoon_size=4, gap_m=500)).reset(0, np.arange(1), 200)


def test_a_network_gets_traffic_of_the_density_asked_for(make, scenes, grid, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "RECORDS", 30_000)
    (packed := tmp_path / "TOWN.NET.XML.GZ").write_bytes(gzip.compress(grid.read_bytes()))
    road_km = (
        sum(float(edge[0].get("length")) for edge in ElementTree.parse(grid).iter("edge") if edge.get("to")) / 2000
    )
    scene = scenes(make("sumo", str(packed), Traffic(density_per_km=30, stations=0)), range(20), 100)[-1]
    np.testing.assert_allclose((scene.node_id >= 0).sum(axis=1), 30 * road_km, rtol=0.08)
    assert scene.speed_mps[scene.node_id >= 0].mean() > 5 and scene.terrain.sight == "road graph"
    with pytest.raises(ConfigError, match="Choose a density_per_km from"):
        make("sumo", str(grid), Traffic(density_per_km=1000))


def test_an_openstreetmap_extract_is_converted_with_its_buildings(make, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "RECORDS", 0)
    corners = [(0, 0), (0, 1), (1, 1), (1, 0)]
    nodes = [
        (49.6 + (low + size * i) / 1e3, 11 + (low + size * j) / 1e3)
        for low, size in [(0, 3), (1, 1)]
        for i, j in corners
    ]
    text = "".join(f'<node id="{k}" lat="{lat}" lon="{lon}"/>' for k, (lat, lon) in enumerate(nodes, 1))
    ways = [([a, a % 4 + 1], {"highway": "residential"}) for a in range(1, 5)]
    ways += [([5, 6, 7, 8, 5], {"building": "yes", "amenity": "school"}), ([1, 2, 3, 4, 1], {"leisure": "park"})]
    for k, (refs, tags) in enumerate(ways, 1):
        inner = [f'<nd ref="{ref}"/>' for ref in refs] + [f'<tag k="{key}" v="{v}"/>' for key, v in tags.items()]
        text += f'<way id="{k}">{"".join(inner)}</way>'
    (file := tmp_path / "block, é.osm.gz").write_bytes(gzip.compress(f'<osm version="0.6">{text}</osm>'.encode()))
    scene = scenes(make("sumo", str(file), LONE), [0], 100)[-1]
    (outline,) = scene.terrain.buildings
    # A thousandth of a degree is 111.2 m northwards, and at this latitude 72.3 m eastwards.
    assert shapely.Polygon(outline).area == pytest.approx(111.2 * 72.3, rel=0.005)
    assert np.abs(present_xy(scene) - outline[:4].mean(axis=0)).max() == pytest.approx(1.5 * 111.2, abs=8)
    assert (scene.terrain.sight, scene.terrain.highway, list(tmp_path.iterdir())) == ("buildings", False, [file])

    # The same building, as a polygon in longitude and latitude beside the converted network.
    net = network.area_of(scenario.read_scenario(str(file))).scenario.originals("net-file")[0]
    shape = " ".join(f"{lon},{lat}" for lat, lon in nodes[4:])
    (tmp_path / "p.xml").write_text(f'<additional><poly id="a" type="building" geo="1" shape="{shape}"/></additional>')
    shutil.copy(net, tmp_path / "n.xml")
    (config := tmp_path / "a.sumocfg").write_text('<configuration><n v="n.xml"/><a v="p.xml"/></configuration>')
    np.testing.assert_allclose(make("sumo", str(config), LONE).terrain().buildings[0][:4], outline[:4], atol=0.02)


def test_a_run_keeps_all_that_the_scenario_names(make, scenes, town, tmp_path):
    config = town()
    expected = scenes(make("sumo", str(config), LONE), [1], 100)[-1]
    stored, copies = user_files.packed({"map": str(config), "trace": ""})
    shutil.rmtree(config.parent)
    for name, content in copies.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content)
    values = user_files.anchored(stored, tmp_path)
    assert user_files.packed(values) == (stored, copies) and len(copies) == 5
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("V2XLAB_CACHE", str(tmp_path / "cache"))
        np.testing.assert_array_equal(
            scenes(make("sumo", values["map"], LONE), [1], 100)[-1].position_m, expected.position_m
        )


def test_faults_in_a_scenario_are_bad_input(make, town):
    config = town(end=105)
    with pytest.raises(ConfigError, match="ends 1 s after it first has two vehicles"):
        make("sumo", str(config), LONE).reset(0, np.arange(1), 7000)
    routes = config.parent / "demand/the cars.xml"
    routes.write_bytes(routes.read_bytes().replace(b"A0B0", b"nowhere"))
    with pytest.raises(ConfigError, match=r"SUMO cannot run .*town\.sumocfg.*'nowhere'"):
        make("sumo", str(config), LONE).reset(0, np.arange(1), 100)
    routes.unlink()
    with pytest.raises(ConfigError, match=r"names the file .*the cars\.xml, which does not exist"):
        make("sumo", str(config), LONE)


def test_every_option_of_sumo_that_names_a_file_is_an_input_or_dropped(tool, tmp_path):
    tool("sumo", "--save-template", tmp_path / "options.xml")
    for section in ElementTree.parse(tmp_path / "options.xml").getroot():
        for option in section:
            for name in [option.tag, *option.get("synonymes", "").split()]:
                is_input = scenario._SYNONYMS.get(name, name) in scenario.INPUTS or name == "phemlight-path"
                if option.get("type") == "FILE":
                    assert is_input or scenario.DROPPED.fullmatch(name), name
                elif section.tag in ("input", "time", "processing", "routing", "mesoscopic"):
                    assert not scenario.DROPPED.fullmatch(name) or "jupedsim" in name, name


def test_default_lengths_are_sumos(make, grid, tmp_path):
    vehicles = "".join(
        f'<vType id="{name}" vClass="{name}"/><trip id="{name}" type="{name}" depart="{9 * k}" from="A0B0" to="B0C0"/>'
        for k, name in enumerate(network.LENGTHS_M)
    )
    (tmp_path / "r.xml").write_text(f"<routes>{vehicles}</routes>")
    (config := tmp_path / "a.sumocfg").write_text(f'<configuration><n v="{grid}"/><r>r.xml</r></configuration>')
    frames = sources.Simulated(scenario.read_scenario(str(config)), LONE, 60).frames(0, 0)
    assert {name: m for f in frames for name, m in zip(f.names, f.values[:, 4], strict=True)} == network.LENGTHS_M


@pytest.mark.parametrize(
    ("name", "sight", "buildings", "after_a_minute"),
    [("erlangen/erlangen", "buildings", 743, 20), ("bologna_acosta/acosta", "road graph", 0, 149)],
)
def test_the_real_maps_run(make, scenes, real_maps, monkeypatch, name, sight, buildings, after_a_minute):
    monkeypatch.setattr(sources, "RECORDS", 0)
    monkeypatch.setattr(sources, "_span_s", lambda _: 60)
    mobility = make("sumo", f"{real_maps / name}.sumocfg", Traffic(stations=2))
    scene = scenes(mobility, [0], 56_000 if buildings else 59_000)[-1]
    assert (scene.terrain.sight, len(scene.terrain.buildings), scene.terrain.highway) == (sight, buildings, False)
    assert len(present_xy(scene)) - 2 == pytest.approx(after_a_minute, rel=0.05)  # as in SUMO with its own seed
    roads = shapely.multilinestrings([shapely.LineString(shape) for shape in scene.terrain.roads])
    assert shapely.distance(roads, shapely.points(present_xy(scene))).max() < 3


def test_platoons_take_other_roads_where_the_traffics_routes_have_no_room(make, scenes, grid, tmp_path, traffic):
    (tmp_path / "r.xml").write_text('<routes><flow id="f" end="30" period="2" from="A0B0" to="A0B0"/></routes>')
    options = f'<n v="{grid}"/><r v="r.xml"/><end v="30"/>'
    (config := tmp_path / "a.sumocfg").write_text(f"<configuration>{options}</configuration>")
    scene = scenes(make("sumo", str(config), traffic), range(4), 300)[-1]
    gap_m = np.linalg.norm(np.diff(scene.position_m[:, :35].reshape(-1, 5, 3), axis=1), axis=2)
    assert scene.group.max() == 6 and gap_m.min() > 15 and gap_m.max() < 25.001
