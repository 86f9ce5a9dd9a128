"""Hold an agent against the Mode 4 curves of Gonzalez-Martin et al.: `python examples/mode4_curves.py FOLDER`.

FOLDER is a copy of github.com/msepulcre/C-V2X, whose MATLAB figures are read as they are, or a folder of files such
as `pdr_100vpkm_10hz_20dbm_4sub.csv` with the columns `distance_m` and `pdr`. See docs/mode4.md.
"""

import argparse
import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.io import loadmat

DISTANCE_M = np.arange(21) * 25
MEAN_POINTS, WORST_POINTS = 3, 6
_CSV = re.compile(r"pdr_(\d+)vpkm_(\d+)hz_(\d+)dbm_(\d+)sub\.csv$", re.IGNORECASE)
_FIGURE = re.compile(r"(\d+)subchannels/(\d+)dBm/FALLOS_LOS_D2D_(\d+)vehpkm_16Alg_([\d.]+)s_1520bit\.fig$")


class Setting(NamedTuple):
    density_per_km: int
    rate_hz: int
    power_dbm: int
    subchannels: int

    def __str__(self) -> str:
        return "{}vpkm_{}hz_{}dbm_{}sub".format(*self)


def published(folder: Path) -> dict[Setting, Any]:
    """Each curve under `folder`: the share delivered at each of `DISTANCE_M`."""
    curves = {}
    for path in folder.resolve().rglob("*"):
        try:
            if named := _CSV.search(path.name):
                with path.open(encoding="utf-8-sig", newline="") as file:
                    points = {float(row["distance_m"]): float(row["pdr"]) for row in csv.DictReader(file)}
                curves[Setting(*map(int, named.groups()))] = np.array([points[at] for at in DISTANCE_M])
            elif named := _FIGURE.search(path.as_posix()):
                subchannels, power_dbm, density, period_s = named.groups()
                setting = Setting(int(density), round(1 / float(period_s)), int(power_dbm), int(subchannels))
                curves[setting] = _from_figure(path)
        except (OSError, KeyError, IndexError, TypeError, ValueError) as error:
            raise SystemExit(f"{path} holds no curve from 0 to 500 m in steps of 25: {error!r}") from None
    return dict(sorted(curves.items()))


def _from_figure(path: Path) -> Any:
    """The figure has five kinds of loss, in percent. The authors subtract all but the fourth, lost control messages."""
    figure = loadmat(path, simplify_cells=True)["hgS_070000"]
    axes = next(child for child in np.atleast_1d(figure["children"]) if child["type"] == "axes")
    losses = [line["properties"]["YData"] for line in axes["children"] if "YData" in line["properties"]]
    return 1 - np.reshape(losses, (5, len(DISTANCE_M)))[[0, 1, 2, 4]].sum(axis=0) / 100


def simulated(setting: Setting, agent: str, options: list[str]) -> Any:
    command = [sys.executable, "-m", "v2xlab", "eval", "broadcast", "--agent", agent, "--preset", "gonzalez-martin"]
    command += [f"--set={key}={value}" for key, value in setting._asdict().items()]
    done = subprocess.run([*command, "--json", *options], stdout=subprocess.PIPE, check=False)
    if done.returncode:
        raise SystemExit(done.returncode)
    return np.array(json.loads(done.stdout)["metrics"]["pdr_by_distance"]["pdr"], float)


def draw(curves: dict[Setting, Any], path: Path) -> None:
    """Our own curves alone."""
    from matplotlib.figure import Figure

    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, (setting, pdr) in enumerate(curves.items()):
        name = "{} per km, {} Hz, {} dBm, {} subchannels".format(*setting)
        axes.plot(DISTANCE_M, pdr, marker="os^Dv<>PX*hp"[place % 12], markersize=3, linewidth=1, label=name)
    axes.set(xlabel="Distance (m)", ylabel="Packet delivery ratio", xlim=(0, 500), ylim=(0, 1))
    axes.grid(color="#e4e4e4")
    figure.legend(loc="outside right center", fontsize=7, frameon=False)
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options, such as --radio numpy, go to `v2xlab eval`.", allow_abbrev=False
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--agent", default="sps")
    parser.add_argument("--only", default="", help="the settings whose name holds this, such as 100vpkm_10hz")
    parser.add_argument("--figure", type=Path, help="where to draw the simulated curves")
    arguments, options = parser.parse_known_args()
    curves = {setting: pdr for setting, pdr in published(arguments.folder).items() if arguments.only in str(setting)}
    if not curves:
        parser.error(f"{arguments.folder} holds no curve to compare with. Check the path and --only.")
    ours = {}
    print(f"{'Gaps in points':26}{'mean':>6}{'worst':>7}{'bias':>7}")
    for setting, theirs in curves.items():
        ours[setting] = simulated(setting, arguments.agent, options)
        gaps = 100 * (ours[setting] - theirs)
        mean, worst = np.abs(gaps).mean(), np.abs(gaps).max()
        verdict = "within" if mean <= MEAN_POINTS and worst <= WORST_POINTS else "OUTSIDE"
        print(f"{setting!s:26}{mean:6.1f}{worst:7.1f}{gaps.mean():+7.1f}  {verdict}", flush=True)
    if arguments.figure:
        draw(ours, arguments.figure)


if __name__ == "__main__":
    main()
