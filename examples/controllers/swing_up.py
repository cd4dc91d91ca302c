"""Pumps in energy, then balances with an LQR: rigloop run swing_up.py --plant pendulum"""

import math

import control


class SwingUp:
    inputs = ("estimate_q1", "estimate_v1")
    sliders = {"pump": (0, 20), "catch_angle": (0.05, 0.6)}
    traces = ("energy", "balancing")
    pump, catch_angle = 5.0, 0.25

    def __init__(self, plant):
        self.rod, self.limit = plant.body(), plant.command.high
        a = [[0, 1], [self.rod.weight / self.rod.inertia, 0]]  # about upright
        b = [[0], [1 / self.rod.inertia]]
        self.gains = control.lqr(a, b, [[10, 0], [0, 0.1]], 1 / self.limit**2)[0][0]

    def reset(self):
        pass  # Each command follows from the state alone.

    def act(self, state):
        angle, speed = state
        tilt = math.remainder(angle - math.pi, math.tau)
        self.energy = self.rod.energy(state) / self.rod.weight - 1  # 0 at rest upright, -2 hanging
        self.balancing = abs(tilt) < self.catch_angle
        if self.balancing:
            return -self.gains @ (tilt, speed)
        return -self.pump * self.limit * self.energy * math.copysign(1, speed)
