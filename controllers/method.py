"""What every control method declares, and the one control step that all of them run in.

A method's *law* is a kernel NamedTuple with a tuple `blank`, the notes that it starts from, and

    decide(body, weights, notes, x, now) -> (command, notes)

where x is the estimated state, and notes are what it remembers from tick to tick.
"""

import math
from typing import Any, NamedTuple

from ..common.kernels import Cells, Real, Vector, clip, kernel, store, unpack
from ..common.settings import Settings
from ..plants.plant import Plant
from ..plants.stages import delayed, remember
from .estimator import Estimator, design_estimator


class Now(NamedTuple):
    tick: int
    time: float  # s
    seed: Real


@kernel
class Pilot(NamedTuple):
    """Estimator and law together. Its memory is the estimate, the law's notes, then its commands."""

    estimator: Estimator
    law: Any
    state: Vector  # zeros, in the shape of the plant's state
    period: float
    low: float
    high: float

    def history(self, memory: Cells) -> Cells:
        return memory[len(self.state) + len(self.law.blank) :]

    def expected(self, memory: Cells) -> Real:
        """The command that should have acted during the last tick, for plants that do not say."""
        return delayed(self.history(memory), self.estimator.delay)

    def coast(self, memory: Cells, applied: Real) -> None:
        """Follow a tick whose sample was never answered, so that the last command was held."""
        store(memory, self.estimator.coast(unpack(self.state, memory, 0), applied))
        history = self.history(memory)
        remember(history, history[0])

    def act(
        self, weights: Cells, memory: Cells, measured: Vector, applied: Real, tick: int, seed: Real
    ) -> Real:
        estimator, history = self.estimator, self.history(memory)
        if tick == 0:
            x = estimator.begin(measured)
            store(memory[len(x) :], self.law.blank)
            for age in range(len(history)):
                history[age] = 0.0
        else:
            x = estimator.correct(estimator.coast(unpack(self.state, memory, 0), applied), measured)
        notes = unpack(self.law.blank, memory, len(x))
        now = Now(tick, tick * self.period, seed)
        wish, notes = self.law.decide(
            estimator.body, weights, notes, estimator.predict(x, history), now
        )
        command = clip(wish, self.low, self.high)
        store(memory, x + notes)
        remember(history, command)
        return command


def memory_size(pilot: Pilot) -> int:
    return len(pilot.state) + len(pilot.law.blank) + math.ceil(pilot.estimator.delay) + 1


class Method(Settings, frozen=True, kw_only=True, tag_field="method"):
    """A method's settings. With a plant and weights, they make a controller."""

    def check_suits(self, plant: Plant) -> None:
        """Raise InputError for a plant that this method cannot control."""

    def rate(self, plant: Plant) -> float:
        """The rate that it is trained at, and the slowest that it runs at."""
        return plant.rate

    def bandwidth(self, plant: Plant) -> float:
        """The observer's bandwidth, in rad/s."""
        return self.rate(plant) / 2

    def weight_count(self, plant: Plant) -> int:
        raise NotImplementedError

    def law(self, plant: Plant) -> Any:
        raise NotImplementedError

    def pilot(self, plant: Plant, rate: float) -> Pilot:
        estimator = design_estimator(plant, rate, self.bandwidth(plant))
        low, high = float(plant.command.low), float(plant.command.high)
        return Pilot(estimator, self.law(plant), (0.0,) * len(plant.states), 1 / rate, low, high)
