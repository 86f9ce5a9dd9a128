"""How large a batch of worlds or a learner may be. Limits are the same on every machine; a small one gets a warning."""

import functools
import logging
import os

from v2xlab.bridge import linux
from v2xlab.bridge.errors import ConfigError

log = logging.getLogger(__name__)

MAX_LINKS = 200_000_000  # worlds x links x subchannels
MAX_BYTES = 100 * 10**9  # as estimated, of a batch of worlds, and of a learner
FEWER_WORLDS = "use fewer worlds or a smaller scenario"


def check_batch(links: int, memory_bytes: int) -> None:
    """Raise `ConfigError` for a batch of worlds that is too large. Its `links` are counted on every subchannel."""
    if links > MAX_LINKS:
        raise ConfigError(
            f"worlds x links x subchannels is {links:,}, above the limit of {MAX_LINKS:,}; {FEWER_WORLDS}."
        )
    check_memory("The worlds", memory_bytes, FEWER_WORLDS)


def check_memory(what: str, memory_bytes: int, remedy: str) -> None:
    if memory_bytes > MAX_BYTES:
        raise ConfigError(
            f"{what} would take about {memory_bytes / 1e9:,.0f} GB of memory, above the limit of "
            f"{MAX_BYTES / 1e9:g} GB; {remedy}."
        )


@functools.lru_cache  # so that it is said once
def warn_if_tight(what: str, memory_bytes: int, remedy: str) -> None:
    """From half of the memory on, as an estimate may be that far off, and the system kills without a word."""
    if 2 * memory_bytes > machine_bytes():
        log.warning(
            "%s may take about %.1f GB of the %.1f GB of memory here. If the process is killed, %s.",
            what,
            memory_bytes / 1e9,
            machine_bytes() / 1e9,
            remedy,
        )


@functools.cache
def machine_bytes() -> int:
    """The memory that this process may use."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(installed, linux.allowed_memory_bytes() or installed)
