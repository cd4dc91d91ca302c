"""The service's end of the plant link."""

import statistics
from time import perf_counter_ns

import msgspec
import zmq

from ..common import system
from ..common.errors import InputError
from . import link, sockets
from .link import Command, Hello, Notice, Ping, Refusal, Sample, Start, Stop, Welcome, encode
from .sockets import NO_WAIT

REOPEN_SECONDS = 10.0  # for a bridge that has to open its port again
WAIT_MS = 20  # for a sample, before the service looks after its other duties


class RemotePlant:
    def __init__(self, endpoint: str, patience: float) -> None:
        self._endpoint = endpoint
        self._socket = sockets.connect(endpoint)
        self._socket.rcvtimeo = WAIT_MS
        self._inbox = sockets.Inbox(self._socket)
        welcome = self._ask(Hello(), patience)
        if not isinstance(welcome, Welcome):
            raise InputError(f"{endpoint}: what answers there is not a rigloop plant")
        self.plant, self.physical = welcome.plant, welcome.physical
        system.keep_to(welcome.core)

    def check_reachable(self, rate: float) -> None:
        """Refuse a rate at which a sample and its command cannot make the round trip."""
        trips = []
        for _ in range(51):
            began = perf_counter_ns()
            self._ask(Ping(), link.PATIENCE_SECONDS)
            trips.append(perf_counter_ns() - began)
        # The work at both ends takes about half as long again as the bare trip.
        reachable = 1e9 / (1.5 * statistics.median(trips))
        if rate > reachable:
            raise InputError(
                f"{rate:g} Hz is unreachable: this link allows about {reachable:.0f} Hz; "
                "lower --rate or use --lockstep"
            )

    def send(self, message: Start | Command | Stop | Hello | Ping) -> None:
        try:  # noqa: SIM105 (`suppress` would cost a microsecond in every tick)
            self._socket.send(encode(message), NO_WAIT)
        except zmq.Again:
            pass  # A full queue means that the plant has stopped reading.

    def newest_sample(self) -> Sample | Notice | None:
        """Wait briefly for a sample. Of several that have piled up, only the last counts."""
        try:
            data = self._socket.recv()
            while self._inbox.has_message():
                data = self._socket.recv()
        except zmq.Again:
            return None
        message = self._decoded(data)
        return message if isinstance(message, (Sample, Notice)) else None

    def _ask(self, message: Hello | Ping, patience: float) -> link.FromPlant | None:
        self.send(message)
        while isinstance(reply := self._reply(patience), Notice):
            patience = REOPEN_SECONDS
        return reply

    def _reply(self, patience: float) -> link.FromPlant | None:
        if not self._inbox.has_message(perf_counter_ns() + round(patience * 1e9)):
            raise InputError(
                f"{self._endpoint}: no plant answers there; start one with `rigloop plant`"
            )
        return self._decoded(self._socket.recv())

    def _decoded(self, data: bytes) -> link.FromPlant | None:
        try:
            message: link.FromPlant = link.decode_at_service(data)
        except (msgspec.DecodeError, UnicodeDecodeError, InputError):
            return None
        if isinstance(message, Refusal):
            raise InputError(message.reason)
        return message
