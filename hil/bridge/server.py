"""Serves a rig on the plant link. The board, or the drive's thread, owns the clock."""

from collections.abc import Callable
from math import isfinite
from time import perf_counter_ns, sleep
from typing import TYPE_CHECKING, Any

import msgspec

from ...common import system
from ...common.errors import InputError
from ...common.kernels import clip
from ...common.settings import plain, read_toml
from ...plants.catalogue import rig_from_text
from ...plants.rig import Rig, Source, check_refit
from ..faults import UNPLUGGED, Fault, RigFault
from ..link import Change, Command, Notice, Push, Refusal, Sample, Start, Stop, encode
from ..server import PlantServer
from .hardware import Hardware
from .opening import open_hardware
from .preflight import Preflight

if TYPE_CHECKING:
    from ..gate import Gate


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
        self._rig, self._hardware = rig, open_hardware(rig)
        self._connected, self._arming = True, False
        self.source = msgspec.convert(msgspec.to_builtins(rig.source, enc_hook=plain), Source)
        self._forget_changes()
        super().__init__(on_event, gate, core)

    def close(self) -> None:
        self._hardware.close()
        super().close()

    def _describe(self, sender: bytes) -> tuple[Any, bool, float]:
        if not self._connected:
            self._hardware.check_released()
            self._socket.send_multipart([sender, encode(Notice("opening the port again"))])
            self._hardware, self._connected = open_hardware(self._rig), True
        return self._hardware.rig.plant, True, 0.0

    def _forget_changes(self) -> None:
        self._body = self._rig.plant.body()  # which the goal is judged by
        self._hardware.limits = self._rig.plant.command.low, self._rig.plant.command.high

    def _adjust(self, message: Change | Push) -> None:
        if isinstance(message, Change) and type(message.plant) is type(self._rig.plant):
            self._body = self._rig.plant.aiming_as(message.plant).body()
            self._hardware.limits = message.plant.command.low, message.plant.command.high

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

    def emergency_stop(self) -> bool:
        """Tell the device at once. The session may be waiting for a sample, or for the service."""
        super().emergency_stop()
        self._hardware.cut()
        return True

    def _session(self, start: Start) -> str | None:
        hardware, sample = self._hardware, Sample(0, (), 0.0, lockstep=self._hardware.lockstep)
        if not self._connected:
            sample.fault, sample.last = Fault.LINK_LOST, True  # until a hello opens the port again
            self.send(encode(sample))
            return sample.fault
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
            stopped = self.stop_requested and not fault.cause
            sample.fault, sample.cause = Fault.ESTOP if stopped else fault.fault, fault.cause
        except InputError as error:
            ending = Refusal(f"not armed: {error}")
        except _Stopped:
            pass
        finally:
            self._finish(hardware, sample)
            sample.applied, sample.last = 0.0, True
            self.send(encode(ending))
        return sample.fault

    def _finish(self, hardware: Hardware, last: Sample) -> None:
        if last.fault not in UNPLUGGED:
            try:
                return hardware.finish()
            except RigFault as error:
                last.fault = error.fault if error.cause else last.fault or Fault.LINK_LOST
                last.cause = error.cause
        hardware.close()
        self._connected = False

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
            state = hardware.state()
            sample.values, sample.applied = state[:inputs], hardware.force
            sample.streak = sample.streak + 1 if goal.met(self._body, state) else 0
            sample.latency_ns = hardware.latency_us * 1000 or -1
            if 0 < ticks <= sample.tick:
                return
            # USB brings samples in bursts. Each is answered, unless its command could only be late.
            if hardware.backlog < hardware.delay_ticks:
                self.send(encode(sample))
                force = clip(self._answer_to(sample.tick), plant.command.low, plant.command.high)
                hardware.push(force, state=state)
            passed = hardware.sample()
            sample.tick += passed
            sample.late += hardware.late * (sample.tick > hardware.delay_ticks)
            if not hardware.lockstep:
                error_us = abs(hardware.interval_us - passed * period_us)
                sample.period_error_ns = round(1000 * error_us)
            elif not hardware.armed:
                sleep(1 / plant.rate)  # Only watching must not take a whole core.

    def _answer_to(self, tick: int) -> float:
        deadline = perf_counter_ns() + round(1e9 * self._hardware.patience)
        while perf_counter_ns() < deadline:
            message, _ = self.receive(deadline)
            if self.stop_requested:
                raise RigFault(Fault.ESTOP)
            if isinstance(message, Stop):
                raise _Stopped
            if isinstance(message, Command) and message.tick == tick:
                if not isfinite(message.value):
                    raise RigFault(Fault.NOT_FINITE)
                return message.value
        raise RigFault(Fault.COMMAND_TIMEOUT)
