"""The colours of every picture. Hues stand for subchannels alone, and a failure is told by its shape."""

import numpy as np

COLOURS = {
    "paper": "#ffffff",
    "ground": "#f6f7f4",
    "building": "#e6e1d6",
    "road": "#d8dde3",
    "rule": "#e6eaee",
    "bystander": "#8c98a5",
    "faint": "#66737f",
    "ink": "#1c2530",
}
# Six of Okabe and Ito's and two dark ones, which stay apart under red-green colour blindness.
HUES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#661100")
_RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (215, 190, 20)])  # dark to light


def subchannel_colours(subchannels: int) -> list[str]:
    """One each: distinct hues while they last, and else a ramp."""
    if subchannels <= len(HUES):
        return list(HUES[:subchannels])
    along = np.linspace(0, len(_RAMP) - 1, subchannels)
    shades = np.column_stack([np.interp(along, np.arange(len(_RAMP)), part) for part in _RAMP.T])
    return ["#" + bytes(shade).hex() for shade in shades.round().astype(int).tolist()]
