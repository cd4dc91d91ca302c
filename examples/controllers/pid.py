"""A PID that holds the pendulum at an angle: rigloop run pid.py --plant pendulum

The motor is too weak to lift the rod, so from hanging it only leans it to `target`. To balance, add
--set starts_upright=true --set target=3.1416
"""

import math


class Pid:
    sliders = {"target": (-math.tau, math.tau), "kp": (0, 60), "ki": (0, 30), "kd": (0, 10)}
    traces = ("error", "integral")
    target, kp, ki, kd = 0.2, 20.0, 10.0, 3.0

    def __init__(self, plant):
        self.period, self.limit = 1 / plant.rate, plant.command.high

    def reset(self):
        self.integral, self.speed, self.previous = 0.0, 0.0, None

    def act(self, measurements):
        angle = measurements[0]
        self.error = math.remainder(self.target - angle, math.tau)
        if self.previous is not None:  # Filtered, as an encoder moves in steps.
            self.speed += 0.2 * ((angle - self.previous) / self.period - self.speed)
        self.previous = angle
        torque = self.kp * self.error + self.ki * self.integral - self.kd * self.speed
        if abs(torque) < self.limit:  # It does not wind up while the motor is saturated.
            self.integral += self.error * self.period
        return torque
