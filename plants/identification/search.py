"""Least squares on the simulation error, over windows that grow as the model gets better."""

import numpy as np
from scipy.optimize import least_squares

from ...common.errors import InputError
from ...common.kernels import Array
from .model import Model, Unknown
from .record import ADVICE, Record
from .replay import Replay
from .uncertainty import Uncertainty, uncertainty
from .windows import POINTS, Windows, firsts_of, marks_from

WINDOW = 0.25  # s
FEWEST_WINDOWS = 8  # that do not overlap
ENOUGH_WINDOWS = 120  # A record too short for this many has them overlap.
# Over a short window even a poor model stays near the data, so the error has one minimum.
GROWTH = (0.25, 0.5, 1.0)
PULL = 0.3  # towards the given values: a factor of e costs what 0.3 of one window's error does


class Search:
    def __init__(self, given: Model, record: Record, unknowns: list[Unknown]) -> None:
        self._given, self._record, self._replay = given, record, Replay(record)
        seconds = max(WINDOW, POINTS * record.step)
        if not self._cut(seconds, FEWEST_WINDOWS):
            needed = (FEWEST_WINDOWS + 1) * seconds
            raise InputError(f"too short: a fit needs {needed:.2g} s without gaps; {ADVICE}")
        self.windows = self._windows(1.0, given)
        errors = self.windows.errors(given)
        self.unknowns = [u for u in unknowns if self._matters(u, errors)]
        self.values = {u.name: u.given for u in self.unknowns}

    @property
    def model(self) -> Model:
        return self._given.replaced(self.values)

    def run(self) -> None:
        for share in GROWTH:
            self.windows = self._windows(share, self.model)
            self._descend(tolerance=1e-2)
        seen = zip(self.unknowns, np.isfinite(self.uncertainty().deviations), strict=True)
        self.unknowns = [u._replace(doubt=1.0) if separable else u for u, separable in seen]
        # Longer windows show more, for as long as noise and not the model limits the error.
        for _ in range(2):
            self.windows.settle(self.model, steps=1)
            if not self.windows.noise_limited(self.model):
                break
            if not self._cut(2 * self.seconds, 3 * FEWEST_WINDOWS):
                break
            self.windows = self._windows(1.0, self.model)
            self._descend(tolerance=1e-2)
        self.polish()

    def polish(self) -> None:
        for _ in range(3):
            self.windows.settle(self.model, steps=1)
            self.windows.reweigh(self.model)
            self._descend(tolerance=1e-4)
        self.windows.settle(self.model, steps=1)

    def needs_commands(self) -> bool:
        """Whether the fit would be clearly worse without them."""
        idle = Replay(self._record._replace(commands=0 * self._record.commands))
        undriven = Windows(idle, self.windows.marks, self.model)
        undriven.scales, undriven.weights = self.windows.scales, self.windows.weights
        undriven.settle(self.model)
        without, driven = (
            np.linalg.norm(w.residuals(self.model)) for w in (undriven, self.windows)
        )
        return bool(without > 1.1 * driven)

    def drop(self, name: str) -> None:
        """Put an unknown back to its given value, for good."""
        self.unknowns = [u for u in self.unknowns if u.name != name]
        del self.values[name]

    def uncertainty(self) -> Uncertainty:
        """With deviations in each setting's own unit."""
        point, small = self._point(self.values), 1e-5
        slopes = [
            self._residuals(point + small * unit) - self._residuals(point - small * unit)
            for unit in np.eye(len(point))
        ]
        blocks = (self._record.times[self._firsts] // (2 * self.seconds)).astype(int)
        found = uncertainty(np.stack(slopes, axis=-1) / (2 * small), self._residuals(point), blocks)
        return found._replace(
            deviations=found.deviations * np.exp(point), moves=found.moves * np.exp(point)
        )

    def _cut(self, seconds: float, fewest: int) -> bool:
        """Change to windows of `seconds`, if the record holds enough of them."""
        skip = seconds / 5  # The commands from before a stretch are unknown.
        if len(firsts_of(self._record, seconds, seconds, skip)) < fewest:
            return False
        spacing = min(seconds, self._record.seconds / ENOUGH_WINDOWS)
        self._firsts = firsts_of(self._record, seconds, spacing, skip)
        self.seconds, self._overlap = seconds, seconds / spacing
        return True

    def _windows(self, share: float, model: Model) -> Windows:
        marks = marks_from(self._record, self._firsts, share * self.seconds)
        return Windows(self._replay, marks, model)

    def _matters(self, unknown: Unknown, errors: Array) -> bool:
        other = self._given.replaced({unknown.name: 1.1 * unknown.given + 0.1 * unknown.shift})
        return not np.array_equal(self.windows.errors(other), errors)

    def _point(self, values: dict[str, float]) -> Array:
        return np.log([values[u.name] + u.shift for u in self.unknowns])

    def _values(self, point: Array) -> dict[str, float]:
        pairs = zip(self.unknowns, np.exp(point).tolist(), strict=True)
        return {u.name: shifted - u.shift for u, shifted in pairs}

    def _residuals(self, point: Array) -> Array:
        model = self._given.replaced(self._values(point))
        return self.windows.residuals(model) / np.sqrt(self._overlap)

    def _descend(self, tolerance: float) -> None:
        self.windows.settle(self.model)
        shifted = [np.add([u.given, u.low, u.high], u.shift) for u in self.unknowns]
        given, low, high = np.log(shifted).T
        start = np.clip(self._point(self.values), low + 0.01, high - 0.01)
        doubts = np.array([u.doubt for u in self.unknowns])
        size = np.linalg.norm(self._residuals(start)) / np.sqrt(len(self._firsts) / self._overlap)
        pull = PULL * min(size, 1.0) / doubts

        def residuals(step: Array) -> Array:
            return np.append(self._residuals(start + step), pull * (start + step - given))

        # Searching for a step from zero makes the first trust region one factor of e.
        found = least_squares(
            residuals, 0 * start, bounds=(low - start, high - start), ftol=tolerance, max_nfev=20
        )
        self.values = self._values(start + found.x)
