"""The serial bridge: serves a rig on the plant link. The board owns the clock."""

import contextlib
from collections.abc import Callable
from math import isfinite
from time import perf_counter_ns
from typing import TYPE_CHECKING, Any

import msgspec

from ...common import system
from ...common.errors import InputError
from ...common.kernels import clip
from ...common.settings import plain, read_toml
from ...plants.catalogue import rig_from_text
from ...plants.rig import Rig, Source, check_refit
from ..faults import Fault
from ..link import Change, Command, Notice, Push, Refusal, Sample, Start, Stop, encode
from ..server import PlantServer
from . import wire
from .device import RigFault
from .hardware import Hardware
from .preflight import Preflight

if TYPE_CHECKING:
    from ..gate import Gate

# Waiting this long risks nothing, because the board cuts the output by itself after 30 ms.
ANSWER_NS = 400_000_000


class _Stopped(Exception):
    """The service asked for the end."""


class Bridge(PlantServer):
    def __init__(
        self,
        rig: Rig,
        on_event: Callable[[str], None] = lambda _: None,
        gate: "Gate | None" = None,
        core: int | None = None,
    ) -> None:
        self._rig, self._hardware = rig, Hardware(rig)
        self._connected, self._arming = True, False
        self.source = msgspec.convert(msgspec.to_builtins(rig.source, enc_hook=plain), Source)
        self._forget_changes()
        super().__init__(on_event, gate, core)

    def close(self) -> None:
        self._hardware.device.close()
        super().close()

    def _describe(self, sender: bytes) -> tuple[Any, bool, float]:
        if not self._connected:
            self._socket.send_multipart([sender, encode(Notice("opening the port again"))])
            self._hardware, self._connected = Hardware(self._rig), True
        return self._hardware.rig.plant, True, 0.0

    def _forget_changes(self) -> None:
        self._body = self._rig.plant.body()  # which the goal is judged by
        self._hardware.drive.limits = self._rig.plant.command.low, self._rig.plant.command.high

    def _adjust(self, message: Change | Push) -> None:
        if isinstance(message, Change) and type(message.plant) is type(self._rig.plant):
            self._body = self._rig.plant.aiming_as(message.plant).body()
            self._hardware.drive.limits = message.plant.command.low, message.plant.command.high

    def _refit(self, text: str) -> None:
        old = self._rig
        if self._running and self._arming:
            raise InputError("an armed rig cannot be refitted")
        # A file's name would let a service on the network read this machine's files.
        named = (
            read_toml(old.name, text).get("plant"),
            read_toml(old.name, old.source.text)["plant"],
        )
        if named[0] != named[1] or old.plant.file_settings:
            raise InputError("only a mechanism can be refitted, and only as the same plant")
        new = rig_from_text(text, old.name)
        check_refit(old, new)
        self._rig, self.source, self._body = new, new.source, new.plant.body()
        self._hardware.refit(new)

    def _emergency_stop(self) -> bool:
        """Tell the board at once. The session may be waiting for a sample, or for the service."""
        super()._emergency_stop()
        with contextlib.suppress(RigFault):
            self._hardware.device.send(wire.Stop())
        return True  # A board that cannot be told has cut its output by itself.

    def _check_for_stop(self) -> None:
        if self.stop_requested:
            raise RigFault(Fault.ESTOP)

    def _session(self, start: Start) -> str | None:
        hardware, sample = self._hardware, Sample(0, (), 0.0)
        if not self._connected:
            raise InputError("the board's port is closed; say hello to open it again")
        if start.lockstep or start.rate != hardware.rig.plant.rate:
            raise InputError(
                f"this rig runs in real time at {hardware.rig.plant.rate:g} Hz; its file sets that"
            )
        ending: Sample | Refusal = sample
        self._arming = start.arm
        try:
            with system.ticking(real_time=True):
                hardware.start()
                if start.arm:
                    self._prepare(hardware)
                self._relay(hardware, sample, start.ticks)
        except RigFault as fault:
            sample.fault = Fault.ESTOP if self.stop_requested else fault.fault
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
        preflight = Preflight(hardware)

        def check_in() -> None:
            self.send(encode(Notice(preflight.doing)))
            self._answer_to(-1)

        hardware.on_sample = check_in
        try:
            preflight.run()
        finally:
            hardware.on_sample = lambda: None

    def _relay(self, hardware: Hardware, sample: Sample, ticks: int) -> None:
        plant = hardware.rig.plant
        goal, inputs, period_us = plant.goal(), len(plant.inputs), 1e6 / plant.rate
        hardware.sample()
        while True:
            reading, state = hardware.reading, hardware.state()
            sample.values, sample.applied = state[:inputs], hardware.force
            sample.streak = sample.streak + 1 if goal.met(self._body, state) else 0
            sample.latency_ns = reading.latency_us * 1000 or -1
            if 0 < ticks <= sample.tick:
                return
            # USB brings samples in bursts. Each is answered, unless its command could only be late.
            if hardware.device.backlog < hardware.delay_ticks:
                self.send(encode(sample))
                force = self._answer_to(sample.tick)
                force = clip(force, plant.command.low, plant.command.high)
                hardware.answer(hardware.drive.duty(force, state=state))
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
            self._check_for_stop()
            if isinstance(message, Stop):
                raise _Stopped
            if isinstance(message, Command) and message.tick == tick:
                if not isfinite(message.value):
                    raise RigFault(Fault.NOT_FINITE)
                return message.value
        raise RigFault(Fault.COMMAND_TIMEOUT)
