"""The platoon task's central scheduler: a reference that knows every gain, not a proven optimum."""

import numpy as np

from v2xlab.agents.base import Agent
from v2xlab.bridge.contracts import Command, Floats, Step
from v2xlab.bridge.tasks.platoon.model import MAX_POWER_DBM, MAX_POWER_MW, SILENT, PlatoonOracle

LEVELS_DBM = np.array([30.0, 20.0, 10.0, 0.0])
PASSES = 2
PACE_SLOTS = 80


class Greedy(Agent):
    """Starts with the oldest leaders on V2I, then lets each leader in turn, youngest first, take the choice that
    most raises the sum of everyone's worth.

    An update is worth age (age + 1) / 2. CAM bits are worth 6 exp(12 lag) for a typical slot's load, where lag is the
    fraction by which the CAM is behind a pace of 80 slots.
    """

    sees, form = "oracle", "command"

    def act(self, step: Step, seen: PlatoonOracle, explore: bool) -> Command:
        view, noise_mw = seen.view, seen.view.band.noise_mw
        worlds, leaders, subchannels = seen.to_station.shape
        world, leader = np.arange(worlds), np.arange(leaders)
        levels_mw = 10 ** ((LEVELS_DBM[:1] if view.settings.fixed_power else LEVELS_DBM) / 10)
        bits_per_hz = view.settings.bits_per_hz
        threshold = (2**view.settings.v2i_bits_per_hz - 1) * 10 ** (view.settings.link_loss_db / 10)
        update_worth = view.aoi_ms * (view.aoi_ms + 1) / 2
        typical = np.maximum(bits_per_hz(view.mean_v2v_gain * MAX_POWER_MW / noise_mw) - 1.2, 0.1)
        lag = view.cam_left - (1 - view.episode_slot / PACE_SLOTS)
        cam_worth = 6 * np.exp(12 * lag) / typical * (view.cam_left > 0)

        # (R, W, sender, platoon, S) over noise. Receiver 0 is its roadside unit; the others are the followers.
        cross = np.empty((view.settings.platoon_size, worlds, leaders, leaders, subchannels))
        cross[0], cross[1:] = seen.to_stations, np.moveaxis(seen.to_followers, 3, 0)
        cross /= noise_mw
        own = cross[:, :, leader, leader]
        cross[:, :, leader, leader] = 0

        def worth(sinr: Floats, of_update: Floats, of_cam: Floats) -> tuple[Floats, Floats]:
            return of_update * (sinr[0] >= threshold), of_cam * bits_per_hz(sinr[1:].min(axis=0))

        youngest_first = np.argsort(view.aoi_ms, axis=1, kind="stable")
        subchannel, v2v = np.zeros((worlds, leaders), np.int64), np.zeros((worlds, leaders), bool)
        power_mw = np.zeros((worlds, leaders, subchannels))
        for rank, oldest in enumerate(youngest_first.T[::-1][:subchannels]):
            subchannel[world, oldest], power_mw[world, oldest, rank] = rank, MAX_POWER_MW
        leak = view.settings.link_leak

        def radiated(sent_mw: Floats) -> Floats:
            return sent_mw + leak * (sent_mw.sum(axis=-1, keepdims=True) - sent_mw) if leak else sent_mw

        heard = 1 + np.einsum("rwips,wis->rwps", cross, radiated(power_mw))
        first_cell = np.arange(worlds * leaders).reshape(worlds, leaders) * subchannels
        levels = len(levels_mw)
        tried_mw = np.concatenate([[0.0], levels_mw, leak * levels_mw if leak else []])[:, None, None]

        for me in np.tile(youngest_first.T, (PASSES, 1)):
            mine = cross[:, world, me]
            heard -= mine * radiated(power_mw[world, me, None])
            power_mw[world, me] = 0
            # What each other leader's choice is worth with this one silent, on its subchannel or on another, by level.
            cell = first_cell + subchannel
            signal, rest, added = (a.reshape(len(a), -1).take(cell, axis=1)[:, None] for a in (own, heard, mine))
            others = signal * power_mw.take(cell) / (rest + tried_mw * added)
            theirs = np.add(*worth(others, update_worth * ~v2v, cam_worth * v2v))
            on, changes = np.eye(subchannels)[subchannel], theirs[1:] - theirs[0]
            change = np.einsum("lwp,wps->lws", changes[:levels], on)
            if leak:
                change += np.einsum("lwp,wps->lws", changes[levels:], 1 - on)
            sinr = (own[:, world, me] / heard[:, world, me])[:, None] * tried_mw[1 : levels + 1]
            gain = np.stack(worth(sinr, update_worth[world, me, None], cam_worth[world, me, None])) + change
            gain = gain.transpose(2, 0, 1, 3).reshape(worlds, -1)
            mode, level, subchannel[world, me] = np.unravel_index(gain.argmax(axis=1), (2, levels, subchannels))
            v2v[world, me] = mode
            power_mw[world, me, subchannel[world, me]] = levels_mw[level] * (gain.max(axis=1) > 0)
            heard += mine * radiated(power_mw[world, me, None])

        chosen_mw = power_mw.sum(axis=2)
        power_dbm = np.minimum(10 * np.log10(np.maximum(chosen_mw, 1.0)), MAX_POWER_DBM)
        return {"subchannel": np.where(chosen_mw > 0, subchannel, SILENT), "mode": v2v, "power_dbm": power_dbm}
