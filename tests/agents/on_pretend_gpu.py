"""Every learner on `pretend_gpu`: `python on_pretend_gpu.py FOLDER`, which test_devices.py runs."""

import sys
from pathlib import Path

import pretend_gpu
import pytest
import safetensors.torch
import torch
from test_training import CASES, PAPER_CASES, finish, same

import v2xlab
from v2xlab.agents import checkpoint, make_agent
from v2xlab.agents.training import Trainer
from v2xlab.experiments.runs import checkpoints, training
from v2xlab.experiments.runs.folder import RunFolder
from v2xlab.experiments.runs.plan import Plan

GPU = pretend_gpu.NAME
FALLBACK = {"radio": "numpy", "mobility": "kinematic"}
EPISODE_SLOTS = 4  # the device is slow, so the episodes are cut short


class Short:
    """An environment whose episodes end early, each as its layout's last."""

    def __init__(self, env):
        self._env = env

    def __getattr__(self, name):
        return getattr(self._env, name)

    def reset(self, layout):
        self.done = False
        return self._env.reset(layout=layout)

    def step(self, action, form):
        step = self._env.step(action, form)
        self.done = step.slot == EPISODE_SLOTS
        return step._replace(truncated=step.truncated | self.done)

    def metrics(self):
        return {}


def trainer(task, name, own, device):
    env = Short(v2xlab.make(task, 1, worlds=8, subchannels=2, **FALLBACK))
    learner = make_agent(task, name, env.spec, own, 1)
    made = Trainer(env, learner, 2 * 8 * EPISODE_SLOTS, device=device)
    made._layout_episodes = 1
    return made


def check_the_device_is_strict():
    there = torch.ones(2).to(GPU)
    for fault in (there.numpy, lambda: there + torch.ones(2), lambda: torch.rand_like(there)):
        with pytest.raises((RuntimeError, TypeError)):
            fault()


def check_it_trains_as_on_the_cpu_and_resumes_on_either(task, name, own):
    own = own | ({"rollout_slots": 32, "epochs": 1} if name == "mappo" else {"slots_per_update": 16})
    runs = {device: trainer(task, name, own, device) for device in ("cpu", GPU)}
    untrained = checkpoint.policy_state(runs["cpu"].learner)
    for device, other in [("cpu", GPU), (GPU, "cpu")]:
        runs[device].episode()
        runs[other, "resumed"] = trainer(task, name, own, other)
        runs[other, "resumed"].restore(safetensors.torch.load(safetensors.torch.save(runs[device].state())))
    assert {weight.device.type for weight in checkpoint._modules(runs[GPU].learner).parameters()} == {GPU}
    trained = finish(runs["cpu"])
    assert not same(trained, untrained)
    assert same(trained, finish(runs[GPU, "resumed"])) and same(trained, finish(runs["cpu", "resumed"])), (task, name)


def check_rare_decisions():
    def trained(device):
        env = v2xlab.make("broadcast", 1, road_m=100, **FALLBACK)
        learner = make_agent("broadcast", "mappo", env.spec, {"rollout_slots": 1, "epochs": 1, "minibatches": 1}, 1)
        return checkpoint.policy_state(learner), finish(Trainer(env, learner, 1500, device=device))

    untrained, on_cpu = trained("cpu")
    assert same(on_cpu, trained(GPU)[1]) and not same(on_cpu, untrained)


def check_a_runs_policy_is_the_cpus(home):
    plan = Plan.resolve(
        "downlink", "mappo", FALLBACK | {"slots": 8, "worlds": 1, "agent.rollout_slots": 8, "payload_kb": 1}
    )
    policies = []
    for device in ("cpu", GPU):
        (folder := RunFolder(home / device)).fill(plan, {})
        training.train(folder, device=device)
        policies.append(checkpoint.policy_state(checkpoints.load_policy(folder, plan, plan.config(plan.trial).spec)))
    assert same(*policies)


if __name__ == "__main__":
    backend = pretend_gpu.register()
    check_the_device_is_strict()
    for case in CASES + PAPER_CASES[::3]:
        check_it_trains_as_on_the_cpu_and_resumes_on_either("platoon", *case)
    for case in CASES:
        if case[0] in ("cmaddpg", "maddpg", "option-critic", "mappo"):
            check_it_trains_as_on_the_cpu_and_resumes_on_either("downlink", *case)
    check_rare_decisions()
    check_a_runs_policy_is_the_cpus(Path(sys.argv[1]))
    assert backend.seed == "the caller's"
    print("all checked")
