"""A Furuta pendulum: a motor turns a level arm (q1), and a rod swings freely at its end (q2)."""

from math import cos, pi, sin
from typing import Annotated, NamedTuple

from rigloop.plants import kit
from rigloop.plants.kit import NonNegative, Positive, Shape, Signal, Size, friction, unit


@kit.dynamics
class Rotary(NamedTuple):
    arm: float  # kg·m² about the motor, with the rod's mass at the arm's end
    rod: float  # kg·m² about its pivot
    coupling: float  # kg·m², m2 l1 l2 / 2
    weight: float  # N·m, the torque that holds the rod level
    viscous: tuple
    coulomb: tuple

    def rates(self, x, forces):
        _, q2, v1, v2 = x
        s, c = sin(q2), cos(q2)
        m11, m12 = self.arm + self.rod * s * s, self.coupling * c
        t1 = forces[0] + s * v2 * (self.coupling * v2 - 2 * self.rod * c * v1)
        t2 = forces[1] + s * (self.rod * c * v1 * v1 - self.weight)
        t1 -= friction(self.viscous[0], self.coulomb[0], v1)
        t2 -= friction(self.viscous[1], self.coulomb[1], v2)
        inverse = 1 / (m11 * self.rod - m12 * m12)
        return v1, v2, (self.rod * t1 - m12 * t2) * inverse, (m11 * t2 - m12 * t1) * inverse

    def energy(self, x):
        _, q2, v1, v2 = x
        kinetic = (self.arm + self.rod * sin(q2) ** 2) * v1 * v1 + self.rod * v2 * v2
        return kinetic / 2 + (self.coupling * v1 * v2 - self.weight) * cos(q2)


class Furuta(kit.Mechanism, kw_only=True, tag="furuta"):
    """A rotary pendulum for a desk, whose cable lets the arm turn 135° either way."""

    l1: Annotated[Size, unit("m")] = 0.15
    i1: Annotated[Positive, unit("kg·m²")] = 0.001  # of the arm and the motor
    m2: Annotated[Size, unit("kg")] = 0.05
    l2: Annotated[Size, unit("m")] = 0.3
    viscous1: Annotated[NonNegative, unit("N·m·s/rad")] = 0.0
    coulomb1: Annotated[NonNegative, unit("N·m")] = 0.0
    viscous2: Annotated[NonNegative, unit("N·m·s/rad")] = 0.0
    coulomb2: Annotated[NonNegative, unit("N·m")] = 0.0
    torque_limit: Annotated[Positive, unit("N·m")] = 0.1
    q1_limit: Annotated[Positive, unit("rad")] | None = 0.75 * pi

    driven = (1.0, 0.0)  # The motor acts on the first joint.
    upright = (0.0, pi, 0.0, 0.0)  # the goal
    pushed = 1
    masses = (("i1",), ("m2",))  # which training varies

    @property
    def joints(self):
        return self.angle("q1", self.q1_limit), self.angle("q2", None)

    @property
    def command(self):
        return Signal.limited("tau1", "N·m", self.torque_limit)

    @property
    def length(self):
        return self.l2

    def body(self):
        moment = self.m2 * self.l2 / 2
        inertias = self.i1 + self.m2 * self.l1**2, self.m2 * self.l2**2 / 3, moment * self.l1
        viscous, coulomb = (self.viscous1, self.viscous2), (self.coulomb1, self.coulomb2)
        return Rotary(*inertias, self.gravity * moment, viscous, coulomb)

    def typical_friction(self):
        weight = self.body().weight
        return kit.usual_friction("1", 4 * weight) | kit.usual_friction("2", weight)

    def chain(self, x):
        """Seen from the front and a little above."""
        across, towards = self.l2 * sin(x[1]), self.l1 * cos(x[0])
        pivot = self.l1 * sin(x[0]), -0.4 * towards
        rise = 0.4 * across * sin(x[0]) - self.l2 * cos(x[1])
        return [(0, 0), pivot, (pivot[0] + across * cos(x[0]), pivot[1] + rise)]

    def drawing(self, x):
        reach = self.l1 / 2 + self.l2 * 1.05
        post = Shape("area", kit.box(-reach / 12, -reach, reach / 12, 0), "frame")
        return kit.Drawing(((-reach, -reach), (reach, reach)), [post, *self.link_shapes(x, 0)])
