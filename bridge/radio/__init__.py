"""Radios: what turns positions and transmissions into delivered bits."""

from typing import TYPE_CHECKING

from v2xlab.bridge.contracts import Feature
from v2xlab.bridge.errors import ConfigError
from v2xlab.bridge.radio.base import Radio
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
        from v2xlab.bridge.radio import lte_carrier

        lte_carrier.check(channel, subchannels, worlds)
    elif not channel.sends_as_asked:
        raise ConfigError(f"ns-3's own schedulers run in its LTE stack, not on the radio {name}. Add --radio ns3-lte.")


def require(name: str, channel: ChannelConfig, needs: frozenset[Feature], who: str) -> None:
    """Raise `ConfigError` unless the radio offers all that `who` needs with these settings."""
    late = {Feature.PROMPT_REPORTS} if channel.report_delay_slots else set()
    if lacking := needs if name == "ns3-lte" else needs & late:
        raise ConfigError(
            f"{who} needs {' and '.join(sorted(need.value for need in lacking))}, which the radio {name} does not "
            "give. Use --radio ns3 or numpy, with channel.report_delay_slots=0."
        )


def endpoint(name: str, transport: str, remote: str, keys: str) -> "Endpoint":
    """Where the radio runs on another machine, or a `ConfigError` if it cannot."""
    if (name, transport) != ("ns3", "zmq"):
        raise ConfigError("remote needs --radio ns3 and --transport zmq. Give those, or --set remote=''.")
    from v2xlab.bridge.transport.remote import Endpoint

    return Endpoint.checked(remote, keys, serving=False)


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
        radio = NumpyRadio(channel, subchannels, sensing)
    else:
        from v2xlab.bridge.radio.ns3 import Ns3Radio

        radio = Ns3Radio(channel, subchannels, sensing, transport, timeout_s, remote)
    return LateRadio(radio, channel.report_delay_slots) if channel.report_delay_slots else radio
