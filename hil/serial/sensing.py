"""From counts to SI units and speeds, and from a force to a duty and back."""

import math
from collections import deque

from ...common.kernels import Vector, clip
from ...controllers.estimator import DAMPING, observer_gains
from ...plants.mechanism import Mechanism
from ...plants.plant import Signal
from ...plants.rig import Rig, Sensor, motor_force
from . import wire

ENCODER_BANDWIDTH = 0.3  # rad/s, for each Hz of the rate
RANGE_BANDWIDTH = 4.0  # rad/s; a range sensor is coarse, and the gap changes slowly
STOPPING_SECONDS = 0.2


class Track:
    """One sensor: its value, continuous across overflows, and a smoothed rate of change."""

    def __init__(self, signal: Signal, sensor: Sensor, rate: float) -> None:
        self.signal, self.sensor = signal, sensor
        self.zero = self.value = self.rate = self._smoothed = 0.0
        self._count: int | None = None
        self._per_count, self._channel = sensor.sign * sensor.step, str(sensor.channel)
        self.ranging = signal.unit == "m" and not sensor.is_encoder
        self.bandwidth = RANGE_BANDWIDTH if self.ranging else ENCODER_BANDWIDTH * rate
        self._gains = observer_gains(self.bandwidth, rate)

    @property
    def position(self) -> float:
        return self.value - self.zero

    def update(self, reading: wire.Reading, seconds: float | None) -> None:
        """`seconds` have passed since the last reading, or an unknown time."""
        count = getattr(reading, self._channel)
        self._count = count if self._count is None else self._count + wire.since(count, self._count)
        self.value = self.sensor.offset + self._count * self._per_count
        if seconds is None:
            self._smoothed, self.rate = self.value, 0.0
        else:
            surprise = self.value - (expected := self._smoothed + self.rate * seconds)
            self._smoothed = expected + self._gains[0] * surprise
            self.rate += self._gains[1] * surprise


class Drive:
    """A hobby driver sets voltage, so a force needs more duty as the motor's back-EMF grows.

    That takes the speed at which the duty will act, which is some time after the measured one.
    """

    def __init__(self, rig: Rig, track: Track) -> None:
        plant, self._motor, self._track = rig.plant, rig.motor, track
        self.limits = plant.command.low, plant.command.high  # A live setting may tighten them.
        self._plant, self._reverses = plant, plant.safe_output == 0
        self._body = plant.body() if isinstance(plant, Mechanism) else None
        self._smoothing = 2 * DAMPING / track.bandwidth  # s, by which the measured speed lags
        self._late = plant.delay + self._smoothing
        self._boost = 1 + rig.motor.back_emf * self._late * plant.response()[plant.motor_sensor]
        self._recent = deque(
            [0.0], maxlen=plant.ticks(self._late)
        )  # forces that it has yet to show
        self._acceleration: float | None = None

    def duty(self, force: float, at_rest: bool = False, state: Vector | None = None) -> int:
        """`at_rest` leaves the measured speed out, for when its sign is not yet trusted.

        From a zeroed mechanism's `state`, its model foresees the speed. Otherwise only the change
        that `force` itself makes is allowed for.
        """
        motor, speed, self._acceleration = self._motor, 0.0 if at_rest else self._track.rate, None
        if (force := clip(force, *self.limits)) == 0:
            self._recent.append(-motor.back_emf * speed)
            return 0  # No force means no voltage, even if the motor then drags a little.
        if state and self._body:
            mean = sum(self._recent) / len(self._recent)
            rates = self._body.rates(state, tuple(mean * share for share in self._plant.driven))
            self._acceleration = acceleration = rates[self._plant.motor_speed]
            speed += self._late * acceleration
            share = (force + motor.back_emf * speed) / motor.per_duty
        else:
            share = (force * self._boost + motor.back_emf * speed) / motor.per_duty
        if share < 0 and not (self._reverses or at_rest) and speed < STOPPING_SECONDS * -force:
            return 0  # A car that brakes must not set off backwards.
        share += math.copysign(motor.dead_band, share)
        duty = motor.sign * clip(share, -motor.max_duty, motor.max_duty)
        self._recent.append(motor_force(motor, duty, speed))
        return round(wire.FULL_DUTY * duty)

    def force(self, duty: int) -> float:
        share, speed = duty / wire.FULL_DUTY, self._track.rate
        if self._acceleration is None:
            return motor_force(self._motor, share, speed) / self._boost
        return motor_force(self._motor, share, speed + self._smoothing * self._acceleration)
