"""What the name of a metric or a setting says: its words and its unit."""

from typing import NamedTuple


class Unit(NamedTuple):
    symbol: str = ""
    non_negative: bool = False


# Longer endings come before those that they end with.
_UNITS = {
    "_bits_per_hz": Unit("bit/s/Hz", True),
    "_per_km": Unit("per km", True),
    "_bytes": Unit("bytes", True),
    "_mbps": Unit("Mbit/s", True),
    "_mps": Unit("m/s", True),
    "_ghz": Unit("GHz", True),
    "_hz": Unit("Hz", True),
    "_kb": Unit("KB", True),
    "_ms": Unit("ms", True),
    "_mw": Unit("mW", True),
    "_m": Unit("m", True),
    "_dbm": Unit("dBm"),
    "_dbi": Unit("dBi"),
    "_db": Unit("dB"),
}
_ACRONYMS = {
    word.lower(): word for word in ("AoI", "CAM", "CBR", "MEC", "NAR", "PDR", "PIR", "PRR", "SINR", "V2I", "V2V")
}
_RATIOS = ("cbr", "nar", "pdr", "prr")


def unit(name: str) -> Unit:
    return _UNITS.get(_ending(name), Unit(non_negative=name == "vehicles"))


def is_ratio(name: str) -> bool:
    """From 0 to 1 like a task's `shares`, but counted over so many packets that no layout is all or nothing."""
    return name.partition("_")[0] in _RATIOS and not _ending(name)


def label(name: str) -> str:
    """`worst_aoi_ms` as "Worst AoI (ms)"."""
    words = name.rpartition(".")[2].removesuffix(_ending(name)).split("_")
    text, symbol = " ".join(_ACRONYMS.get(word, word) for word in words), unit(name).symbol
    return text[:1].upper() + text[1:] + (f" ({symbol})" if symbol else "")


def _ending(name: str) -> str:
    return next((ending for ending in _UNITS if name.endswith(ending)), "")
