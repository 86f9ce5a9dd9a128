"""The settings and the scenes as the ns-3 scenario reads them."""

from typing import Any, get_args

import numpy as np

from v2xlab.bridge.contracts import Scene, Terrain
from v2xlab.bridge.radio import r1_160284, shadowing
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.transport.layout import Arrays

_CHOICES = ("v2v_loss", "fading_model", "link")
_NOT_SENT = {"noise_dbm", "sensitivity_dbm", "report_delay_slots", "lte_scheduler", "lte_resource_blocks"}
_SIGHTS = get_args(Terrain.__annotations__["sight"])


def settings(channel: ChannelConfig, subchannels: int, sensing: bool) -> Arrays:
    """The message `configure`. A choice travels as its place among the setting's values."""
    channel = channel.fitted(subchannels)
    values: dict[str, Any] = channel.model_dump(exclude=_NOT_SENT)
    values |= {key: get_args(ChannelConfig.model_fields[key].annotation).index(values[key]) for key in _CHOICES}
    values |= {key: getattr(channel, key) for key in ("noise_mw", "sensitivity_mw", "resource_blocks")}
    values |= {"subchannels": int(subchannels), "sensing": bool(sensing)}
    rates = r1_160284.RATES[channel.resource_blocks] if channel.link == "r1-160284" else np.zeros(0)
    values |= {"table_sinr_db": r1_160284.SINR_DB[: len(rates)], "table_rates": [*rates, r1_160284.BEYOND]}
    if channel.quick_shadowing:
        values["shadowing_weights"], values["normal_quantiles"] = shadowing.quick_tables()
    return {name: np.array(value) for name, value in values.items()}


def placement(scene: Scene) -> Arrays:
    """The message `place`."""
    whole = {
        "slot": scene.slot,
        "node_id": scene.node_id,
        "kind": scene.kind,
        "sight": _SIGHTS.index(scene.terrain.sight),
    }
    return {
        **{name: np.asarray(value, np.int64) for name, value in whole.items()},
        **{
            name: np.asarray(getattr(scene, name), float)
            for name in ("position_m", "odometer_m", "speed_mps", "heading_deg")
        },
        "highway": np.array(bool(scene.terrain.highway)),
    }
