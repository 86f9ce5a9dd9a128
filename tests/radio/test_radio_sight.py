"""Line of sight by the terrain, and what the map is asked."""

from collections import Counter

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from v2xlab.bridge.contracts import Sent
from v2xlab.bridge.radio import losses
from v2xlab.bridge.transport.peer import Peer

BLOCK = np.array([(10, 10), (200, 10), (200, 150), (10, 150)], float)
# Two streets that meet at the origin, and the vehicles' headings along them.
POINTS_M, HEADINGS_DEG = [(100, 0), (180, 2), (0, 60), (-2, 140), (3, 3), (100, 160)], [90, 270, 0, 180, 40, 90]
EVERY_PAIR = np.array([[(a, b) for a in range(6) for b in range(6) if a != b]])


def behind(outline):
    polygon = shapely.Polygon(outline)
    return lambda a_xy, b_xy: shapely.intersects(polygon, shapely.linestrings(np.stack([a_xy, b_xy], axis=1)))


@pytest.mark.parametrize("v2v_loss", ["standard", "literature", "gonzalez-martin", "tr37885"])
def test_turning_a_map_and_moving_it_to_utm_changes_no_gain(either, start, scene_at, v2v_loss):
    def scene(angle_deg, origin_m):
        cosine, sine = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
        points_m, block_m = (np.array(m) @ [[cosine, -sine], [sine, cosine]] + origin_m for m in (POINTS_M, BLOCK))
        headings_deg = np.add(HEADINGS_DEG, angle_deg)
        return scene_at(points_m, heading_deg=headings_deg, sight="buildings", blocked=behind(block_m))

    radio = start(either, scene(0, (0, 0)), v2v_loss=v2v_loss)
    upright = radio.gains(EVERY_PAIR).mean
    radio.place(scene(30, (644_000, 5_493_000)))
    assert_allclose(radio.gains(EVERY_PAIR).mean, upright, rtol=1e-7)
    radio.place(scene_at(POINTS_M, sight="open"))
    assert (radio.gains(EVERY_PAIR).mean > 10 * upright).any()


def test_the_terrain_decides_the_line_of_sight(either, start, scene_at, bare, loss_db):
    points_m = [(50, 0), (0, 50), (110, -80), (550, 0)]
    radio = start(either, scene_at(points_m), **bare)
    by_axes_db = loss_db(radio, 4)[0]
    radio.place(scene_at(points_m, heading_deg=[90, 0, 0, 0], sight="road graph", blocked=behind(BLOCK)))
    by_map_db = loss_db(radio, 4)[0]
    radio.place(scene_at(points_m, sight="open"))
    open_db = loss_db(radio, 4)[0]

    assert_allclose(open_db[1:], [98.79, 126.75], atol=0.05)
    assert_allclose(by_map_db, [117.58, *open_db[1:]], atol=0.05)
    assert by_axes_db[1] > open_db[1] + 10


@pytest.mark.parametrize("range_m", [0, 400])
def test_the_map_is_asked_once_about_each_used_pair_and_costs_no_round_trip(
    either, start, scene_at, range_m, monkeypatch
):
    def blocked(a_xy, b_xy):
        asked.update(map(frozenset, zip(a_xy[:, 0] / 10, b_xy[:, 0] / 10, strict=True)))
        return np.ones(len(a_xy), bool)

    def recording(peer, verb, arrays, ask=Peer.ask):
        verbs.append(verb)
        return ask(peer, verb, arrays)

    asked, verbs = Counter(), []
    scene = scene_at([(10 * node, 0) for node in range(100)], stations=[9], sight="buildings", blocked=blocked)
    radio = start(either, scene, 1, sensing=True, range_m=range_m)
    monkeypatch.setattr(Peer, "ask", recording)
    for senders in ([0, 1], [1, 2], [0, 9]):
        radio.gains(np.array([[[0, 5], [2, 0]]]))
        radio.transmit(Sent(np.array([senders]), np.ones((1, 2)), np.ones((1, 2, 1)), np.full((1, 2, 1), 5)))

    reach = range_m / 10 or 100
    assert set(asked) == {frozenset((a, b)) for a in range(3) for b in range(100) if 0 < abs(a - b) <= reach and b != 9}
    assert set(asked.values()) == {1}
    assert verbs in ([], ["watch", "slot", "slot", "slot"])


def test_a_survey_makes_no_listeners_and_a_nodes_rows_share_its_links(start, scene_at, monkeypatch):
    def counting(keys, travel, shadowing=losses.unit_shadowing):
        sizes.append(len(keys))
        return shadowing(keys, travel)

    rng, sizes = np.random.default_rng(0), []
    scene = scene_at([(7 * node, 0) for node in range(100)], stations=[0, 1], worlds=4)
    radio, survey = start("numpy", scene), np.tile([(a, b) for a in (0, 1) for b in range(2, 100)], (4, 1, 1))
    monkeypatch.setattr(losses, "unit_shadowing", counting)
    for layout in range(3):
        radio.reset(0, np.arange(4) + 4 * layout)
        radio.place(scene)
        radio.gains(survey)
        sizes.clear()
        served = 2 + rng.random((4, 98)).argsort(axis=1)[:, :6, None]
        radio.transmit(Sent(np.tile([0, 0, 0, 1, 1, 1], (4, 1)), np.ones((4, 6)), np.ones((4, 6, 3)), served))
        assert sum(sizes) == 4 * 2 * 6
