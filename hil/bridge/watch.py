"""The checks that need to know the motor: heat, and a sensor that stays still when it cannot."""

import math
import time
from collections.abc import Sequence

from ...plants.rig import Rig
from ..faults import Fault
from .track import Track

HEAT_SECONDS = 10.0  # the time constant of a small motor's winding
PUSHING, STILL_SECONDS = 0.4, 0.4  # This share of the limit, for this long, must move every joint.
SPEED_CHANGE = 0.15  # of a car's top speed, which must change its gap


class Watch:
    def __init__(self, rig: Rig, tracks: Sequence[Track]) -> None:
        self._tracks, self._motor = tracks, tracks[rig.plant.motor_sensor]
        self._heat, self._last_driven = 0.0, time.monotonic()  # The motor bears a heat of 1.
        self.refit(rig)
        self.restart()

    def refit(self, rig: Rig) -> None:
        self._sustained = rig.motor.sustained * (
            rig.motor.stall or math.inf
        )  # A drive minds its own.
        self._pushing = PUSHING * rig.plant.command.high
        self._speed_change = SPEED_CHANGE * (rig.motor.free_speed or 0)

    def restart(self) -> None:
        self._heat *= math.exp((self._last_driven - time.monotonic()) / HEAT_SECONDS)
        self._marks = {track: self._mark(track) for track in self._tracks}

    def _mark(self, track: Track) -> tuple[float, float, float]:
        """Where a sensor last moved to, the motor's speed then, and the seconds of pushing since."""
        return track.value, self._motor.rate, 0.0

    def fault(self, force: float, seconds: float) -> Fault | None:
        share = min(seconds / HEAT_SECONDS, 1.0)
        self._heat += share * ((force / self._sustained) ** 2 - self._heat)
        self._last_driven = time.monotonic()
        for track, (value, speed, pushed) in self._marks.items():
            if abs(track.value - value) > 1.5 * track.step:
                self._marks[track] = self._mark(track)
                continue
            self._marks[track] = value, speed, pushed + seconds * (abs(force) > self._pushing)
            sped_up = abs(self._motor.rate - speed) > self._speed_change
            if sped_up if track.ranging else pushed > STILL_SECONDS:
                return Fault.STALLED
        return Fault.OVERHEATED if self._heat > 1 else None
