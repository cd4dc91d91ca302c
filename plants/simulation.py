"""One simulated plant, stepped from Python."""

from typing import Any

import numpy as np

from ..common.kernels import Array, Vector, cells, compiled, store, unpack
from .plant import Plant
from .stages import Episode, Stages


def _step(
    stages: Stages,
    like: Episode,
    row: Array,
    outside: Array,
    queue: Array,
    state: Array,
    command: float,
    tick: int,
) -> tuple[Vector, float, bool, bool]:
    """Apply the command of `tick`, and take the next sample. A tick of -1 only takes the first."""
    episode, x, applied = unpack(like, row, 0), unpack(like.start, state, 0), command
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

    def __init__(self, plant: Plant, seed: int) -> None:
        draw = plant.draw(np.random.default_rng(seed), 1, vary=False)
        (row,), queue_length = draw.rows(plant.rate, whole_ticks=True)
        self.plant = plant
        self.state = draw.starts[0].copy()
        self.tick = -1
        self.streak = 0  # ticks in the goal, up to now and without a break
        self._queue = np.zeros(queue_length)
        outside = row[draw.table.shape[1] :]
        self._setup: tuple[Any, ...] = (
            plant.stages(),
            draw.like,
            row,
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

    def cut(self) -> None:
        """Go to the safe output at once, dropping the commands that are still on their way."""
        self._queue[:] = self.applied = self.plant.safe_output
