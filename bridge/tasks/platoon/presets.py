"""The settings that a preset or a closed loop puts in place of the platoon task's usual ones."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from v2xlab.bridge.contracts import RESOURCE_BLOCK_HZ
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.tasks.base import Effort, stations_at_sites

# Three of these fill a 10 MHz carrier. On narrower ones an update needs so high an SINR that a distant leader's is
# drowned by what a near one leaks from the next subchannel.
_SUBCHANNEL_HZ = 16 * RESOURCE_BLOCK_HZ

PRESETS: Mapping[str, Mapping[str, Any]] = {
    "standard": {},
    "literature": {},
    "3gpp": {
        "channel.subchannel_hz": _SUBCHANNEL_HZ,
        "channel.noise_dbm": round(-174 + 10 * math.log10(_SUBCHANNEL_HZ), 2),
        "v2i_bits_per_hz": 3 / 16,  # the same 540 bits as on the standard channel
        "link_loss_db": 8.0,  # with the margin that the radio leaves for the interferers' fading
        "link_bits_per_hz": 4.0,
        "link_leak": 0.004,
    },
}
CLOSED_LOOP_EFFORT = Effort(slots=643_200, episodes=16, training_worlds=8)  # four layouts in each world

_TRUTH = TypeAdapter(bool)


def defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """For the user's settings, which nobody has checked yet."""
    found = stations_at_sites(given)
    with suppress(ValidationError):  # the settings' own check words it
        if _TRUTH.validate_python(given.get("closed_loop", False)):
            found |= {"map": "highway", "episodes_per_layout": 1, "min_speed_mps": 22.0, "max_speed_mps": 28.0}
            if given.get("leader_profile") == "braking" and given.get("episodes_per_layout", 1) not in (1, "1"):
                raise ConfigError("Platoons that have braked stay at rest, so set episodes_per_layout=1.")
    return found
