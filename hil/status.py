"""What the service says about a run, while it lasts and when it is over."""

import msgspec

from .guard import State
from .timing import Histogram, Spread


class Status(msgspec.Struct, kw_only=True):
    """A run so far. `rigloop run --json` prints the last one."""

    state: State = State.DISARMED
    physical: bool = False  # a rig, or a virtual one
    preparing: str = ""  # what a rig is doing before its first tick
    success: bool = False  # The plant has held its goal for long enough, with no fault.
    fault: str | None = None
    ticks: int = 0  # missed ones included
    missed_ticks: int = 0
    rate_hz: float = 0.0
    lockstep: bool = False
    seconds: float = 0.0  # of the plant's own time
    seconds_in_goal: float = 0.0  # up to now, without a break
    signals: dict[str, float | None] = {}  # the newest measurements and command
    commands_crc32: int = 0  # of every command so far; equal for identical runs
    latency_us: Spread = Spread(0, 0, 0)
    period_error_us: Spread = Spread(0, 0, 0)


class RawStatus(msgspec.Struct, tag=True):
    """The service sends histograms, and leaves working out their percentiles to whoever asked."""

    status: Status
    latency: Histogram
    period_error: Histogram

    def finished(self) -> Status:
        return msgspec.structs.replace(
            self.status,
            latency_us=self.latency.spread(),
            period_error_us=self.period_error.spread(),
        )
