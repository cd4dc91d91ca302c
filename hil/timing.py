"""The clock that paces a plant's samples, and the statistics of how well it was kept."""

import math
from time import perf_counter_ns

import msgspec
import numpy as np

from ..common.system import SPIN_NS, let_others_run


class Pacer:
    """Absolute deadlines on a fixed grid. After a stall it skips, and never catches up in a burst."""

    def __init__(self, rate: float) -> None:
        self.period_ns = round(1e9 / rate)
        self.deadline_ns = perf_counter_ns() + self.period_ns

    @property
    def wake_ns(self) -> int:
        """Until then, the caller may sleep."""
        return self.deadline_ns - SPIN_NS

    def wait(self) -> int:
        """Spin until the next deadline, and return how many had already passed unused."""
        deadline = self.deadline_ns
        while (now := perf_counter_ns()) < deadline:
            let_others_run()
        skipped = (now - deadline) // self.period_ns
        self.deadline_ns += (skipped + 1) * self.period_ns
        return skipped


class Spread(msgspec.Struct, frozen=True):
    """In microseconds. All are 0 where nothing was measured."""

    p50: float
    p99: float
    max: float


class Histogram(msgspec.Struct):
    """Durations in bins 2% wide, so that a run of any length takes the same memory."""

    counts: bytearray = msgspec.field(default_factory=lambda: bytearray(8 * 1400))
    longest_ns: int = 0

    def spread(self) -> Spread:
        running = np.frombuffer(self.counts, np.int64).cumsum()
        bins = np.searchsorted(running, running[-1] * np.array([0.5, 0.99]))
        times = np.minimum(np.expm1((bins + 0.5) / 50), self.longest_ns)
        return Spread(*(round(float(ns) / 1000, 2) for ns in (*times, self.longest_ns)))


class Stopwatch:
    """Fills a histogram, cheaply enough for every tick."""

    def __init__(self) -> None:
        self.histogram = Histogram()
        self._counts = memoryview(self.histogram.counts).cast("q")

    def add(self, ns: int) -> None:
        if ns >= 0:
            self._counts[min(int(50 * math.log1p(ns)), len(self._counts) - 1)] += 1
            if ns > self.histogram.longest_ns:
                self.histogram.longest_ns = ns
