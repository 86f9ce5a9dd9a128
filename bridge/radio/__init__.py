"""Radios: what turns positions and transmissions into delivered bits."""

from typing import TYPE_CHECKING

from v2xlab.bridge.contracts import Feature, Radio
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.radio.config import ChannelConfig
from v2xlab.bridge.radio.fallback import NumpyRadio
from v2xlab.bridge.radio.late import LateRadio
from v2xlab.bridge.radio.own_loss import SETTING, OwnLoss

if TYPE_CHECKING:
    from v2xlab.bridge.transport.remote import Endpoint

RADIOS = ("ns3", "ns3-lte", "numpy")


def check(name: str, channel: ChannelConfig, subchannels: int, worlds: int) -> None:
    """Raise `ConfigError` if the radio cannot run with these settings."""
    if channel.path_loss_fn:
        if name != "numpy":
            raise ConfigError(
                f"{SETTING} is Python, which the radio {name} does not call. Add --radio numpy, or drop it with "
                f"--set {SETTING}=''. docs/extending.md shows how to give ns-3 the model."
            )
        OwnLoss(channel.path_loss_fn).try_out(channel.carrier_ghz)
    if name == "ns3-lte":
        from v2xlab.bridge.radio import lte

        lte.check(channel, subchannels, worlds)
    elif channel.lte_scheduler != "agent":
        raise ConfigError(f"ns-3's own schedulers run in its LTE stack, not on the radio {name}. Add --radio ns3-lte.")


def features(name: str, channel: ChannelConfig) -> set[Feature]:
    """What the radio offers with these settings."""
    if name == "ns3-lte":
        return set()
    return set(Feature) - ({Feature.PROMPT_REPORTS} if channel.report_delay_slots else set())


def make_radio(
    name: str,
    channel: ChannelConfig,
    subchannels: int,
    *,
    sensing: bool = False,
    transport: str = "shm",
    timeout_s: float = 60.0,
    remote: "Endpoint | None" = None,
) -> Radio:
    """One of `RADIOS`. No simulator starts before its first `reset`."""
    if name == "ns3-lte":
        from v2xlab.bridge.radio.lte import LteRadio

        return LteRadio(channel, subchannels, transport, timeout_s)
    radio: Radio
    if name == "numpy":
        if channel.path_loss_fn:  # read now, so that an edit of the file cannot change the channel midway
            channel = channel.model_copy(update={"path_loss_fn": OwnLoss(channel.path_loss_fn)})
        radio = NumpyRadio(channel, subchannels, sensing)
    else:
        from v2xlab.bridge.radio.ns3 import Ns3Radio

        radio = Ns3Radio(channel, subchannels, sensing, transport, timeout_s, remote)
    return LateRadio(radio, channel.report_delay_slots) if channel.report_delay_slots else radio
