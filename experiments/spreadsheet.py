"""CSV files in which a user's text stays text."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from v2xlab.bridge.contracts import Floats
from v2xlab.experiments import files

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def csv_text(rows: Sequence[Mapping[str, Any]], first_columns: Iterable[str] = ()) -> str:
    """Every key is a column. A missing value is blank, and text that would run as a formula starts with `'`."""
    columns = list(dict.fromkeys([*first_columns, *(key for row in rows for key in row)]))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def read_csv(path: Path) -> list[dict[str, str]]:
    """The rows of `csv_text`, without their blank values."""
    try:
        rows = list(csv.DictReader(io.StringIO(files.read(path).decode("utf-8-sig"), newline="")))
        return [{k.removeprefix("'"): v.removeprefix("'") for k, v in row.items() if v} for row in rows]
    except (ValueError, AttributeError, csv.Error) as error:
        raise files.damaged(path, error) from None


def column(rows: Sequence[Mapping[str, Any]], name: str) -> Floats:
    """As numbers, with NaN for a blank."""
    return np.array([float(row.get(name, "nan")) for row in rows])


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if not math.isfinite(value) else int(value) if value.is_integer() and abs(value) < 1e15 else value
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
