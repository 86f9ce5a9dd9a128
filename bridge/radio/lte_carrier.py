"""How a task's blocks lie on an LTE carrier, and which settings the `ns3-lte` radio can honour."""

from bisect import bisect_right
from typing import get_args

import numpy as np

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.transport.layout import Arrays

MAX_WORLDS = 8  # each is a process
# What the stack does its own way, or lacks.
_FIXED = ("link", "in_band_emission", "sensitivity_dbm", "control_gain_db", "report_delay_slots")
_SCHEDULERS = get_args(ChannelConfig.model_fields["lte_scheduler"].annotation)  # in the order of C++'s `Scheduling`


def group_size(resource_blocks: int) -> int:
    """The resource blocks in a group, the unit of a grant, as ns-3 has them for a carrier of this width."""
    return 1 + bisect_right((10, 26, 63), resource_blocks)


def check(channel: ChannelConfig, subchannels: int, worlds: int) -> None:
    """Raise `ConfigError` if the LTE stack cannot run with these settings."""
    if worlds > MAX_WORLDS:
        raise ConfigError(
            f"ns3-lte runs a process for each world, at most {MAX_WORLDS}, not {worlds}. Use fewer worlds."
        )
    for name in _FIXED:
        if (value := getattr(channel, name)) != (default := ChannelConfig.model_fields[name].default):
            raise ConfigError(
                f"channel.{name}={value!r} does not apply to ns3-lte, whose stack has its own link model and delays. "
                f"Set it to {default!r}, leave out a preset that changes it, or use --radio ns3."
            )
    width = channel.lte_resource_blocks
    size = group_size(width)
    if subchannels > width // size:
        raise ConfigError(
            f"An LTE carrier of {width} resource blocks has {width // size} groups, too few for "
            f"subchannels={subchannels}. Use fewer; the widest, channel.lte_resource_blocks=100, has 25."
        )
    used = width // size // subchannels * subchannels * size
    if not channel.sends_as_asked and group_size(used) != size:
        raise ConfigError(
            f"subchannels={subchannels} cover {used} of {width} resource blocks, and ns-3's own schedulers cannot be "
            f"held to so few. Use a number that leaves less over when it divides the {width // size} groups."
        )


def settings(channel: ChannelConfig, subchannels: int) -> Arrays:
    """The message `configure`. Every block gets as many whole groups as fit."""
    size = group_size(channel.lte_resource_blocks)
    values = {
        "scheduling": _SCHEDULERS.index(channel.lte_scheduler),
        "resource_blocks": channel.lte_resource_blocks,
        "group_size": size,
        "groups_per_block": channel.lte_resource_blocks // size // int(subchannels),
        "blocks": int(subchannels),
        "noise_mw": channel.noise_mw,
    }
    return {name: np.array(value) for name, value in values.items()}
