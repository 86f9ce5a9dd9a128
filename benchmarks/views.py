"""The time of a slot in the core and in its one-world views, for corners.py."""

import time
from typing import Any

import gymnasium
import numpy as np

import v2xlab

SLOTS, ROUNDS = 100, 5


def slot_s(task: str, settings: dict[str, Any]) -> list[float]:
    """Of the core, PettingZoo and Gymnasium. They take turns at the same slots, so that a busy machine slows all."""
    core, parallel = v2xlab.make(task, **settings), v2xlab.parallel_env(task, **settings)
    central = gymnasium.make(f"v2xlab/{task.title()}-v0", **settings)
    central.action_space.seed(0)
    joint, names = [central.action_space.sample() for _ in range(10)], parallel.possible_agents
    by_row = [action.reshape(len(names), *parallel.action_space(names[0]).shape) for action in joint]
    players = [
        (core, core, [action.reshape(1, len(names), -1) for action in joint]),
        (parallel, parallel.core, [dict(zip(names, action, strict=True)) for action in by_row]),
        (central, central.unwrapped.core, joint),
    ]
    spent_s = np.zeros((ROUNDS + 2, len(players)))
    for turn, player in np.ndindex(spent_s.shape):
        env, inner, actions = players[player]
        started_s = time.process_time()
        if inner.done:
            env.reset()
        for slot in range(SLOTS):
            env.step(actions[slot % 10])
        spent_s[turn, player] = time.process_time() - started_s
    return (spent_s[2:].mean(axis=0) / SLOTS).tolist()  # the first turns fill caches
