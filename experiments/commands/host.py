"""`v2xlab host` and `v2xlab keys`: run the ns-3 radio for other machines."""

import functools
from pathlib import Path

from v2xlab.bridge.radio import programs
from v2xlab.bridge.transport import keys
from v2xlab.bridge.transport.host import Host
from v2xlab.bridge.transport.remote import Endpoint
from v2xlab.experiments import terminal


def host(bind: str, folder: Path | None, max_clients: int, max_message_mb: int, timeout_s: float) -> None:
    endpoint = Endpoint.checked(bind, folder, serving=True)
    start = functools.partial(programs.start, "shm", timeout_s)
    start().close()  # builds it, and fails now if it cannot run
    with Host(endpoint, start, programs.edition(), max_clients, max_message_mb * 10**6) as serving:
        terminal.say(f"Serving ns-3 at {serving.address}, {'with' if folder else 'without'} keys")
        serving.serve_forever()


def make_keys(folder: Path) -> None:
    keys.create(folder)
    terminal.say(
        f"Wrote keys to {folder}. The host needs host.key_secret and client.key; "
        "a client needs client.key_secret and host.key."
    )
