"""The replay page: one file, with its script and its data inside."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from v2xlab.experiments.quantities import label
from v2xlab.experiments.replay.data import opening_view, page_data, shown_slots
from v2xlab.experiments.replay.recording import Recording
from v2xlab.experiments.results.index import HEADLINE_METRICS
from v2xlab.experiments.runs import user_files
from v2xlab.experiments.runs.plan import NO_EFFECT
from v2xlab.experiments.texts import SIGHTS, own_path_loss, value_text

MARK = "v2xlab replay"  # near the start of every page and animation, so that they are known as ours
_WIDE_METRICS = 7  # that fit above a side as wide as the page
_HERE = Path(__file__).parent
_SCRIPTS = ("episode.js", "map.js", "charts.js", "player.js")


def page(recordings: Sequence[Recording], layout: int) -> str:
    first, view = recordings[0], opening_view(recordings)
    data = json.dumps(page_data(recordings, view), separators=(",", ":"), allow_nan=False)
    settings = _settings(first)
    facts = {key: settings[key] for key in ("radio", "mobility", "map", "preset")}
    facts |= {"path loss": own} if (own := own_path_loss(first.plan.trial.settings)) else {}
    facts |= {"line of sight": SIGHTS[first.scenes[0].terrain.sight], "seed": str(first.plan.seed)}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html").render(
        mark=MARK,
        title=f"{' and '.join(one.agent for one in recordings)} on {value_text(first.plan.task)}",
        facts=facts | {"layout": str(layout)},
        notes=notes(recordings),
        sides=[(one.agent, [(label(n), _text(v)) for n, v in one.metrics.items()]) for one in recordings],
        headline=HEADLINE_METRICS if len(recordings) > 1 and view.strip_m is None else _WIDE_METRICS,
        stacked=view.strip_m is not None,
        settings=settings,
        data=base64.b64encode(zlib.compress(data.encode())).decode(),
        script="\n".join((_HERE / name).read_text("utf-8") for name in _SCRIPTS),
    )


def notes(recordings: Sequence[Recording]) -> list[str]:
    """Where the pictures hold less than the episode, or the two sides differ in more than the agent."""
    first, found = recordings[0], []
    if (slots := shown_slots(recordings)) < first.episode_slots:
        found.append(
            f"The episode is too large to keep whole: its first {slots:,} of {first.episode_slots:,} slots are shown. "
            "The metrics cover all of it."
        )
    if first.nearest:
        found.append(f"Only the {first.nearest} nearest receivers of each transmission are shown.")
    own = _settings(first)
    return found + [
        f"{other.agent} runs with {key} = {text}, and {first.agent} with {own[key]}."
        for other in recordings[1:]
        for key, text in _settings(other).items()
        if text != own[key]
    ]


def _settings(recording: Recording) -> dict[str, str]:
    """Without folders or hosts, since a page is made to be passed on."""
    settings = user_files.short(recording.plan.trial.settings)
    return {key: value_text(value) for key, value in settings.items() if key not in (*NO_EFFECT, "worlds")}


def _text(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"
