"""Runs a controller on a plant, each in its own process, and owns the arming while it lasts."""

import contextlib
from collections.abc import Callable
from typing import Any

import msgspec
import zmq

from ..common.errors import InputError, Interrupted
from ..common.files import PathLike
from ..common.settings import Changes, changed
from ..controllers.files import ControllerFile, read_controller
from ..hil import link, sockets
from ..hil.faults import Fault
from ..hil.guard import State
from ..hil.processes import START_SECONDS, BridgeOrder, Child, ServiceOrder, SimulatorOrder
from ..hil.service import Options
from ..hil.simulator import Simulator
from ..hil.status import RawStatus, Status
from ..plants.catalogue import is_rig_file, load_plant
from ..plants.plant import Plant

HEARTBEAT_SECONDS = 0.1
STOP_BEATS = 9  # that Ctrl-C allows for a gentle stop
FROZEN_BEATS = 40  # without an answer, after which the service counts as lost


def run(
    controller: PathLike | ControllerFile,
    plant: PathLike | Plant | None = None,
    *,
    rate: float | None = None,
    duration: float | None = None,
    lockstep: bool = False,
    speed: float | None = None,
    seed: int = 0,
    arm: bool = False,
    fall_back: bool = False,
    balance_only: bool = False,
    settings: Changes | None = None,
    on_status: Callable[[Status], None] | None = None,
) -> Status:
    """Run `controller` on `plant`, or on the plant that it was trained for, and report the end.

    `plant` may be a rig file, or a served plant's endpoint. The run lasts for `duration` seconds, or else
    until Ctrl-C; unpaced `lockstep` lasts one episode. `speed` paces lockstep, and implies it.
    `rate` in Hz and `settings` change the plant, and `seed` picks its start and noise. A simulation
    is armed at tick 0, and anything else only with `arm`. With `fall_back`, a machine that cannot
    keep real time carries on in paced lockstep. `on_status` is called ten times a second, and must
    return within a second, or the plant stops. A fault is reported in the result, and not raised.
    With `balance_only`, the motor drives only while the plant is near upright.
    Ctrl-C stops the plant gently, then raises `Interrupted` with the result.
    """
    given = {"rate": rate, "duration": duration, "seed": seed, "speed": speed, "arm": arm}
    given["balance_only"] = balance_only
    options = changed(Options(lockstep=lockstep or speed is not None, fall_back=fall_back), given)
    file = read_controller(controller)
    local: BridgeOrder | SimulatorOrder | None = None
    if not sockets.is_endpoint(plant):
        changes = dict(settings or {}) | ({"rate": rate} if rate else {})
        model: Any = load_plant(file.plant if plant is None else plant, changes)
        file.check_runs_on(model)
        local = BridgeOrder(str(plant), changes) if is_rig_file(plant) else SimulatorOrder(model)
    elif settings:
        raise InputError("a served plant takes its settings from `rigloop plant --set`")

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Child()) if local else None
        service = stack.enter_context(Child())
        endpoint = server.order(local) if server and local else str(plant)
        patience = START_SECONDS if server else link.PATIENCE_SECONDS
        order = ServiceOrder(file.name, file.to_bytes(), endpoint, patience, options)
        requests = stack.enter_context(sockets.connect(service.order(order)))
        return _Owner(service, server, requests, on_status).watch()


class _Owner:
    def __init__(
        self,
        service: Child,
        server: Child | None,
        requests: sockets.Socket,
        on_status: Callable[[Status], None] | None,
    ) -> None:
        self._service, self._server, self._requests = service, server, requests
        self._on_status = on_status
        self._status: Status | None = None
        self._unanswered = 0

    def watch(self) -> Status:
        try:
            while not (final := self._beat(b"status")):
                pass
        except KeyboardInterrupt:
            if not self._status:
                raise
            beats = (self._beat(b"stop") for _ in range(STOP_BEATS))
            raise Interrupted(
                next(filter(None, beats), None) or self._lost(Fault.SERVICE_LOST)
            ) from None
        return final

    def _beat(self, request: bytes) -> Status | None:
        """Keep the lease for one more heartbeat. Return the final status if the run is over."""
        if not self._unanswered or request == b"stop":
            self._requests.send(request, zmq.NOBLOCK)
        self._unanswered += 1
        try:
            if isinstance(final := self._service.reply(HEARTBEAT_SECONDS), RawStatus):
                return final.finished()
        except EOFError:
            return self._lost(Fault.SERVICE_LOST)
        if self._server and not self._server.alive:
            return self._lost(Fault.PLANT_LOST)
        if self._requests.poll(0):
            self._unanswered = 0
            self._status = msgspec.msgpack.decode(self._requests.recv(), type=RawStatus).finished()
            if self._on_status:
                self._on_status(self._status)
        elif self._unanswered > (
            FROZEN_BEATS if self._status else START_SECONDS / HEARTBEAT_SECONDS
        ):
            return self._lost(Fault.SERVICE_LOST)
        return None

    def _lost(self, fault: Fault) -> Status:
        return msgspec.structs.replace(
            self._status or Status(), state=State.FAULTED, fault=fault, success=False
        )


def demo(
    duration: float | None = None, on_status: Callable[[Status], None] | None = None
) -> Status:
    """Swing up and balance the simulated acrobot for one episode, in real time if possible."""
    file = read_controller("acrobot-swarm")
    seconds = file.plant.duration if duration is None else duration
    return run(file, duration=seconds, fall_back=True, on_status=on_status)


def serve_plant(
    plant: PathLike | Plant,
    *,
    settings: Changes | None = None,
    on_ready: Callable[[str], None] = print,
    on_event: Callable[[str], None] = print,
) -> None:
    """Serve a simulated plant from this process until Ctrl-C. `on_ready` is given its endpoint."""
    Simulator(load_plant(plant, settings), on_event).serve_until_interrupted(on_ready)
