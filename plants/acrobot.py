"""The acrobot: two links in a chain, with a motor at the elbow and none at the shoulder."""

from math import cos, pi, radians, sin
from typing import NamedTuple

from ..common.kernels import Real, Vector, clip, kernel
from ..common.settings import NonNegative, Positive
from .mechanism import Mechanism, Size, friction
from .plant import Plant, Signal


@kernel
class Links(NamedTuple):
    """M(q) q̈ + C(q, q̇) + G(q) + friction = (τ1, τ2), after Spong (1995), with q1 from hanging.

    M11 = inertia1 + inertia2 + 2 coupling cos q2, M12 = inertia2 + coupling cos q2, M22 = inertia2.
    """

    inertia1: Real  # kg·m², about the shoulder, of link 1 and of link 2's mass put at the elbow
    inertia2: Real  # kg·m², of link 2 about the elbow
    coupling: Real  # kg·m², m2 l1 lc2
    weight1: Real  # N·m, g (m1 lc1 + m2 l1)
    weight2: Real  # N·m, g m2 lc2
    viscous: Vector  # N·m·s/rad
    coulomb: Vector  # N·m

    def inertia(self, q2: Real) -> Vector:
        m12 = self.inertia2 + self.coupling * cos(q2)
        return self.inertia1 - self.inertia2 + 2 * m12, m12, self.inertia2

    def rates(self, x: Vector, forces: Vector) -> Vector:
        q1, q2, v1, v2 = x
        m11, m12, m22 = self.inertia(q2)
        whirl = self.coupling * sin(q2)
        gravity2 = self.weight2 * sin(q1 + q2)
        net1 = forces[0] + whirl * v2 * (2 * v1 + v2) - self.weight1 * sin(q1) - gravity2
        net2 = forces[1] - whirl * v1 * v1 - gravity2
        net1 -= friction(self.viscous[0], self.coulomb[0], v1)
        net2 -= friction(self.viscous[1], self.coulomb[1], v2)
        inverse = 1 / (m11 * m22 - m12 * m12)
        return v1, v2, (m22 * net1 - m12 * net2) * inverse, (m11 * net2 - m12 * net1) * inverse

    def confined(self, x: Vector) -> Vector:
        return x

    def energy(self, x: Vector) -> Real:
        q1, q2, v1, v2 = x
        m11, m12, m22 = self.inertia(q2)
        kinetic = 0.5 * (m11 * v1 * v1 + m22 * v2 * v2) + m12 * v1 * v2
        return kinetic - self.weight1 * cos(q1) - self.weight2 * cos(q1 + q2)

    def angles(self, x: Vector) -> Vector:
        return x[0], x[1]

    def straightened(self, x: Vector, error: Vector) -> Vector:
        """Gravity's torque about the shoulder is exactly the rate of the momentum about it."""
        q1, q2, v1, v2 = x
        m11, m12, _ = self.inertia(q2)
        torque = self.weight1 * sin(q1) + self.weight2 * sin(q1 + q2)
        torque_rate = self.weight1 * cos(q1) * v1 + self.weight2 * cos(q1 + q2) * (v1 + v2)
        return torque, error[1], torque_rate, m11 * v1 + m12 * v2


class Acrobot(Mechanism, frozen=True, kw_only=True, tag="acrobot"):
    m1: Size = 1.0  # kg
    m2: Size = 1.0
    l1: Size = 1.0  # m
    l2: Size = 1.0
    lc1: Positive = 0.5  # m, from the link's own joint to its centre of mass
    lc2: Positive = 0.5
    i1: NonNegative = 1 / 12  # kg·m², about the centre of mass
    i2: NonNegative = 1 / 12
    viscous1: NonNegative = 0.0  # N·m·s/rad
    viscous2: NonNegative = 0.0
    coulomb1: NonNegative = 0.0  # N·m
    coulomb2: NonNegative = 0.0
    torque_limit: Positive = 5.0  # N·m
    q1_limit: Positive | None = None  # rad, either way
    q2_limit: Positive | None = None

    driven = (0.0, 1.0)
    upright = (pi, 0.0, 0.0, 0.0)
    tolerance = (radians(10), radians(20))
    masses = (("m1", "i1"), ("m2", "i2"))

    @property
    def joints(self) -> tuple[Signal, ...]:
        return self.angle("q1", self.q1_limit), self.angle("q2", self.q2_limit)

    @property
    def command(self) -> Signal:
        return Signal.limited("tau2", "N·m", self.torque_limit)

    @property
    def length(self) -> float:
        return (self.l1 + self.l2) / 2

    def body(self) -> Links:
        return Links(
            inertia1=self.i1 + self.m1 * self.lc1**2 + self.m2 * self.l1**2,
            inertia2=self.i2 + self.m2 * self.lc2**2,
            coupling=self.m2 * self.l1 * self.lc2,
            weight1=self.gravity * (self.m1 * self.lc1 + self.m2 * self.l1),
            weight2=self.gravity * self.m2 * self.lc2,
            viscous=(self.viscous1, self.viscous2),
            coulomb=(self.coulomb1, self.coulomb2),
        )

    def typical_friction(self) -> dict[str, float]:
        links = self.body()
        load = (links.weight1 + links.weight2) / (2 * 9.81)  # 1 for rods of 1 kg and 1 m
        viscous, coulomb = 0.025 * load, 0.01 * load
        return {"viscous1": viscous, "viscous2": viscous, "coulomb1": coulomb, "coulomb2": coulomb}

    def derived(self) -> dict[str, float]:
        links, usual = self.body(), super().derived()
        # The second link does the lifting, so a light one needs more swings than an equal one.
        swings = clip((links.weight1 + links.weight2) / (4 * links.weight2), 1.0, 2.5)
        return usual | {
            "duration": usual["duration"] * swings,
            "lc1": self.l1 / 2,
            "lc2": self.l2 / 2,
            "i1": self.m1 * self.l1**2 / 12,
            "i2": self.m2 * self.l2**2 / 12,
        }


PRESETS: dict[str, tuple[str, Plant]] = {
    "acrobot": ("two rods of 1 kg and 1 m, with 5 N·m at the elbow", Acrobot.preset()),
}
