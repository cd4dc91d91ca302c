"""The simulated plant's server."""

from collections.abc import Callable
from typing import Any

from ..common import system
from ..plants.plant import Plant
from ..plants.simulation import Simulation
from .link import Start, Welcome
from .server import PlantServer
from .session import Session


class Simulator(PlantServer):
    def __init__(self, plant: Plant, on_event: Callable[[str], None] = lambda _: None) -> None:
        super().__init__(on_event)
        self._plant: Any = plant

    def prepare(self) -> None:
        """Compile, so that no tick waits for it."""
        self._simulation = Simulation(self._plant)
        super().prepare()

    def _welcome(self, sender: bytes) -> Welcome:
        return Welcome(self._plant, False, self._core, self._simulation.applied)

    def _session(self, start: Start) -> str | None:
        self._simulation = Simulation(self._plant.adjusted({"rate": start.rate}), start.seed)
        session = Session(self, self._simulation, start)
        try:
            with system.ticking(real_time=not start.lockstep):
                session.run()
        finally:
            fault = session.end()
        return fault
