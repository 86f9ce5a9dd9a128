"""Checks on actions, the same for every task."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Action, Form, Spec
from v2xlab.bridge.errors import ConfigError

_INT64, _UINT64 = np.dtype(np.int64), np.dtype(np.uint64)


class Checker:
    def __init__(self, spec: Spec, worlds: int, default_form: Form, agent_name: str) -> None:
        self._default_form, self._agent_name, self._choices = default_form, agent_name, spec.choices[1]
        self._worlds, self._heads, self._controls = worlds, spec.choices[0], spec.controls

    def check(self, action: Any, form: Form | None, agents: int) -> tuple[Action, Form]:
        """The action as a task takes it, and its form.

        Continuous values are clipped to [-1, 1], as unbounded policies expect. A command is the task's to check.
        """
        form = form or self._default_form
        if (
            type(action) is np.ndarray
            and form == "discrete"
            and action.dtype is _INT64
            and action.shape == (self._worlds, agents, self._heads)
            and agents
            # Seen as unsigned, a negative choice is the largest of all.
            and 0 <= action.item(action.view(_UINT64).argmax()) < self._choices
        ):
            return action, form
        if isinstance(action, Mapping):
            return action, "command"
        if form == "discrete":
            array = _shaped(action, (self._worlds, agents, self._heads), form)
            valid = (array >= 0) & (array < self._choices) & (array == np.rint(array))
            self._require(valid, array, f"whole numbers from 0 to {self._choices - 1}")
            return array.astype(np.int64), form
        if form == "continuous":
            array = _shaped(action, (self._worlds, agents, self._controls), form)
            self._require(np.isfinite(array), array, "finite numbers")
            return np.minimum(np.maximum(array, -1.0, dtype=np.float64), 1.0), form
        raise ConfigError(f"An action of form {form!r} must be a mapping of named arrays.")

    def _require(self, valid: NDArray[np.bool_], array: NDArray[Any], wanted: str) -> None:
        if not valid.all():
            world, agent, _ = np.argwhere(~valid)[0]
            given = array[world, agent].squeeze()
            raise ConfigError(f"{self._agent_name}_{agent} has the action {given}; give {wanted}.")


def _shaped(action: Any, shape: tuple[int, int, int], form: str) -> NDArray[Any]:
    try:
        array = np.asarray(action)
    except ValueError as error:
        raise ConfigError(f"A {form} action must be an array of shape {shape}: {error}") from None
    if array.shape != shape:
        if shape[2] != 1 or array.shape != shape[:2]:
            raise ConfigError(f"A {form} action has shape {shape} (worlds, agents, values), not {array.shape}.")
        array = array[..., None]
    if array.dtype.kind not in "iuf":
        raise ConfigError(f"A {form} action holds numbers, not {array.dtype}.")
    return array
