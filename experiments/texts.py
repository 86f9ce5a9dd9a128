"""Settings in words, as the terminal, the tables and the pages show them."""

from collections.abc import Mapping
from typing import Any

from v2xlab.bridge.radio import own_loss
from v2xlab.experiments.runs import user_files

SIGHTS = {  # `Terrain.sight`, for people
    "axes": "along the streets",
    "open": "open road",
    "buildings": "from the buildings",
    "road graph": "from the road graph",
}


def value_text(value: Any) -> str:
    """A setting's value, for people."""
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else user_files.short(str(value))


def own_path_loss(settings: Mapping[str, Any]) -> str | None:
    """The user's path-loss model, if any. Results name it beside the preset, whose channel this no longer is."""
    return user_files.short(settings.get(own_loss.SETTING)) or None


def origin(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What every result says that it ran on."""
    found = {key: settings[key] for key in ("radio", "mobility", "preset")}
    return found | {"path_loss": own} if (own := own_path_loss(settings)) else found
