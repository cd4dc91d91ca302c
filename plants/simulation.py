"""One simulated plant, stepped from Python."""

from typing import Any

import numpy as np

from ..common.files import PathLike
from ..common.kernels import Array, Packed, Vector, cells, compiled, opened, store, unpack
from ..common.settings import Seed, checked
from .catalogue import load_plant
from .plant import UNLIMITED, Plant


def _step(
    constants: Packed,
    outside: Array,
    queue: Array,
    state: Array,
    command: float,
    tick: int,
) -> tuple[Vector, float, bool, bool]:
    """Apply the command of `tick`, and take the next sample. A tick of -1 only takes the first."""
    stages, episode = opened(constants)
    x, applied = unpack(episode.start, state, 0), command
    if tick >= 0:
        x, applied = stages.advance(episode, cells(outside), cells(queue), x, command, tick)
        store(state, x)
    in_goal = stages.goal.met(episode.body, x)
    return stages.measure(episode, x, tick + 1), applied, in_goal, stages.allows(x)


class Simulation:
    """The plant exactly as it is set, from a start and with noise that follow from `seed`."""

    measured: Vector
    applied: float  # the command that acted during the last tick
    in_limits: bool

    def __init__(self, plant: PathLike | Plant, seed: int = 0, *, bare: bool = False) -> None:
        plant, seed = load_plant(plant), checked("seed", seed, Seed)
        draw = plant.draw(np.random.default_rng(seed), 1, vary=False)
        (row,), queue_length = draw.rows(plant.rate, whole_ticks=True)
        self.plant = plant
        self.state = draw.starts[0].copy()
        self.tick = -1
        self.streak = 0  # ticks in the goal, up to now and without a break
        self._queue = np.zeros(queue_length)
        outside = row[draw.table.shape[1] :]
        episode = draw.like._replace(
            gain=plant.gain, delay=queue_length - 1.0, seed=draw.table[0, -1]
        )
        stages = plant.stages()
        if bare:  # The caller has its own model of the motor, and gives the force itself.
            stages = stages._replace(
                low=-UNLIMITED, high=UNLIMITED, command_step=0.0, stall_force=0.0, dead_band=0.0
            )
        self._setup: tuple[Any, ...] = (
            Packed((stages, episode)),
            outside,
            self._queue,
            self.state,
        )
        self._step = compiled(_step, *self._setup, 0.0, 0)
        self.step(0.0)
        self.streak = 0

    def step(self, command: float) -> None:
        self.measured, self.applied, in_goal, self.in_limits = self._step(
            *self._setup, command, self.tick
        )
        self.streak = self.streak + 1 if in_goal else 0
        self.tick += 1

    @property
    def diverged(self) -> bool:
        return not (abs(self.state) <= UNLIMITED).all()

    def cut(self) -> None:
        """Go to the safe output at once, dropping the commands that are still on their way."""
        self._queue[:] = self.applied = self.plant.safe_output
