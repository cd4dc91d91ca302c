"""The checks that need to know the motor: heat, and an encoder that stays still under force."""

from ...plants.rig import Rig
from ..faults import Fault
from .sensing import Track

HEAT_SECONDS = 10.0  # the time constant of a small motor's winding
PUSHING, STILL_SECONDS = (
    0.4,
    0.4,
)  # This share of the limit, for this long, must move every encoder.


class Watch:
    def __init__(self, rig: Rig, tracks: list[Track]) -> None:
        self._hottest = (rig.motor.sustained * (rig.motor.stall or 0)) ** 2
        self._pushing = PUSHING * rig.plant.command.high
        self._tracks = [track for track in tracks if track.sensor.is_encoder]
        self._heat = 0.0
        self.restart()

    def restart(self) -> None:
        self._marks = [(track.value, 0.0) for track in self._tracks]

    def fault(self, force: float, seconds: float) -> Fault | None:
        self._heat += (force * force - self._heat) * min(seconds / HEAT_SECONDS, 1.0)
        pushed = seconds * (abs(force) > self._pushing)
        self._marks = [
            (value, still + pushed)
            if abs(track.value - value) < 1.5 * track.sensor.step
            else (track.value, 0.0)
            for track, (value, still) in zip(self._tracks, self._marks, strict=True)
        ]
        if any(still > STILL_SECONDS for _, still in self._marks):
            return Fault.STALLED
        return Fault.OVERHEATED if self._heat > self._hottest else None
