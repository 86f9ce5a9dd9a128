"""Scoring an agent on layouts that no training run reaches."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from v2xlab.agents.base import Agent
from v2xlab.agents.playing import play
from v2xlab.bridge.contracts import FIRST_EVALUATION_LAYOUT, Floats, Profile
from v2xlab.bridge.envs.base import Batched, Config
from v2xlab.bridge.errors import ConfigError

Watch = Callable[[Batched, int], None]
"""Is given the environment before it plays, and the number of layouts that count."""


class Evaluation(NamedTuple):
    by_layout: dict[str, Floats]  # each metric's mean over a layout's scored episodes: independent samples
    episodes: int  # scored: the number asked for, rounded up to whole layouts
    slots_per_s: float  # summed over worlds, with warm-ups, resets and the agent; without starting the simulators
    profiles: dict[str, Profile]  # the metrics that are curves, with a row for each layout


def known_mean(values: Floats) -> Floats:
    """The mean along the last axis, leaving out NaN: an episode in which a metric had nothing to measure."""
    count = (~np.isnan(values)).sum(axis=-1)
    return np.nansum(values, axis=-1) / np.where(count, count, np.nan)


def _one_for_each_world(env: Batched) -> dict[str, Floats]:
    """Any other shape would pass for the samples of other layouts."""
    metrics = env.metrics()
    for name, value in metrics.items():
        if np.shape(value) != (env.worlds,):
            raise ConfigError(f"The metric {name} has shape {np.shape(value)}; give one value for each world.")
    return metrics


def in_batches(config: Config, agent: Agent, episodes: int) -> tuple[Config, int, int]:
    """How `agent` plays `episodes`: the settings of one batch, and the numbers of layouts and of batches."""
    per_layout = min(config.options.episodes_per_layout, episodes)
    layouts = math.ceil(episodes / per_layout)
    batches = math.ceil(layouts / config.options.worlds)
    changes = {**agent.spares, "worlds": math.ceil(layouts / batches), "episodes_per_layout": per_layout}
    return config.replace(changes), layouts, batches


def evaluate(
    config: Config,
    agent: Agent,
    seed: int,
    episodes: int,
    advance: Callable[[float], None] | None = None,
    watch: Watch | None = None,
) -> Evaluation:
    """Play `episodes` without exploration, after each layout's warm-up.

    The result depends on `seed` and `config`'s `episodes_per_layout`. It does not depend on `worlds`, which is only
    the largest batch to use. `advance` is told the share of the work done after each episode.
    """
    config, layouts, batches = in_batches(config, agent, episodes)
    per_layout = config.options.episodes_per_layout
    scored: list[dict[str, Floats]] = []
    curves: list[dict[str, Profile]] = []
    rounds = batches * (config.warm_ups + per_layout)
    with config.open(seed) as env:
        if watch:
            watch(env, layouts)
        env.start()
        slots, started_s = 0, time.perf_counter()
        for played in range(rounds):
            step = env.reset(layout=None if played else FIRST_EVALUATION_LAYOUT)
            slots += env.worlds * sum(1 for _ in play(env, agent, step))
            if not env.warm_up:
                scored.append(_one_for_each_world(env))
                curves.append(env.profiles())
            if advance:
                advance((played + 1) / rounds)
        slots_per_s = slots / (time.perf_counter() - started_s)

    def by_layout(name: str) -> Floats:
        values = np.array([metrics[name] for metrics in scored]).reshape(batches, per_layout, -1)
        return known_mean(np.ascontiguousarray(values.swapaxes(1, 2))).reshape(-1)[:layouts]

    def profile(name: str) -> Profile:
        sums = np.array([[found[name].total, found[name].counted] for found in curves], np.float64).swapaxes(0, 1)
        sums = sums.reshape(2, batches, per_layout, *sums.shape[2:]).sum(axis=2)
        total, count = sums.reshape(2, -1, sums.shape[-1])[:, :layouts]
        return curves[0][name]._replace(total=total, counted=count)

    profiles = {name: profile(name) for name in curves[0]}
    return Evaluation({name: by_layout(name) for name in scored[0]}, layouts * per_layout, slots_per_s, profiles)
