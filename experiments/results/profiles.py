"""Metrics that are curves, as rows of a CSV file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from v2xlab.bridge.contracts import Profile


def summed(profile: Profile) -> Profile:
    """All its layouts as one sample."""
    return profile._replace(total=profile.total.sum(0, keepdims=True), counted=profile.counted.sum(0, keepdims=True))


def to_rows(profiles: Mapping[str, Profile]) -> Iterator[dict[str, Any]]:
    for name, profile in profiles.items():
        for sample, sums in enumerate(zip(profile.total.tolist(), profile.counted.tolist(), strict=True)):
            for x, total, count in zip(profile.x.tolist(), *sums, strict=True):
                value = total / count if count else None
                yield {"metric": name, "sample": sample, "x": x, "y": value, "total": total, "count": count}


def from_rows(rows: Sequence[Mapping[str, str]], axes: Mapping[str, tuple[str, str]]) -> dict[str, Profile]:
    """One run's. A point that stands in several rows, as that of a run that several cells share, counts once."""
    profiles = {}
    for name, (x_name, y_name) in axes.items():
        points = {(int(row["sample"]), float(row["x"])): row for row in rows if row["metric"] == name}
        if points:
            samples, x = (list(dict.fromkeys(values)) for values in zip(*points, strict=True))
            total, count = (
                np.array([[float(points[sample, at][key]) for at in x] for sample in samples])
                for key in ("total", "count")
            )
            profiles[name] = Profile(x_name, y_name, np.array(x), total, count)
    return profiles
