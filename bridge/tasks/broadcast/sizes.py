"""How large one world of the broadcast task is."""

from v2xlab.bridge.tasks.broadcast.model import SENSING_SLOTS, BroadcastSettings

_ROAD_IN_RANGE_KM = 10  # on a town's network; a highway has less


def links(settings: BroadcastSettings, vehicles: int) -> int:
    """A vehicle's neighbours, and its sensing history, which weighs as much as a link for each slot."""
    return vehicles * (min(vehicles, 2000) + _history(settings))


def memory_bytes(settings: BroadcastSettings, vehicles: int) -> int:
    neighbours = min(vehicles, round(_ROAD_IN_RANGE_KM * settings.density_per_km))
    return vehicles * (70 * neighbours + 4 * settings.subchannels * _history(settings) + 10_000)


def _history(settings: BroadcastSettings) -> int:
    """In values of four bytes, on each subchannel."""
    return SENSING_SLOTS + 4 * settings.period_slots
