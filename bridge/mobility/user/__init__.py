"""Traffic on a user's own map, or from a user's trace: recorded once as a timeline, of which layouts are stretches."""

from collections.abc import Sequence

from v2xlab.bridge.contracts import Traffic
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.mobility.base import Mobility
from v2xlab.bridge.mobility.sumo.install import require_traci
from v2xlab.bridge.mobility.user.scenario import existing, read_scenario
from v2xlab.sumo_maps import NETWORKS


def user_mobility(
    name: str,
    map: str,
    traffic: Traffic,
    *,
    timeout_s: float,
    sites: Sequence[tuple[float, float]],
    trace: str,
    gui: bool,
) -> Mobility:
    """`make_mobility` for the mobility `trace`, and for a map that is a file."""
    scenario = None if map in NETWORKS else read_scenario(map)
    if name == "kinematic":
        raise ConfigError(
            f"The mobility kinematic runs only on the built-in maps: {', '.join(NETWORKS)}. For {map}, use "
            "--mobility sumo, or --mobility trace with a trace from `v2xlab record`."
        )
    if traffic.driven:
        raise ConfigError(
            "A task cannot drive vehicles on your own map or trace, whose traffic is recorded before the radio runs. "
            f"Set closed_loop=false, or use the mobility sumo or kinematic on one of: {', '.join(NETWORKS)}."
        )
    if sites and len(sites) != traffic.stations:
        raise ConfigError(
            f"sites has {len(sites)} points, and the task {traffic.stations} stations. Give one for each."
        )
    if bool(trace) != (name == "trace"):
        raise ConfigError("Give --mobility trace together with --set trace=FILE, or neither: --set trace='' clears it.")

    from v2xlab.bridge.mobility.user.mobility import TimelineMobility
    from v2xlab.bridge.mobility.user.sources import Replayed, Simulated
    from v2xlab.bridge.mobility.user.window import Window

    if trace or scenario is None:
        return TimelineMobility(Replayed(existing(trace, "trace", "Check the path."), scenario), traffic, sites)
    require_traci()
    if traffic.platoons and traffic.min_speed_mps <= 0:
        raise ConfigError("On your own map, platoons have to drive into the traffic. Choose a min_speed_mps above 0.")
    source = Simulated(scenario, traffic, timeout_s)
    if scenario.kind == "net":
        source.generated()  # refuses a density that does not fit
    return TimelineMobility(source, traffic, sites, Window(source) if gui else None)
