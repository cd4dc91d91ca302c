"""The plant's end of the link: one service at a time is in charge, and the others are refused."""

import contextlib
from collections.abc import Callable
from time import perf_counter_ns

import msgspec
import zmq

from ..common import system
from ..common.errors import RigloopError
from . import link, sockets
from .link import Command, Hello, Ping, Refusal, Start, Stop, Welcome, encode


class PlantServer:
    def __init__(self, on_event: Callable[[str], None]) -> None:
        self._socket, self.endpoint = sockets.listen("plant")
        self._inbox, self._on_event = sockets.Inbox(self._socket), on_event
        self._service = b""  # the one in charge
        self._core: int | None = None

    def _welcome(self, sender: bytes) -> Welcome:
        raise NotImplementedError

    def _session(self, start: Start) -> str | None:
        """Run until the output is cut, and return any fault."""
        raise NotImplementedError

    def prepare(self) -> None:
        self._core = system.current_core()

    def serve_until_interrupted(self, on_ready: Callable[[str], None]) -> None:
        with contextlib.closing(self), contextlib.suppress(KeyboardInterrupt):
            self.prepare()
            on_ready(self.endpoint)
            while True:
                self.receive(perf_counter_ns() + 200_000_000)

    def close(self) -> None:
        self._socket.close(linger=100)  # ms, for a last sample to get out
        sockets.remove(self.endpoint)

    def send(self, data: bytes) -> None:
        self._socket.send(self._service, sockets.MORE)
        self._socket.send(data)

    def receive(self, deadline_ns: int) -> tuple[Command | Stop | None, int]:
        """The next message from the service in charge, and when it came. Others are answered."""
        while self._inbox.has_message(deadline_ns):
            sender, data = self._socket.recv(), self._socket.recv()
            now = perf_counter_ns()
            message = self._decoded(data)
            if isinstance(message, (Command, Stop)):
                if sender == self._service:
                    return message, now
            elif message and (reply := self._answer(sender, message)):
                self._socket.send_multipart([sender, encode(reply)])
            if now > deadline_ns:
                break  # A flood of other messages must not hold up the clock or the cut.
        return None, 0

    def _decoded(self, data: bytes) -> link.ToPlant | None:
        if self._socket.get(zmq.RCVMORE):
            self._socket.recv_multipart()
            return None
        try:
            return link.decode_at_plant(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    def _answer(self, sender: bytes, message: Hello | Ping | Start) -> link.FromPlant | None:
        if self._service:
            return Refusal("another service is using this plant")
        try:
            match message:
                case Hello(version) if version != link.VERSION:
                    return Refusal(f"the plant speaks link version {link.VERSION}, not {version}")
                case Hello():
                    system.keep_to(self._core)
                    return self._welcome(sender)
                case Ping():
                    return message
            self._service = sender
            self._on_event("a service connected")
            fault = self._session(message)
            self._on_event(f"output cut after {f'fault {fault}' if fault else 'the run ended'}")
        except RigloopError as error:
            return Refusal(str(error))
        finally:
            self._service = b""
        return None
