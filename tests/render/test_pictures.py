import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageColor

from v2xlab.bridge.contracts import Outcome, Report, Scene, Sent, Terrain
from v2xlab.bridge.render.links import FEW, Links
from v2xlab.bridge.render.painter import Painter
from v2xlab.bridge.render.palette import COLOURS, subchannel_colours
from v2xlab.bridge.render.view import first_view

SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def scene(xy_m, ids=None, group=-1, kind=0, slot=0, **terrain):
    rows = len(xy_m)
    position_m = np.column_stack([np.reshape(xy_m, (-1, 2)), np.full(rows, 1.5)])[None]
    ids, kind, group = (np.broadcast_to(v, (1, rows)) for v in (np.arange(rows) if ids is None else ids, kind, group))
    return Scene(slot, ids, kind, group, position_m, *np.zeros((3, 1, rows)), Terrain(**terrain))


def one_link(subchannel, arrives=True, slot=0):
    """From row 0 to row 1, as `Painter.frame` takes it."""
    sent = Sent(np.array([[0]]), np.ones((1, 1)), np.eye(3)[None, [subchannel]], np.array([[[1]]]))
    got = np.full((1, 1, 1), int(arrives))
    return (sent, Report(slot, got, got, *[None] * 4)), np.array([[not arrives]])


def pixels(frame, colour):
    return (frame == ImageColor.getrgb(colour)).all(axis=2)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(seed=st.integers(0, 2**32), senders=st.integers(0, 5), width=st.integers(1, 14), packets=st.booleans())
def test_links_are_those_that_a_plain_loop_finds(seed, senders, width, packets):
    rng = np.random.default_rng(seed)
    xy_m, ids, kind = rng.uniform(0, 500, (20, 2)), rng.permutation(1000)[:20], rng.integers(0, 8, 20) // 7
    rx = np.array([rng.permutation(20)[:width] for _ in range(senders)], int).reshape(senders, width)
    rx[rng.random(rx.shape) < 0.3] = -1
    tx, power_mw, lost = rng.integers(-1, 20, senders), rng.integers(0, 2, (senders, 2)), rng.random(senders) < 0.5
    bits = rng.choice([0, 50, 100], rx.shape)
    outcome = np.where(bits == 100, Outcome.OK, Outcome.LOST)
    sent = Sent(tx[None], np.full((1, senders), 100), power_mw[None], rx[None], tx[None] if packets else None)
    report = Report(7, bits[None], outcome[None], (power_mw[:, None] * (rx >= 0)[..., None])[None], None, None, None)
    links = Links.of(scene(xy_m, ids, kind=kind), sent, report, lost[None])

    real = [t for t in range(senders) if tx[t] >= 0 and power_mw[t].any()]
    assert links.sender.tolist() == [ids[tx[t]] for t in real]
    for k, t in enumerate(real):
        heard = sorted((math.dist(xy_m[tx[t]], xy_m[r]), r, b) for r, b in zip(rx[t], bits[t], strict=True) if r >= 0)
        expected = [(ids[r], b < (100 if packets or lost[t] else 1)) for _, r, b in heard]
        for kept, wanted in [(links, expected), (links.nearest(FEW), expected[:FEW])]:
            assert {pair for pair in zip(kept.receiver[k], kept.missed[k], strict=True) if pair[0] >= 0} == set(wanted)
        assert links.cellular[k] == any(kind[r] for r in [tx[t], *(r for _, r, _ in heard)])


@pytest.mark.parametrize(("outcome", "shown"), [(Outcome.OK, 2), (Outcome.TOO_WEAK, 0)])
def test_a_stations_subchannels_are_those_on_which_its_signal_arrived(outcome, shown):
    (sent, report), lost = one_link(0)
    signal_mw = np.array([[[[0, 0, outcome == Outcome.OK]]]])
    report = report._replace(outcome=np.full((1, 1, 1), outcome), signal_mw=signal_mw)
    assert Links.of(scene([(0, 0), (9, 0)], kind=[1, 0]), sent, report, lost).uses.nonzero()[1].tolist() == [shown]


