"""One SUMO process and the TraCI socket to it."""

import contextlib
import re
import socket
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from v2xlab.bridge.errors import SimulatorError
from v2xlab.bridge.mobility.sumo import install, protocol
from v2xlab.bridge.supervisor import Child

_RETRY_S = 0.005
_GOODBYE_S = 1.0
_GUI_OPTIONS = ("--start", "--quit-on-end")


class Connection:
    """Starts SUMO with `options`. At most one message is unanswered at a time.

    Args:
        cwd: Where SUMO runs; by default the folder of the cached maps.
        gui: Start sumo-gui. Call `install.require_display` beforehand.
        fallback: The last sentence of its errors.
    """

    def __init__(
        self,
        options: Sequence[str],
        timeout_s: float,
        *,
        cwd: Path | None = None,
        gui: bool = False,
        fallback: str = install.FALLBACK,
    ) -> None:
        self._timeout_s, self._fallback = timeout_s, fallback
        self._unanswered = 0  # commands
        self._started = False
        program = install.sumo_home() / "bin" / ("sumo-gui" if gui else "sumo")
        options = [*options, *_GUI_OPTIONS] if gui else options
        # A socket that is bound but never listens keeps the port from everyone who asks the system for a free one,
        # yet lets SUMO bind it by number. So the SUMO that answers there is ours.
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("", 0))
            port = reservation.getsockname()[1]
            self.child = Child(
                "SUMO",
                [str(program), *options, "--xml-validation", "never", "--remote-port", str(port)],
                env=install.environment(),
                cwd=cwd or install.maps_dir(),
            )
            try:
                self._socket = self._connect(port)
            except BaseException:
                self.child.close(grace_s=0)
                raise
        self._reader = self._socket.makefile("rb")
        self._hang_up = weakref.finalize(self, lambda *ends: [end.close() for end in ends], self._reader, self._socket)
        try:
            self.version = self._shake_hands()
        except BaseException:
            self.abort()
            raise
        self._started = True

    def send(self, commands: Sequence[bytes]) -> None:
        """Send one message without waiting. The answer to the last one is dropped if nobody has asked for it."""
        if self._unanswered:
            self.receive()
        body = b"".join(commands)
        with self._watched():
            self._socket.sendall((len(body) + 4).to_bytes(4) + body)
        self._unanswered = len(commands)

    def receive(self) -> bytes:
        """Wait for the answer to the last message."""
        with self._watched():
            answer = self._read(int.from_bytes(self._read(4)) - 4)
        commands, self._unanswered = self._unanswered, 0
        if not protocol.succeeded(answer, commands):
            raise self.failure("refused a command")  # SUMO logs why
        return answer

    def failure(self, what: str) -> SimulatorError:
        """End SUMO, and return the error that says "SUMO `what`", how it ended and what to do."""
        error = str(self.child.failure(what))
        if "error while loading shared libraries" in error:
            remedy = f"Install its libraries, on Debian or Ubuntu with `{install.INSTALL_LIBRARIES}`."
        elif self._started:
            remedy = "The next reset() starts it again."
        else:
            remedy = f"Mend what its log names, or replace this SUMO. {install.reinstall()}"
        return SimulatorError(f"{error}\n{remedy} {self._fallback}")

    def close(self) -> None:
        """Let SUMO exit in good order, or else kill it."""
        try:
            if not self.child.inherited and self.child.poll() is None:
                self._socket.settimeout(_GOODBYE_S)
                with contextlib.suppress(SimulatorError):
                    self.send([protocol.CLOSE])
                    self.child.close(_GOODBYE_S)
        finally:
            self.abort()

    def abort(self) -> None:
        """Kill SUMO at once."""
        self.child.close(grace_s=0)
        self._hang_up()

    def _connect(self, port: int) -> socket.socket:
        deadline = time.monotonic() + self._timeout_s
        while self.child.poll() is None:
            with contextlib.suppress(ConnectionError, TimeoutError):
                link = socket.create_connection(("127.0.0.1", port), self._timeout_s)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return link
            if time.monotonic() > deadline:
                raise self._timed_out()
            time.sleep(_RETRY_S)
        raise self.failure("could not start")

    def _shake_hands(self) -> str:
        self.send([protocol.GET_VERSION])
        version = protocol.read_version(self.receive())
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < install.RELEASE:
            raise SimulatorError(
                f"SUMO {version} in {install.sumo_home()} is too old: v2xlab needs "
                f"{'.'.join(map(str, install.RELEASE))} or later. {install.reinstall()}\n{self._fallback}"
            )
        self.send([protocol.STEP])  # SUMO reads its route files no earlier than this
        self.receive()
        return version

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise self._timed_out() from None
        except ConnectionError:
            raise self.failure("stopped during the run" if self._started else "could not start") from None

    def _timed_out(self) -> SimulatorError:
        return self.failure(f"did not answer within timeout_s={self._timeout_s:g} s; raise that if it is only slow")
