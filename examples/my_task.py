"""A task of your own: vehicles upload sensor reports to a roadside unit, with nobody to schedule them.

v2xlab train examples/my_task.py:Upload --agent mappo --set vehicles=16

As a frame begins, each vehicle gets a report with the probability `activity`. In each slot it waits, or sends the
report on one subchannel. A report arrives whole or not at all, may be sent again, and is dropped when the frame ends.
"""

from types import SimpleNamespace

import numpy as np
from pydantic import Field

import v2xlab


class Upload(v2xlab.SimpleTask):
    class Settings(v2xlab.TaskSettings):  # given as --set KEY=VALUE, and recorded with every run
        vehicles: int = Field(12, ge=1, le=200)
        subchannels: int = Field(2, ge=1, le=100)
        frame_ms: int = Field(10, ge=1, le=1000)
        activity: float = Field(0.8, gt=0, le=1)
        report_bytes: int = Field(150, ge=1)

    shares = frozenset({"delivery"})  # the metrics that lie between 0 and 1
    effort = v2xlab.Effort(slots=64_000, episodes=200)  # unless --slots and --episodes say

    def setup(self):
        self.traffic = v2xlab.Traffic(platoons=self.settings.vehicles, platoon_size=1, stations=1)
        self.agents, self.choices = self.settings.vehicles, 1 + self.settings.subchannels  # choice 0 waits
        self.episode_slots = 10 * self.settings.frame_ms

    def begin(self):  # arrays are (worlds, vehicles), and sums (worlds,)
        self.waiting = self.uniform("first reports", self.agents) < self.settings.activity
        self.tried = self.arrived = np.zeros_like(self.waiting)
        self.reports, self.delivered, self.delay_ms = self.waiting.sum(axis=1), 0, 0

    def transmissions(self, action):
        self.tried = self.waiting & (action > 0)
        uses = self.tried[..., None] & (action[..., None] == 1 + np.arange(self.settings.subchannels))
        bits = self.tried * 8 * self.settings.report_bytes
        rx = np.broadcast_to(self.stations[:, None], (*action.shape, 1))
        return v2xlab.Sent(tx=self.members[..., 0], bits=bits, power_mw=200 * uses, rx=rx)

    def receive(self, sent, report):
        self.arrived = report.outcome[..., 0] == v2xlab.Outcome.OK
        self.waiting = self.waiting & ~self.arrived
        age_ms = self.slot % self.settings.frame_ms + 1
        self.delivered += self.arrived.sum(axis=1)
        self.delay_ms += self.arrived.sum(axis=1) * age_ms
        if age_ms == self.settings.frame_ms and self.slot + 1 < self.episode_slots:  # the next frame begins
            self.waiting = self.uniform("reports", self.agents) < self.settings.activity
            self.reports += self.waiting.sum(axis=1)

    def view(self):
        gains = self.gains(self.members[..., 0], self.stations)
        return SimpleNamespace(
            snr_db=10 * np.log10(1 + 200 * gains.mean / self.band.noise_mw),
            fading=gains.now / np.maximum(gains.mean[..., None], 1e-30),  # on each subchannel, in the coming slot
            time_left=1 - self.slot % self.settings.frame_ms / self.settings.frame_ms,
            waiting=self.waiting,
            tried=self.tried,
            arrived=self.arrived,
        )

    def observation(self, view):
        own = np.broadcast_arrays((view.snr_db - 40) / 10, view.time_left, view.waiting, view.tried)
        return np.dstack([*own, view.fading - 1])

    def mask(self, view):  # without a report, a vehicle can only wait
        return view.waiting[..., None] | (np.arange(self.choices) == 0)

    def reward(self, view):
        return view.arrived - 0.3 * (view.tried & ~view.arrived)  # a failed try has jammed others

    def scores(self):
        with np.errstate(invalid="ignore"):  # 0 / 0 is NaN, which stands for no value
            return {"delivery": self.delivered / self.reports, "delay_ms": self.delay_ms / self.delivered}

    def gauges(self):  # what a replay charts
        return {"reports_waiting": self.waiting.sum(axis=1)}