@pytest.mark.parametrize("subchannel", range(3))
def test_a_link_has_its_subchannels_colour_and_a_loss_a_cross(subchannel):
    two = scene([(0, 0), (100, 0)])
    good, bad = (Painter(3, 100).frame(two, *one_link(subchannel, arrives))[:384] for arrives in (True, False))
    assert [pixels(good, hue).any() for hue in subchannel_colours(3)] == [k == subchannel for k in range(3)]
    between = np.s_[:, 300:340]
    assert not pixels(good[between], COLOURS["ink"]).any()
    assert pixels(bad[between], COLOURS["ink"]).any()


def test_a_map_in_utm_looks_as_it_does_at_the_origin():
    def frame(origin_m):
        shapes = {"roads": [np.array([(-50, 0), (90, 64)]) + origin_m], "buildings": [16 * SQUARE + (48, 0) + origin_m]}
        return Painter(3, 100).frame(scene(np.array([(0, 0), (64, 64)]) + origin_m, **shapes), *one_link(0))

    far = frame(np.array([644_000, 5_492_000]))
    np.testing.assert_array_equal(far, frame(np.zeros(2)))
    # 64 m are 1.08 * 64 + 30 m of the view's 384 pixels.
    assert pixels(far, COLOURS["building"]).sum() == pytest.approx((16 * 384 / 99.12) ** 2, rel=0.05)


def test_frames_keep_their_size_as_rows_empty_grow_and_change_hands():
    painter, places = Painter(3, 100), [(0, 0), (100, 0), (50, 20)]
    (sent, report), lost = one_link(0)
    frames = [
        painter.frame(scene(np.zeros((0, 2))), (sent._replace(tx=sent.tx - 1, rx=sent.rx - 2), report), lost),
        painter.frame(scene(places[:2]), *one_link(0, slot=98)),
        painter.frame(scene(places, ids=[0, 5, -1], slot=100), *one_link(1, slot=99)),
    ]
    assert {(frame.shape, frame.dtype) for frame in frames} == {((480, 640, 3), np.dtype(np.uint8))}
    # The receiver has left, and the link must not be drawn to the one that took its row.
    assert pixels(frames[1][:384, 300:340], subchannel_colours(3)[0]).any()
    assert not pixels(frames[2][:384, 300:340], subchannel_colours(3)[1]).any()


def test_a_new_layout_is_drawn_as_by_a_new_painter():
    used, elsewhere = Painter(3, 100), scene([(5000, 0), (5000, 80)])
    used.frame(scene([(0, 0), (100, 0)]), *one_link(0, slot=3))
    link = one_link(1, slot=9)
    np.testing.assert_array_equal(used.frame(elsewhere, *link), Painter(3, 100).frame(elsewhere, *link))


def test_a_long_thin_road_is_stretched_and_shown_in_part():
    lanes = [np.array([(0, y), (5000, y)]) for y in (-10, 10)]
    crowd = scene([(10 * k, 10) for k in range(500)], roads=lanes)
    centre_m, (along, across) = first_view(crowd, 3000).placed(crowd, 1000, 200)
    assert centre_m == pytest.approx((2500, 0), abs=20)
    assert 1000 < 1000 / along < 1500
    assert 20 * across == pytest.approx(100)


def test_a_long_episode_follows_the_first_platoon():
    start, later = (scene([(x, 0), (x - 20, 0), (900, 0)], group=[0, 0, 1]) for x in (100, 600))
    assert first_view(start, 20_000).placed(later, 640, 384)[0] == pytest.approx((590, 0))
    assert first_view(start, 100).placed(later, 640, 384)[0] == pytest.approx((490, 0))


@pytest.mark.parametrize("subchannels", [1, 8, 9, 100])
def test_no_two_subchannels_share_a_colour(subchannels):
    assert len(set(map(ImageColor.getrgb, subchannel_colours(subchannels)))) == subchannels
