"""One evaluation episode, with all that the replay page, the animation and the report draw of it."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from v2xlab.agents.playing import play
from v2xlab.bridge.contracts import FIRST_EVALUATION_LAYOUT, Bools, Report, Scene, Sent
from v2xlab.bridge.envs.config import EnvConfig
from v2xlab.bridge.envs.core import Env
from v2xlab.bridge.render.links import FEW, Links
from v2xlab.experiments.replay.gauges import Gauge, GaugeLog
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan
from v2xlab.experiments.runs.scoring import ready_agent

# These keep a page to a few megabytes. Past the first, only each transmission's nearest receivers are kept.
MOST_RECEIVERS = 2_000_000
MOST_RECORDS = 1_000_000  # uses of a subchannel and positions of a node; past this, the recording ends early


@dataclass
class Recording:
    plan: Plan
    subchannels: int
    episode_slots: int
    first_slot: int  # of the layout
    scenes: list[Scene]  # of one world
    links: list[Links] = field(default_factory=list)  # of each slot in turn
    nearest: int | None = None  # the receivers kept of each transmission, if not all
    gauges: dict[str, Gauge] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)  # of the whole episode

    @property
    def agent(self) -> str:
        return str(user_files.short(self.plan.agent))

    def scene_at(self, slot: int) -> Scene:
        """In the layout's `slot`."""
        return self.scenes[bisect_right(self.scenes, slot, key=lambda scene: scene.slot) - 1]

    def active(self) -> Bools:
        """(N,) which of the first scene's nodes ever send or are sent to."""
        ids = [ids for one in self.links for ids in (one.sender, one.receiver.ravel())]
        return np.isin(self.scenes[0].node_id[0], np.concatenate(ids))

    def keep_nearest(self, count: int) -> None:
        self.nearest, self.links = count, [one.nearest(count) for one in self.links]


def record(
    plan: Plan,
    folder: RunFolder | None,
    layout: int = 0,
    most_slots: int | None = None,
    advance: Callable[[float], None] | None = None,
) -> Recording:
    """The first scored episode of the evaluation's layout number `layout`, as `v2xlab eval` plays it.

    Args:
        most_slots: Stop after so many, which leaves the recording without metrics.
        advance: Is told the share of the work done.
    """
    config = plan.config(plan.trial).replace({"worlds": 1})
    assert isinstance(config, EnvConfig)
    with ready_agent(plan, folder) as agent, Env(config, plan.seed) as env:
        slots, tell = env.spec.episode_slots, advance or (lambda share: None)
        step, end = env.reset(layout=FIRST_EVALUATION_LAYOUT + layout), env.task.warm_up_slots + slots
        if env.warm_up:
            for _, _, after in play(env, agent, step):
                tell(after.slot / end)
            step = env.reset()
        recording = Recording(plan, config.settings.subchannels, slots, step.slot, [env.scene])
        recorder, logs = _Recorder(recording, env), dict[str, GaugeLog]()
        env.on_report = recorder.take
        for _, _, after in play(env, agent, step):
            recorder.follow()
            for name, values in env.task.gauges().items():
                (logs.get(name) or logs.setdefault(name, GaugeLog(slots))).add(values[0])
            tell(after.slot / end)
            if most_slots is not None and len(recording.links) >= most_slots:
                break
        if env.done:
            recording.metrics = {name: float(value[0]) for name, value in env.metrics().items()}
    recording.gauges = {name: log.gauge() for name, log in logs.items()}
    return recording


class _Recorder:
    """Adds links and scenes to a recording, within the limits."""

    def __init__(self, recording: Recording, env: Env) -> None:
        self._recording, self._env = recording, env
        self._records = self._receivers = 0

    def follow(self) -> None:
        scene, scenes = self._env.scene, self._recording.scenes
        if scene is not scenes[-1] and self._records <= MOST_RECORDS:
            scenes.append(scene)
            self._records += int((scene.node_id >= 0).sum())

    def take(self, sent: Sent, report: Report) -> None:
        recording = self._recording
        if self._records > MOST_RECORDS:
            return
        links = Links.of(recording.scene_at(report.slot), sent, report, self._env.task.lost(sent, report))
        recording.links.append(links := links.nearest(recording.nearest) if recording.nearest else links)
        self._records += int(np.count_nonzero(links.uses))
        self._receivers += int(np.count_nonzero(links.receiver >= 0))
        if self._receivers > MOST_RECEIVERS and recording.nearest != FEW:
            widest = max(one.receiver.shape[1] for one in recording.links)
            if widest > FEW:
                recording.keep_nearest(max(FEW, 4 * widest // 5))
            # With few receivers each there is nothing to cut, and `MOST_RECORDS` bounds them.
            self._receivers = (widest > FEW) * sum(np.count_nonzero(one.receiver >= 0) for one in recording.links)
