"""A rig in SI units, one sample at a time. Each `sample` must be followed by one `answer`."""

import math
import os
from collections import deque
from collections.abc import Callable

import msgspec
import numpy as np

from ...common.errors import InputError
from ...plants.rig import BEAT_RATE, MAX_DELAY, Rig
from ..faults import Fault
from . import wire
from .device import Device, RigFault
from .sensing import Drive, Track
from .watch import Watch
from .wire import BoardState

PROBE_SECONDS = 0.5
SLOW_LINK = "set the USB adapter's latency timer to 1 ms, or use a board with native USB"
CUTS: dict[int, Fault] = {
    BoardState.TIMED_OUT: Fault.COMMAND_TIMEOUT,
    BoardState.LIMIT_SWITCH: Fault.LIMIT_SWITCH,
    BoardState.EMERGENCY_STOP: Fault.EMERGENCY_STOP,
    BoardState.ENCODER_STORM: Fault.ENCODER_STORM,
}


class Hardware:
    """Opens the board and measures the link. `rig.plant.delay` is then the one in force."""

    reading: wire.Reading

    def __init__(self, rig: Rig) -> None:
        self.reachable_rate = min(1000.0, 0.8 * rig.board.baud / 10 / wire.READING_BYTES)
        self.rig, self.device = rig, Device(rig.board)
        self.zeroed = False
        self.on_sample: Callable[[], None] = lambda: None
        rate = rig.plant.rate
        self.tracks = [
            Track(*pair, rate) for pair in zip(rig.plant.sensors, rig.sensors, strict=True)
        ]
        self.drive = Drive(rig, self.tracks[rig.plant.motor_sensor])
        self._watch = Watch(rig, self.tracks)
        self._duties = deque([0], maxlen=1)  # from the one that acts now to the board's newest
        self._nonce, self._storms, self.delay_ticks = 0, 0, wire.MAX_DELAY
        try:
            self._check_board()
            self.round_trips = self._probe()
            needed = math.floor(np.percentile(self.round_trips, 98) * rate) + 1
            if needed > wire.MAX_DELAY or needed / rate > MAX_DELAY:
                raise InputError(
                    f"{rate:g} Hz is unreachable with {needed / rate * 1000:.0f} ms of delay; {SLOW_LINK}"
                )
        except BaseException:
            self.device.close()
            raise
        self.delay_ticks = max(needed, round((rig.plant.delay - rig.motor.lag) * rate))
        self.refit(rig)

    def refit(self, rig: Rig) -> None:
        """Take another model of the same rig. The zero, the link's delay and the heat stay."""
        delay = self.delay_ticks / rig.plant.rate + rig.motor.lag
        self.rig = msgspec.structs.replace(rig, plant=rig.plant.adjusted({"delay": delay}))
        self.drive = Drive(self.rig, self.tracks[rig.plant.motor_sensor])
        self._duties = deque([0], maxlen=1 + round(rig.motor.lag * rig.plant.rate))
        self._watch.refit(rig)

    def _check_board(self) -> None:
        info, rate = self.device.info, self.rig.plant.rate
        if rate > self.reachable_rate:
            raise InputError(
                f"{rate:g} Hz is unreachable at {self.rig.board.baud} baud; lower the rate"
            )
        for sensor in self.rig.sensors:
            if int(str(sensor.channel)[-1]) >= (
                info.encoders if sensor.is_encoder else info.analogs
            ):
                raise InputError(f"{self.device.name}: this board has no {sensor.channel}")

    def _probe(self) -> list[float]:
        """Seconds from a sample to its answer's arrival at the board, which stays disarmed."""
        self.start()
        trips = []
        for _ in range(self.rig.plant.ticks(PROBE_SECONDS)):
            self.sample()
            self.answer(0)
            trips += [self.reading.latency_us / 1e6] * (self.reading.latency_us > 0)
        self.finish()
        return trips or [1.0]

    def start(self) -> None:
        """Begin sampling, disarmed."""
        self._configure(round(BEAT_RATE / self.rig.plant.rate))
        self._fresh = True

    def finish(self) -> None:
        """Cut the output, and stop sampling."""
        self._configure(0)

    def _configure(self, beats: int) -> None:
        motor, self._nonce = self.rig.motor, 0
        wiring = wire.TWO_PWM * (motor.driver == "two-pwm") | wire.BRAKE * (motor.idle == "brake")
        if self.device.configure(
            beats, self.delay_ticks, round(motor.max_duty * wire.FULL_DUTY), wiring
        ):
            self.zeroed = False

    def arm(self, escape: bool = False) -> None:
        """Disarm, let the samples on their way pass, then arm. Raises unless the board confirms."""
        self.device.send(wire.Stop())
        self._nonce = 0
        for _ in range(
            2 * self.delay_ticks + self.device.backlog + 2
        ):  # It arms only on a later sample.
            self.sample()
            self.answer(0)
        self.sample()
        if self.reading.switches & wire.ESTOP_OPEN:
            raise RigFault(Fault.EMERGENCY_STOP)
        if self.reading.switches & wire.LIMIT_OPEN and not escape:
            raise RigFault(Fault.LIMIT_SWITCH)
        nonce = int.from_bytes(os.urandom(4)) | 1
        for _ in range(self.delay_ticks + self.rig.plant.ticks(0.1)):
            self.device.send(
                wire.Arm(nonce, self.reading.tick, escape),
                wire.Command(nonce, self.reading.tick, 0),
            )
            self.sample()
            if self.reading.state == BoardState.ARMED:
                self._nonce = nonce
                self._watch.restart()
                return self.answer(0)
        raise RigFault(Fault.LINK_LOST)

    def sample(self) -> int:
        """Take the next reading, and return how many ticks it comes after the last."""
        reading, rate = self.device.reading(), self.rig.plant.rate
        ticks = 0 if self._fresh else wire.since(reading.tick, self.reading.tick)
        if ticks <= 0 and not self._fresh:
            return self.sample()  # a repeated frame
        self.reading, self._fresh = reading, False
        for track in self.tracks:
            track.update(reading, ticks / rate if ticks else None)
        if reading.storms != self._storms:
            self._storms, self.zeroed = reading.storms, False  # Counts were lost.
        self._duties.append(reading.duty)
        self.force = self.drive.force(self._duties[0])
        if self._nonce and reading.state != BoardState.ARMED:
            self._nonce = 0
            raise RigFault(CUTS.get(reading.state, Fault.LINK_LOST))
        if self._nonce and (fault := self._watch.fault(self.force, ticks / rate)):
            raise RigFault(fault)
        self.on_sample()
        return ticks

    def answer(self, duty: int) -> None:
        self.device.send(wire.Command(self._nonce, self.reading.tick, duty if self._nonce else 0))

    def state(self) -> tuple[float, ...]:
        tracks = self.tracks
        return self.rig.plant.assembled(
            [track.position for track in tracks], [track.rate for track in tracks]
        )
