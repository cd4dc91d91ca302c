"""A radial basis network swings a mechanism up, and an LQR catches it.

    command = limit · tanh(Σ_j exp(−|z − c_j|²) · (w_j · y))

The Gaussians sit at ±1 on each axis of z, which holds the cosine of each joint and the energy that
is missing. Each scales a linear law in y: the joints' sines, the sine of their sum, and their
speeds. As z is even in the state and y is odd, the network treats left and right alike.
"""

from math import cos, exp, sin, tanh
from operator import mul
from typing import Any, NamedTuple

from ...common.errors import InputError
from ...common.kernels import Cells, Real, Vector, dot, each, floats, kernel, total, unpack, where
from ...plants.mechanism import Mechanism
from ...plants.plant import Plant
from ..linear import scales
from ..lqr import Catch, design_catch
from ..method import Method, Now

ENTER, LEAVE, NUDGE, NETWORK = range(4)  # places in the weights


@kernel
class SwingUp(NamedTuple):
    catch: Catch
    per_speed: Vector  # from the last joint to the first
    top_energy: float
    per_energy: float
    limit: float
    blank: Vector = (0.0,)  # 1 while the LQR has the plant

    def swing(self, body: Any, weights: Cells, x: Vector) -> Real:
        angles = body.angles(x)
        speeds = each(mul, x[::-1], self.per_speed)
        surplus = (body.energy(x) - self.top_energy) * self.per_energy  # −1 at rest, hanging
        even = each(cos, angles) + (3 * surplus / (1 + 3 * abs(surplus)),)
        odd = each(sin, angles) + (sin(total(angles)),) + speeds
        # An odd law is zero at exact rest, so a push that fades with the first motion starts it.
        drive = 0.3 * weights[NUDGE] * max(0.0, -50 * surplus - 49)
        spread, place = (
            1 + dot(even, even),
            NETWORK,
        )  # |z − c|² = |z|² + 1 ∓ 2 z_i, at c = ±1 on axis i
        for z in even:
            drive += exp(2 * z - spread) * dot(odd, unpack(odd, weights, place))
            drive += exp(-2 * z - spread) * dot(odd, unpack(odd, weights, place + len(odd)))
            place += 2 * len(odd)
        return self.limit * tanh(drive)

    def decide(
        self, body: Any, weights: Cells, notes: Vector, x: Vector, now: Now
    ) -> tuple[Real, Vector]:
        balance, cost = self.catch.balance(body, x)
        caught = cost < (8 + 1.5 * weights[ENTER]) ** 2 * (1 + notes[0] * 0.1 * weights[LEAVE] ** 2)
        return where(caught, balance, self.swing(body, weights, x)), (where(caught, 1.0, 0.0),)


def mechanism(plant: Plant) -> Mechanism:
    if not isinstance(plant, Mechanism):
        raise InputError(f"this method swings pendulums up, and cannot control {plant.interface()}")
    return plant


class RbfLqr(Method, frozen=True, kw_only=True, tag="rbf-lqr"):
    def rate(self, plant: Plant) -> float:
        """About 14 samples in the time that a fall grows e-fold, and a divisor of the plant's rate."""
        return plant.rate / max(1, round(plant.rate / (14 * scales(mechanism(plant)).pace)))

    def bandwidth(self, plant: Plant) -> float:
        return 9.3 * scales(mechanism(plant)).pace

    def weight_count(self, plant: Plant) -> int:
        joints = len(mechanism(plant).joints)
        return NETWORK + 2 * (joints + 1) * (2 * joints + 1)

    def law(self, plant: Plant) -> SwingUp:
        plant = mechanism(plant)
        scale, joints = scales(plant), len(plant.joints)
        return SwingUp(
            catch=design_catch(plant, self.rate(plant)),
            per_speed=floats(2 / scale.states[joints:][::-1]),
            top_energy=scale.top_energy,
            per_energy=1 / scale.climb,
            limit=plant.command.high,
        )
