"""The simulated plant's server."""

from collections.abc import Callable
from time import perf_counter_ns

import msgspec
import zmq

from ..common import system
from ..common.errors import InputError
from ..plants.plant import Plant
from ..plants.simulation import Simulation
from . import link, sockets
from .link import Command, Hello, Ping, Refusal, Start, Stop, Welcome, encode
from .session import Session


class Simulator:
    """Serves `plant` to one control service at a time, at `endpoint`."""

    def __init__(self, plant: Plant, on_event: Callable[[str], None] = lambda _: None) -> None:
        self._socket, self.endpoint = sockets.listen("plant")
        self._inbox = sockets.Inbox(self._socket)
        self._plant, self._on_event = plant, on_event
        self._service = b""  # the one in charge
        self._core: int | None = None

    def prepare(self) -> None:
        """Compile, so that no tick waits for it."""
        self._simulation = Simulation(self._plant, seed=0)
        self._core = system.current_core()

    def close(self) -> None:
        self._socket.close(linger=100)  # ms, for a last sample to get out
        sockets.remove(self.endpoint)

    def serve_forever(self) -> None:
        while True:
            self.receive(perf_counter_ns() + 200_000_000)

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
        match message:
            case Hello(version) if version != link.VERSION:
                return Refusal(f"the plant speaks link version {link.VERSION}, not {version}")
            case Hello():
                system.keep_to(self._core)
                return Welcome(self._plant, False, self._core, self._simulation.applied)  # type: ignore[arg-type]
            case Ping():
                return message
        try:
            self._simulation = Simulation(
                self._plant.adjusted({"rate": message.rate}), message.seed
            )
        except InputError as error:
            return Refusal(str(error))
        self._on_event("a service connected")
        self._service = sender
        session = Session(self, self._simulation, message)
        try:
            with system.ticking(real_time=not message.lockstep):
                session.run()
        finally:
            fault = session.end()
            self._service = b""
            self._on_event(f"output cut after {f'fault {fault}' if fault else 'the run ended'}")
        return None
