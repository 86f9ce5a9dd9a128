"""Plays a network that was trained elsewhere:

v2xlab eval platoon --agent examples/libraries/policy.py:Policy --set agent.weights=sb3.safetensors
"""

import numpy as np
from safetensors.numpy import load_file

import v2xlab


class Policy(v2xlab.Agent):
    """Takes the weights of `nn.Sequential(Linear, Tanh, ..., Linear)`, from an agent's observation to its logits."""

    class Settings(v2xlab.AgentSettings):
        weights: str  # a setting of this name is a file: studies keep a copy, and a new content is a new policy

    def __init__(self, spec, settings, seed):
        super().__init__(spec, settings, seed)
        saved = load_file(settings.weights)
        self.layers = [(saved[f"{k}.weight"].T, saved[f"{k}.bias"]) for k in range(0, len(saved), 2)]
        fitted, needed = (len(self.layers[0][0]), len(self.layers[-1][1])), (spec.obs_shape, spec.choices)
        if fitted != tuple(map(np.prod, needed)):
            raise v2xlab.ConfigError(f"The network's sizes {fitted} do not fit {needed}. Use its training's settings.")

    def act(self, step, seen, explore):
        x = seen.reshape(*step.acting.shape, -1).astype(np.float64)  # so that the batch's size cannot tip a choice
        for k, (weight, bias) in enumerate(self.layers):
            x = (np.tanh(x) if k else x) @ weight + bias
        return np.where(step.mask, x.reshape(step.mask.shape), -np.inf).argmax(axis=3)
