"""An environment's reports as the rows of a table: one for each transmission, receiver and subchannel in use."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from v2xlab.bridge.contracts import Ints, Outcome, Report, Scene, Sent
from v2xlab.bridge.envs.core import Env

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, NDArray[Any]]

_WHOLE = ("layout", "slot", "tx", "rx", "link", "subchannel")
_REAL = ("distance_m", "power_dbm", "gain_db", "signal_dbm", "interference_dbm", "sinr_db")
COLUMNS = (*_WHOLE, *_REAL, "offered_bits", "delivered_bits", "outcome")
_WORDS = {"link": ["v2v", "v2i", "i2v", "i2i"], "outcome": [outcome.name.lower() for outcome in sorted(Outcome)]}


class LinkLog:
    """Keeps the links of `env`'s scored episodes from now on, until `take` hands them over."""

    def __init__(self, env: Env) -> None:
        self._env, self._slots, self._told_before = env, list[Columns](), env.on_report
        self._as_asked = env.config.channel.sends_as_asked
        self.rows = 0  # that are kept now
        env.on_report = self.add

    def add(self, sent: Sent, report: Report) -> None:
        env = self._env
        if self._told_before:
            self._told_before(sent, report)
        if not env.warm_up:
            self._slots.append(
                _columns(env.layouts, env.sent_in, sent, report, self.used(sent, report), self._as_asked)
            )
            self.rows += len(self._slots[-1]["slot"])

    def used(self, sent: Sent, report: Report) -> NDArray[np.bool_]:
        """(W, T, R, S) which cells have a row. A stack's own scheduler shows its choice only by what arrives."""
        named = (sent.rx >= 0) & (sent.tx >= 0)[..., None] & (sent.rx != sent.tx[..., None])
        return named[..., None] & (sent.power_mw[:, :, None] > 0 if self._as_asked else report.signal_mw > 0)

    def take(self) -> "pd.DataFrame":
        """The rows since the last call, which the log then forgets."""
        import pandas as pd

        slots, self._slots, self.rows = self._slots, [], 0
        none = np.zeros(0, np.int64)
        table: dict[str, Any] = {name: np.concatenate([none, *(one.pop(name) for one in slots)]) for name in COLUMNS}
        return pd.DataFrame(
            table | {name: pd.Categorical.from_codes(table[name], pd.Index(_WORDS[name])) for name in _WORDS}
        )


def _columns(layouts: Ints, scene: Scene, sent: Sent, report: Report, used: Any, as_asked: bool) -> Columns:
    world, row, receiver, subchannel = cell = np.nonzero(used)
    tx, rx, outcome = sent.tx[world, row], sent.rx[cell[:3]], report.outcome[cell[:3]]
    # A transmission's bits stand once for each receiver, so that sums are right.
    once = np.where(subchannel == used.argmax(axis=3)[cell[:3]], 1.0, np.nan)
    listened = np.where(outcome == Outcome.HALF_DUPLEX, np.nan, 1.0)
    power_mw = sent.power_mw[world, row, subchannel] * (1.0 if as_asked else np.nan)
    signal_mw = report.signal_mw[cell] * listened
    with np.errstate(divide="ignore"):  # nothing arrives from beyond the channel's range
        linear = power_mw, signal_mw / power_mw, signal_mw, report.interference_mw[cell] * listened
        decibels = 10 * np.log10([*linear, report.sinr[cell] * listened])
    values = (
        layouts[world],
        np.full(len(world), report.slot),
        scene.node_id[world, tx],
        scene.node_id[world, rx],
        2 * scene.kind[world, tx] + scene.kind[world, rx],
        subchannel,
        np.linalg.norm(scene.position_m[world, tx] - scene.position_m[world, rx], axis=1),
        *decibels,
        sent.bits[world, row] * once,
        report.bits[world, row, receiver] * once,
        outcome,
    )
    return dict(zip(COLUMNS, values, strict=True))
