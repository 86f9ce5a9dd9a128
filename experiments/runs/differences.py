"""How the settings of a stored run differ from those that are asked for now."""

from collections.abc import Mapping
from typing import Any

from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.additions import ADDITIONS

_MOST_SHOWN = 3


def differences(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> str:
    """What the stored run has, in words; empty if nothing differs. Both are flat, with the user's files packed."""
    found = []
    for key in {**stored, **asked}:
        was, now = (side.get(key, ADDITIONS.get(key)) for side in (stored, asked))
        if was != now:
            was, now = (user_files.short({key: value})[key] for value in (was, now))
            edited = f"an earlier file: {was} was edited after the run began"
            found.append(edited if was == now else f"{key}={was!r}, not {now!r}")
    return "; ".join(found[:_MOST_SHOWN] + ["and more"] * (len(found) > _MOST_SHOWN))
