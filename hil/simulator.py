"""The simulated plant's server. It owns the clock, and cuts the output when commands stop."""

from collections.abc import Callable
from math import isfinite
from time import perf_counter_ns

import msgspec
import zmq

from ..common import system
from ..common.errors import InputError
from ..plants.plant import Plant
from ..plants.simulation import Simulation
from . import link, sockets
from .faults import Fault
from .link import Command, Hello, Ping, Refusal, Sample, Start, Stop, Welcome, encode
from .sockets import MORE
from .timing import Pacer

PATIENCE_NS = round(link.PATIENCE_SECONDS * 1e9)
TOO_BUSY = 0.1  # the share of missed ticks at which a run that may fall back to lockstep does


class Simulator:
    """Serves `plant` to one control service at a time, at `endpoint`."""

    def __init__(self, plant: Plant, on_event: Callable[[str], None] = lambda _: None) -> None:
        self._socket, self.endpoint = sockets.listen("plant")
        self._inbox = sockets.Inbox(self._socket)
        self._plant, self._on_event = plant, on_event
        self._service: bytes | None = None
        self._core: int | None = None

    def prepare(self) -> None:
        """Compile, so that no tick waits for it."""
        self._simulation = Simulation(self._plant, seed=0)
        self._core = system.current_core()

    def close(self) -> None:
        self._socket.close()
        sockets.remove(self.endpoint)

    def serve_forever(self) -> None:
        while True:
            if self._inbox.has_message(perf_counter_ns() + 200_000_000):
                self._receive()

    def _receive(self) -> Command | Stop | None:
        """Take one message. Return it if it is from the service in charge, or else answer it."""
        sender, data = self._socket.recv(), self._socket.recv()
        self._received_ns = perf_counter_ns()
        if self._socket.get(zmq.RCVMORE):
            self._socket.recv_multipart()
            return None
        try:
            message = link.decode_at_plant(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        if isinstance(message, (Command, Stop)):
            return message if sender == self._service else None
        if reply := self._answer(sender, message):
            self._socket.send_multipart([sender, encode(reply)])
        return None

    def _answer(self, sender: bytes, message: Hello | Ping | Start) -> link.FromPlant | None:
        if self._service is not None:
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
        with system.ticking(real_time=not message.lockstep):
            fault = self._run(sender, message)
        self._service = None
        self._on_event(f"output cut after {f'fault {fault}' if fault else 'the run ended'}")
        return None

    def _run(self, service: bytes, start: Start) -> str | None:
        simulation, send = self._simulation, self._socket.send
        plant = simulation.plant
        hold, window = plant.ticks(link.HOLD_SECONDS), plant.ticks(1.0)
        speed = start.speed if start.lockstep else 1.0
        pacer = Pacer(start.rate * speed) if speed else None
        sample = Sample(0, simulation.measured, simulation.applied, lockstep=start.lockstep)
        newest, previous_ns = Command(-1, plant.safe_output), 0
        self._sent_ns = [0] * (hold + 2)

        while not sample.last:
            if pacer and (skipped := pacer.wait()) and not sample.lockstep:
                sample.skipped += skipped
            data = encode(sample)
            sent_ns = self._sent_ns[sample.tick % len(self._sent_ns)] = perf_counter_ns()
            send(service, MORE)
            send(data)

            deadline = pacer.deadline_ns if pacer and not sample.lockstep else sent_ns + PATIENCE_NS
            answer = self._await(sample, newest, deadline)
            if answer and start.fall_back and not sample.lockstep:
                overdue = sample.tick - answer.tick > min(hold - 1, plant.ticks(plant.delay / 2))
                if overdue or sample.skipped + sample.late > TOO_BUSY * max(window, sample.tick):
                    sample.lockstep = True
                    answer = self._await(sample, answer, sent_ns + PATIENCE_NS)
            if answer is None:
                break
            newest, age = answer, sample.tick - answer.tick
            sample.late += age > 0
            if pacer and previous_ns:
                sample.period_error_ns = abs(sent_ns - previous_ns - pacer.period_ns)
            previous_ns = sent_ns

            if age > (0 if sample.lockstep else hold):
                sample.fault = Fault.COMMAND_TIMEOUT
            elif not isfinite(newest.value):
                sample.fault = Fault.NOT_FINITE
            else:
                simulation.step(newest.value)
            self._update(sample, start.ticks)

        simulation.cut()
        sample.applied, sample.last = simulation.applied, True
        self._socket.send_multipart([service, encode(sample)])
        return sample.fault

    def _await(self, sample: Sample, newest: Command, deadline_ns: int) -> Command | None:
        """The answer to `sample`, or at the deadline the newest command so far. None means stop."""
        sample.latency_ns = -1
        while newest.tick < sample.tick and self._inbox.has_message(deadline_ns):
            message, now = self._receive(), self._received_ns
            if isinstance(message, Stop):
                return None
            if message and newest.tick < message.tick <= sample.tick:
                newest = message
                sample.latency_ns = now - self._sent_ns[message.tick % len(self._sent_ns)]
            elif now > deadline_ns:
                break  # A flood of other messages must not hold up the clock or the cut.
        return newest

    def _update(self, sample: Sample, ticks: int) -> None:
        simulation = self._simulation
        sample.tick, sample.values = simulation.tick, simulation.measured
        sample.applied, sample.streak = simulation.applied, simulation.streak
        if not simulation.in_limits:
            finite = all(map(isfinite, sample.values))
            sample.fault = Fault.LIMIT_EXCEEDED if finite else Fault.NOT_FINITE
        arrived = sample.streak > 0 and simulation.plant.hold == 0
        sample.last = bool(sample.fault) or arrived or 0 < ticks <= sample.tick + sample.skipped
