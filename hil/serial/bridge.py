"""The serial bridge: serves a rig on the plant link. The board owns the clock."""

import contextlib
from collections.abc import Callable
from math import isfinite
from time import perf_counter_ns

from ...common import system
from ...common.errors import InputError
from ...plants.rig import Rig
from ..faults import Fault
from ..link import Command, Notice, Refusal, Sample, Start, Stop, Welcome, encode
from ..server import PlantServer
from . import wire
from .device import RigFault
from .hardware import Hardware
from .preflight import Preflight

# Waiting this long risks nothing, because the board cuts the output by itself after 30 ms.
ANSWER_NS = 400_000_000


class _Stopped(Exception):
    """The service asked for the end."""


class Bridge(PlantServer):
    def __init__(self, rig: Rig, on_event: Callable[[str], None] = lambda _: None) -> None:
        self._rig, self._hardware = rig, Hardware(rig)
        self._connected = True
        super().__init__(on_event)

    def close(self) -> None:
        self._hardware.device.close()
        super().close()

    def _welcome(self, sender: bytes) -> Welcome:
        if not self._connected:
            self._socket.send_multipart([sender, encode(Notice("opening the port again"))])
            self._hardware, self._connected = Hardware(self._rig), True
        return Welcome(self._hardware.rig.plant, True, self._core, 0.0)

    def _session(self, start: Start) -> str | None:
        hardware, sample = self._hardware, Sample(0, (), 0.0)
        if start.lockstep or start.rate != hardware.rig.plant.rate:
            raise InputError(
                f"this rig runs in real time at {hardware.rig.plant.rate:g} Hz; its file sets that"
            )
        ending: Sample | Refusal = sample
        try:
            with system.ticking(real_time=True):
                hardware.start()
                if start.arm:
                    self._prepare(hardware)
                self._relay(hardware, sample, start.ticks)
        except RigFault as fault:
            sample.fault = fault.fault
        except InputError as error:
            ending = Refusal(f"not armed: {error}")
        except _Stopped:
            pass
        finally:
            sample.fault = self._cut(hardware, sample.fault)
            sample.applied, sample.last = 0.0, True
            self.send(encode(ending))
        return sample.fault

    def _cut(self, hardware: Hardware, fault: str | None) -> str | None:
        if fault not in (Fault.LINK_LOST, Fault.REBOOTED):
            with contextlib.suppress(RigFault):
                hardware.finish()
                return fault
        hardware.device.close()
        self._connected = False
        return fault or Fault.LINK_LOST

    def _prepare(self, hardware: Hardware) -> None:
        """The service answers each sample here too, so that nothing moves without it."""
        doing = [""]

        def check_in() -> None:
            self.send(encode(Notice(doing[0])))
            self._answer_to(-1)

        hardware.on_sample = check_in
        try:
            Preflight(hardware, say=lambda text: doing.__setitem__(0, text)).run()
        finally:
            hardware.on_sample = lambda: None

    def _relay(self, hardware: Hardware, sample: Sample, ticks: int) -> None:
        plant = hardware.rig.plant
        goal, body, inputs, period_us = (
            plant.goal(),
            plant.body(),
            len(plant.inputs),
            1e6 / plant.rate,
        )
        hardware.sample()
        while True:
            reading, state = hardware.reading, hardware.state()
            sample.values, sample.applied = state[:inputs], hardware.force
            sample.streak = sample.streak + 1 if goal.met(body, state) else 0
            sample.latency_ns = reading.latency_us * 1000 or -1
            if 0 < ticks <= sample.tick:
                return
            # USB brings samples in bursts. Each is answered, unless its command could only be late.
            if hardware.device.backlog < hardware.delay_ticks:
                self.send(encode(sample))
                force = self._answer_to(sample.tick)
                hardware.answer(
                    hardware.drive.duty(min(max(force, plant.command.low), plant.command.high))
                )
            passed = hardware.sample()
            sample.tick += passed
            sample.late += wire.since(hardware.reading.missed, reading.missed, 16) * (
                sample.tick > hardware.delay_ticks
            )
            interval_us = wire.since(hardware.reading.time_us, reading.time_us)
            sample.period_error_ns = round(1000 * abs(interval_us - passed * period_us))

    def _answer_to(self, tick: int) -> float:
        deadline = perf_counter_ns() + ANSWER_NS
        while perf_counter_ns() < deadline:
            message, _ = self.receive(deadline)
            if isinstance(message, Stop):
                raise _Stopped
            if isinstance(message, Command) and message.tick == tick:
                if not isfinite(message.value):
                    raise RigFault(Fault.NOT_FINITE)
                return message.value
        raise RigFault(Fault.COMMAND_TIMEOUT)
