"""`v2xlab export-bler`: measures ns-3's LTE error model, for the `numpy` radio to follow."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.radio import programs, wire
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.ns3_scenarios.wheel import NS3_VERSION

# For QPSK, 16-QAM and 64-QAM, ns-3's mutual information rises in even steps of the linear SINR: where the first
# begins, their width, and their number. Before the first there is one more value, and the last is 1.
STEPS = ((0.013, 0.004, 797), (0.063, 0.01, 994), (0.25, 0.21, 752))
MODULATION = [0] * 10 + [1] * 7 + [2] * 12  # of each scheme


def measure() -> dict[str, Any]:
    """The table; docs/delivery.md describes its fields."""
    first, width, counts = (list(column) for column in zip(*STEPS, strict=True))
    middles = np.array(first)[:, None] + np.array(width)[:, None] * (np.arange(max(counts) + 1) - 0.5)
    peer = programs.start("shm", 60)
    try:
        peer.ask("configure", wire.settings(ChannelConfig.parse({}), 1, sensing=False))
        answer = {name: array.copy() for name, array in peer.ask("tabulate", {"sinr": middles[MODULATION]}).items()}
    finally:
        peer.close()

    information, curves = answer["information"], dict[tuple[float, ...], int]()
    curve = np.empty_like(answer["block_bits"])
    for blocks, mcs in np.ndindex(curve.shape):
        rate = answer["error_rate"][blocks, mcs]
        # The rate's normal quantile is linear in the information for one code block, and nearly so for several.
        steep = (rate > 1e-6) & (rate < 1 - 1e-6)
        points = np.interp(-ndtri([0.9, 0.5, 0.1]), -ndtri(rate[steep]), information[mcs, steep])
        curve[blocks, mcs] = curves.setdefault(tuple(points.round(7).tolist()), len(curves))
    return {
        "source": f"LteAmc and LteMiErrorModel of ns-3 {NS3_VERSION}, measured by v2xlab export-bler",
        "modulation": MODULATION,
        "first_sinr": first,
        "sinr_step": width,
        "information": [information[MODULATION.index(at), : count + 1].tolist() for at, count in enumerate(counts)],
        "block_bits": answer["block_bits"].tolist(),
        "curve": curve.tolist(),
        "information_at_90_50_10_percent": [list(points) for points in curves],
    }


def export_bler(out: Path) -> None:
    fields = (f"{json.dumps(name)}: {json.dumps(value, separators=(',', ':'))}" for name, value in measure().items())
    try:
        out.write_text("{\n" + ",\n".join(fields) + "\n}\n", encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {out}: {error.strerror}. Name a file in a folder that exists.") from error
    print(f"Wrote {out}")
