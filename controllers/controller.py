"""A controller that runs in anybody's own loop, one measurement at a time."""

import math
from collections.abc import Sequence

import numpy as np

from ..common.errors import InputError, RigloopError
from ..common.files import PathLike
from ..common.kernels import Array
from .files import ControllerFile, read_controller
from .program import Design
from .runner import Runner


class Controller(Runner):
    """Call `act` once every `period` seconds with the measurements named in `inputs`."""

    def __init__(self, file: ControllerFile, rate: float | None = None) -> None:
        plant = file.plant.adjusted({"rate": file.rate if rate is None else rate})
        super().__init__(Design.of(file, plant).program(), file.weights.copy())
        self.file = file
        self.inputs = tuple(signal.name for signal in plant.inputs)
        self._count = len(self.inputs)
        self.period = 1 / plant.rate

    def act(self, measurements: Sequence[float] | Array, applied: float = math.nan) -> float:
        """The next command. Give `applied`, the command that really acted last, if you know it."""
        try:
            if len(measurements) != self._count or isinstance(measurements, (str, bytes)):
                raise ValueError
            command = self.step(measurements, applied, 0)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"act takes numbers for {self.inputs} and `applied`, "
                f"got {measurements!r:.80} and {applied!r:.20}"
            ) from None
        if command != command:
            if not np.isfinite([*self._sample, 0 if math.isnan(applied) else applied]).all():
                raise InputError(f"act takes finite numbers, got {measurements!r:.80}, {applied}")
            raise RigloopError("the controller's estimate is no longer finite; call reset()")
        return command


def load(controller: PathLike | ControllerFile, rate: float | None = None) -> Controller:
    """A shipped controller or a file, ready to act at its own rate or at a faster `rate` in Hz."""
    return Controller(read_controller(controller), rate)
