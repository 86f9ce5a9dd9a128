import re
from pathlib import Path

from v2xlab.bridge.envs import limits, seats
from v2xlab.bridge.mobility import limits as mobility
from v2xlab.bridge.mobility import stations
from v2xlab.bridge.mobility.user import generated, sources
from v2xlab.bridge.radio import config, lte_carrier, lte_links
from v2xlab.bridge.tasks.downlink import model
from v2xlab.bridge.transport import layout
from v2xlab.experiments.commands import record
from v2xlab.experiments.sweeps import study
from v2xlab.sumo_maps import network

IN_ORDER = [
    limits.MAX_LINKS,
    limits.MAX_BYTES / 1e9,
    mobility.MAX_SLOTS,
    mobility.MAX_VEHICLES["sumo"],
    mobility.MAX_VEHICLES["kinematic"],
    mobility.MAX_ROUTES_KM,
    mobility.MAX_ROAD_M / 1000,
    network.LEAD_IN_M / 1000,
    network.SPEED_LIMIT_MPS,
    stations.MAX_STATIONS,
    generated.MAX_VEHICLES,
    sources.MAX_RECORDS,
    record.MAX_SECONDS,
    lte_carrier.MAX_WORLDS,
    lte_links.MAX_CELLS,
    lte_links.MAX_CELL_VEHICLES,
    config.MAX_RESOURCE_BLOCKS,
    model.MAX_FLUID_STATIONS,
    model.MAX_FLUID_VEHICLES,
    seats.MAX_AGENTS,
    study.MAX_RUNS,
    layout.MAX_DATA_BYTES / 1e9,
]


def test_the_page_states_the_codes_limits():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    stated = re.findall(r"\| ([\d,]+)[^|]* \|$", page, re.MULTILINE)
    assert [int(text.replace(",", "")) for text in stated] == IN_ORDER
