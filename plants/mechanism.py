"""What the swing-up plants share: encoders, friction, a push, and defaults that follow size.

The state is every joint's position, then every joint's speed. All are zero at rest, hanging.
Besides `rates` and `confined`, the body has

    energy(x)                kinetic plus potential
    angles(x)                each joint's position as an angle
    straightened(x, error)   coordinates, zero at upright, in which the dynamics stay nearly linear;
                             `error` is x less upright, and is itself such coordinates
"""

import math
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from ..common.kernels import Array, Real, Vector, clip, floats, kernel
from ..common.settings import NonNegative, Number, Positive
from .plant import UNLIMITED, Plant, Signal
from .stages import Near

SLIP_SPEED = 0.02  # rad/s or m/s, below which dry friction fades to zero

Size = Annotated[float, Meta(ge=1e-4, le=1e4)]  # a length in m, or a mass in kg


@kernel
def friction(viscous: Real, coulomb: Real, speed: Real) -> Real:
    return viscous * speed + coulomb * clip(speed * (1 / SLIP_SPEED), -1.0, 1.0)


class Mechanism(Plant, frozen=True, kw_only=True):
    gravity: Annotated[float, Meta(ge=0.01, le=1000)] = 9.81  # m/s²
    encoder_counts: Annotated[int, Meta(ge=0, le=2**32)] = 8192  # in one turn; 0 for exact angles
    noise: NonNegative = 0.0  # standard deviation of each measured position
    measures_speed: bool = False
    speed_noise: NonNegative = 0.0
    speed_limit: Positive | None = None  # rad/s, of each rotary joint
    start_spread: NonNegative = 0.1  # rad, either way from hanging
    push: Number = 0.0  # a force on the first rotary joint, for a tenth of `time_unit`
    push_at: Annotated[float, Meta(ge=0, le=1000)] = 10.0  # s

    upright: ClassVar[Vector]
    tolerance: ClassVar[Vector]  # of each joint's position, around upright
    masses: ClassVar[tuple[tuple[str, ...], ...]]  # settings that vary together with each mass

    @property
    def joints(self) -> tuple[Signal, ...]:
        raise NotImplementedError

    @property
    def length(self) -> float:
        """The typical length of a link, in m."""
        raise NotImplementedError

    def typical_friction(self) -> dict[str, float]:
        raise NotImplementedError

    @property
    def time_unit(self) -> float:
        """How long this mechanism takes for what one with links of 1 m does in a second."""
        return math.sqrt(self.length * 9.81 / self.gravity)

    def angle(self, name: str, limit: float | None) -> Signal:
        step = math.tau / self.encoder_counts if self.encoder_counts else 0.0
        return Signal.limited(name, "rad", limit, step, self.noise)

    @property
    def states(self) -> tuple[Signal, ...]:
        def speed(joint: Signal) -> Signal:
            limit = self.speed_limit if joint.unit == "rad" else None
            return Signal.limited(
                f"v{joint.name[1:]}", f"{joint.unit}/s", limit, 0.0, self.speed_noise
            )

        return self.joints + tuple(map(speed, self.joints))

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return self.states if self.measures_speed else self.joints

    @property
    def rotary(self) -> Array:
        return np.array([joint.unit == "rad" for joint in self.joints])

    def goal(self) -> Near:
        any_speed = (UNLIMITED,) * len(self.joints)
        wraps = floats([state.wraps for state in self.states])
        return Near(self.upright, self.tolerance + any_speed, wraps)

    def start(self, random: np.random.Generator, count: int) -> Array:
        spread = self.start_spread * np.where(self.rotary, 1, self.length)
        positions = random.uniform(-spread, spread, (count, len(spread)))
        return np.hstack([positions, np.zeros_like(positions)])

    @property
    def outside_period(self) -> float:
        return self.time_unit / 10

    def outside(self, random: np.random.Generator, count: int) -> Array:
        row = round(self.push_at / self.outside_period)
        forces = np.zeros((count, row + 2 if self.push else 1, len(self.driven)))
        forces[:, row : row + 1, self.rotary.argmax()] = self.push
        return forces

    def derived(self) -> dict[str, float]:
        unit = self.time_unit
        times = {"delay": 0.01 * unit, "duration": 20 * unit, "hold": 5 * unit}
        return times | self.typical_friction()

    def varied(self, random: np.random.Generator, count: int) -> dict[str, Array]:
        """Masses ±10% and gain ±5%. Friction and delay get ± their typical value, above zero."""
        values = {"gain": self.gain * (1 + self.variation * random.uniform(-0.05, 0.05, count))}
        for group in self.masses:
            factor = 1 + self.variation * random.uniform(-0.1, 0.1, count)
            values |= {name: getattr(self, name) * factor for name in group}
        typical = self.derived()
        for name in ("delay", *self.typical_friction()):
            spread = self.variation * typical[name]
            values[name] = max(getattr(self, name) - spread, 0) + random.uniform(
                0, 2 * spread, count
            )
        return values
