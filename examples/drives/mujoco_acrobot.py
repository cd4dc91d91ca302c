"""A drive whose device is a simulation: an acrobot in MuJoCo, behind an emulated motor controller.

    rigloop run acrobot-swarm --plant mujoco_acrobot.toml --code mujoco_acrobot.py --arm

`Device` stands for a vendor's library. `MujocoAcrobot` is all that you write for a real one.
"""

import time

import mujoco

# Two uniform rods of 1 kg and 1 m, hanging along -z, with a motor at the elbow.
MODEL = """
<mujoco>
  <option timestep="0.001" integrator="implicitfast"/>
  <default>
    <joint axis="0 -1 0" damping="0.025" frictionloss="0.01"/>
    <geom type="cylinder" fromto="0 0 0 0 0 -1" size="0.015" mass="1" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body>
      <joint name="shoulder"/>
      <geom/>
      <body pos="0 0 -1">
        <joint name="elbow"/>
        <geom/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="elbow" ctrlrange="-5 5"/>
  </actuator>
</mujoco>
"""


class Device:
    """It switches itself off when it has had no torque for `timeout` seconds, and stays off."""

    def __init__(self, timeout, clock):
        self.model = mujoco.MjModel.from_xml_string(MODEL)
        self.data = mujoco.MjData(self.model)
        self.timeout, self.clock = timeout, clock
        self.on = self.timed_out = False
        self.torque, self.fed, self.time = 0.0, clock(), clock()

    def catch_up(self):
        """The physics goes on between calls. Of a long pause, it simulates only the first second."""
        step = self.model.opt.timestep
        steps = round((self.clock() - self.time) / step)
        for i in range(min(steps, round(1 / step))):
            if self.on and self.time + i * step > self.fed + self.timeout:
                self.on, self.timed_out = False, True
            self.data.ctrl[0] = self.torque if self.on else 0.0
            mujoco.mj_step(self.model, self.data)
        self.time += steps * step

    def switch(self, on):
        self.catch_up()
        self.on, self.timed_out, self.torque, self.fed = on, False, 0.0, self.time

    def set_torque(self, torque):
        self.catch_up()
        self.torque, self.fed = torque, self.time


class MujocoAcrobot:
    watchdog = 0.1  # s

    def __init__(self, lockstep=False):
        """In lockstep, each exchange is 2 ms of simulated time, however long it really takes."""
        self.lockstep, self.exchanges = lockstep, 0
        clock = (lambda: 0.002 * self.exchanges) if lockstep else time.perf_counter
        self.device = Device(self.watchdog, clock)

    def enable(self):
        self.device.switch(on=True)

    def exchange(self, torque):
        self.exchanges += 1
        self.device.set_torque(torque)
        if self.device.timed_out:
            raise RuntimeError("the device's watchdog has switched the motor off")
        return self.device.data.qpos  # q1 and q2

    def disable(self):
        self.device.switch(on=False)
