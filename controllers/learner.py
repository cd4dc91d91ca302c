"""What every way of training declares."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..common.kernels import Array
from ..common.settings import Settings
from ..plants.plant import Plant
from .method import Method


class Checkpoint(NamedTuple):
    stage: str
    done: float  # the share of the planned work, from 0 to 1
    steps: int  # closed-loop steps simulated so far
    weights: Array  # the best so far


class Learner(Settings, frozen=True, kw_only=True):
    def learn(
        self, plant: Plant, method: Method, random: np.random.Generator, threads: int
    ) -> Iterator[Checkpoint]:
        """Train, yielding often. The first checkpoint comes when compiling is over."""
        raise NotImplementedError
