"""A controller that runs, one measurement at a time, in the service or in anybody's own loop."""

import math
from collections.abc import Sequence

import numpy as np

from ..common.errors import InputError, RigloopError
from ..common.files import PathLike
from ..common.kernels import Array, Packed, cells, compiled, opened, unpack
from ..plants.stages import within
from .files import ControllerFile, read_controller
from .lqr import Catch, CatchOnly
from .method import memory_size


def _step(
    constants: Packed,
    weights: Array,
    memory: Array,
    sample: Array,
    applied: float,
    tick: int,
    skipped: int,
) -> float:
    pilot = opened(constants)
    measured, notes = unpack(pilot.estimator.wraps, sample, 0), cells(memory)
    if not within(measured, -1e300, 1e300) or math.isinf(applied):
        return math.nan
    for _ in range(skipped):
        pilot.coast(notes, pilot.expected(notes) if math.isnan(applied) else applied)
    known = pilot.expected(notes) if math.isnan(applied) else applied
    return pilot.act(cells(weights), notes, measured, known, tick, 0.0)


class Controller:
    """Call `act` once every `period` seconds with the measurements named in `inputs`."""

    def __init__(
        self, file: ControllerFile, rate: float | None = None, balance_only: bool = False
    ) -> None:
        plant = file.plant.adjusted({"rate": file.rate if rate is None else rate})
        file.check_runs_on(plant)
        self.file = file
        self.inputs = tuple(signal.name for signal in plant.inputs)
        self._count = len(self.inputs)
        self.period = 1 / plant.rate
        pilot = file.method.pilot(file.plant, plant.rate)
        if balance_only:
            if not isinstance(catch := getattr(pilot.law, "catch", None), Catch):
                raise InputError(f"{file.name} has no LQR catch, so it cannot only balance")
            pilot = pilot._replace(law=CatchOnly(catch))
        memory, self._sample = np.zeros(memory_size(pilot)), np.zeros(len(self.inputs))
        self.estimate = memory[: len(plant.states)]  # of the state at the last measurement
        self._setup = (Packed(pilot), file.weights.copy(), memory, self._sample)
        self._step = compiled(_step, *self._setup, 0.0, 0, 0)
        self.reset()

    def reset(self) -> None:
        """Forget the past, as before a new episode."""
        self._tick = 0

    def act(self, measurements: Sequence[float] | Array, applied: float = math.nan) -> float:
        """The next command. Give `applied`, the command that really acted last, if you know it."""
        try:
            if len(measurements) != self._count or isinstance(measurements, str):
                raise ValueError
            command = self.step(measurements, applied, 0)
        except (TypeError, ValueError):
            raise InputError(
                f"act takes numbers for {self.inputs} and `applied`, got {measurements!r:.80}"
            ) from None
        if command != command:
            if not np.isfinite([*self._sample, 0 if math.isnan(applied) else applied]).all():
                raise InputError(f"act takes finite numbers, got {measurements!r:.80}, {applied}")
            raise RigloopError("the controller's estimate is no longer finite; call reset()")
        return command

    def step(self, measurements: Sequence[float] | Array, applied: float, skipped: int) -> float:
        """`act` for a loop with its own guard, after `skipped` unanswered samples. May give NaN."""
        self._sample[:] = measurements
        tick = self._tick and self._tick + skipped
        command = self._step(*self._setup, applied, tick, skipped)
        if command == command:
            self._tick = tick + 1
        return command


def load(controller: PathLike | ControllerFile, rate: float | None = None) -> Controller:
    """A shipped controller or a file, ready to act at its own rate or at a faster `rate` in Hz."""
    return Controller(read_controller(controller), rate)
