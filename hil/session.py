"""One run of a simulated plant. It owns the clock, and cuts the output when commands stop."""

from math import isfinite
from time import perf_counter_ns

from ..plants.rig import HOLD_SECONDS
from ..plants.simulation import Simulation
from . import link
from .faults import Fault
from .link import Command, Sample, Start, Stop, encode
from .server import PlantServer
from .timing import Pacer

PATIENCE_NS = round(link.PATIENCE_SECONDS * 1e9)
TOO_BUSY = 0.1  # the share of missed ticks at which a run that may fall back to lockstep does


class Session:
    def __init__(self, port: PlantServer, simulation: Simulation, start: Start) -> None:
        self._port, self._simulation, self._start = port, simulation, start
        self._hold = simulation.plant.ticks(HOLD_SECONDS)
        self._sample = Sample(0, simulation.measured, simulation.applied, lockstep=start.lockstep)
        self._newest = Command(-1, simulation.plant.safe_output)
        self._sent_ns = [0] * (self._hold + 2)  # a ring, by tick
        self._stopped = False

    def run(self) -> None:
        sample, start = self._sample, self._start
        speed = start.speed if start.lockstep else 1.0
        pacer, previous_ns = Pacer(start.rate * speed) if speed else None, 0
        while not sample.last:
            if pacer:
                self._listen(pacer.wake_ns, until_tick=sample.tick)
                if self._stopped:
                    return
                sample.skipped += pacer.wait() * (not sample.lockstep)
            data = encode(sample)
            sent_ns = self._sent_ns[sample.tick % len(self._sent_ns)] = perf_counter_ns()
            self._port.send(data)

            sample.latency_ns = -1
            if pacer and not sample.lockstep:
                self._listen(pacer.deadline_ns, sample.tick)
                sample.lockstep = start.fall_back and self._too_busy()
            if sample.lockstep:
                self._listen(sent_ns + PATIENCE_NS, sample.tick)
            if self._stopped:
                return
            if pacer and previous_ns:
                sample.period_error_ns = abs(sent_ns - previous_ns - pacer.period_ns)
            previous_ns = sent_ns
            self._step()

    def end(self) -> str | None:
        """Cut the output, tell the service, and return any fault."""
        self._simulation.cut()
        self._sample.applied, self._sample.last = self._simulation.applied, True
        self._port.send(encode(self._sample))
        return self._sample.fault

    def _listen(self, deadline_ns: int, until_tick: int) -> None:
        """Take commands until the one for `until_tick` has come, or a stop, or the deadline."""
        while self._newest.tick < until_tick and not self._stopped:
            message, now = self._port.receive(deadline_ns)
            if message is None:
                return
            if isinstance(message, Stop):
                self._stopped = True
            elif self._newest.tick < message.tick <= self._sample.tick:
                self._newest = message
                self._sample.latency_ns = now - self._sent_ns[message.tick % len(self._sent_ns)]
            elif now > deadline_ns:
                return

    def _too_busy(self) -> bool:
        """Whether commands are late enough, or missed often enough, to endanger the balance."""
        sample, plant = self._sample, self._simulation.plant
        overdue = sample.tick - self._newest.tick > min(
            self._hold - 1, plant.ticks(plant.delay / 2)
        )
        return overdue or sample.skipped + sample.late > TOO_BUSY * max(plant.rate, sample.tick)

    def _step(self) -> None:
        sample, simulation = self._sample, self._simulation
        age = sample.tick - self._newest.tick
        sample.late += age > 0
        if age > (0 if sample.lockstep else self._hold):
            sample.fault = Fault.COMMAND_TIMEOUT
        elif not isfinite(self._newest.value):
            sample.fault = Fault.NOT_FINITE
        else:
            simulation.step(self._newest.value)
            if not simulation.in_limits:
                sample.fault = Fault.NOT_FINITE if simulation.diverged else Fault.LIMIT_EXCEEDED
        sample.tick, sample.values = simulation.tick, simulation.measured
        sample.applied, sample.streak = simulation.applied, simulation.streak
        arrived = sample.streak > 0 and simulation.plant.hold == 0
        sample.last = (
            bool(sample.fault) or arrived or 0 < self._start.ticks <= sample.tick + sample.skipped
        )
