"""The links of an evaluation, slot by slot: as a CSV file that is written while it runs, or as a DataFrame."""

import gzip
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from v2xlab.bridge.contracts import FIRST_EVALUATION_LAYOUT, Report, Sent
from v2xlab.bridge.envs.base import Batched
from v2xlab.bridge.envs.config import flatten
from v2xlab.bridge.envs.core import Env
from v2xlab.bridge.envs.link_log import COLUMNS, LinkLog
from v2xlab.bridge.errors import ConfigError
from v2xlab.experiments import files
from v2xlab.experiments.runs.choosing import plan_of
from v2xlab.experiments.runs.scoring import score

MAX_FILE_ROWS = 100_000_000  # about 9 GB as plain text
MAX_FRAME_ROWS = 20_000_000  # about 2 GB
_ROW_BYTES = {".csv": 90, ".csv.gz": 30}
_OPEN: dict[str, Callable[[Path, str], Any]] = {".csv": open, ".csv.gz": partial(gzip.open, compresslevel=3)}
_PIECE_ROWS = 50_000
_PIECE_SLOTS = 1_000  # a slot without rows is not free either
_SAMPLE_SLOTS = 100  # after which the table's size is foretold
_DECIMALS = 4


class Tap:
    """Hands `take` an evaluation's rows in pieces, and stops the evaluation once it heads for over `most_rows`."""

    def __init__(self, take: Callable[[pd.DataFrame], object], most_rows: int, limit: str) -> None:
        self._take, self._most_rows, self._limit = take, most_rows, limit
        self.rows = self._seen_rows = self._seen_slots = 0

    def watch(self, env: Batched, layouts: int) -> None:
        """As `evaluate` calls it."""
        if not isinstance(env, Env):
            raise ConfigError("An external scenario shows no radio, so it has no table of links. Name a task.")
        self._log, self._layouts = LinkLog(env), layouts
        slots = layouts * env.config.options.episodes_per_layout * env.spec.episode_slots

        def tell(sent: Sent, report: Report) -> None:
            self._seen_slots += 1
            self._seen_rows += int(self._log.used(sent, report).sum())
            rows = self._seen_rows / (max(self._seen_slots, _SAMPLE_SLOTS) * env.worlds) * slots
            if rows > self._most_rows:
                more = "about" if self._seen_slots >= _SAMPLE_SLOTS else "over"
                raise ConfigError(
                    f"The table would have {more} {rows:,.0f} rows, above {self._limit} of {self._most_rows:,}. "
                    "Ask for fewer episodes, or a smaller scenario."
                )
            self._log.add(sent, report)
            if self._log.rows >= _PIECE_ROWS or self._seen_slots % _PIECE_SLOTS == 0:
                self.flush()

        env.on_report = tell

    def flush(self) -> None:
        piece = self._log.take()
        piece["layout"] -= FIRST_EVALUATION_LAYOUT  # as `replay --layout` counts
        piece = piece[piece["layout"] < self._layouts]  # the last batch may have worlds to spare
        self.rows += len(piece)
        self._take(piece)


def link_table(target: "str | os.PathLike[str]", agent: str | None = None, **settings: Any) -> pd.DataFrame:
    """Every link in every slot of what `v2xlab eval` plays, in the order of layouts and slots.

    Args:
        target: A task, with `agent`; or a trained run's folder.
        settings: As `--set` takes them, `episodes` and `seed` included.
    """
    values = flatten(settings)
    if functions := [key for key, value in values.items() if callable(value)]:
        raise ConfigError(f"Give {functions[0]} as file.py:function here, or use v2xlab.LinkLog in your own loop.")
    pieces: list[pd.DataFrame] = []
    tap = Tap(pieces.append, MAX_FRAME_ROWS, "a DataFrame's limit")
    score(*plan_of(os.fspath(target), agent, values), watch=tap.watch)
    tap.flush()
    table = pd.concat([piece for piece in pieces if len(piece)] or pieces[:1])
    return table.sort_values("layout", kind="stable", ignore_index=True)


@contextmanager
def saved_as(path: Path) -> Iterator[Tap]:
    """A tap into a new file, which appears only when it is whole."""
    if not (suffix := next((end for end in _ROW_BYTES if path.name.lower().endswith(end)), None)):
        raise ConfigError(f"--links {path} is not possible: name a file that ends in .csv or .csv.gz.")
    if os.path.lexists(path):
        raise ConfigError(f"{path} exists, and is never overwritten. Delete it, or give --links another file.")
    with files.drafted(path, "--links") as draft, _OPEN[suffix](draft, "wt") as file:
        file.write(",".join(COLUMNS) + "\n")
        room = shutil.disk_usage(path.parent).free // _ROW_BYTES[suffix]
        limit = min((MAX_FILE_ROWS, "a file's limit"), (room, "the disk's room"))
        yield (tap := Tap(lambda piece: piece.round(_DECIMALS).to_csv(file, header=False, index=False), *limit))
        tap.flush()
        file.close()
        if os.path.lexists(path):
            draft.rename(kept := path.with_name(f"{draft.stem[1:9]}-{path.name}"))
            raise ConfigError(f"{path} appeared meanwhile, and is never overwritten. This table is in {kept}.")
        draft.rename(path)
