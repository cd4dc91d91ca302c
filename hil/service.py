"""The control service: receive, estimate, decide, guard, send."""

import struct
import zlib
from math import inf, nan
from time import perf_counter

from ..common import system
from ..common.errors import InputError
from ..common.settings import Positive, Seed, Settings
from ..controllers.controller import Controller
from ..controllers.files import ControllerFile
from ..plants.plant import UNLIMITED, Rate
from . import link, sockets
from .faults import Fault
from .guard import STOP_SECONDS, Guard, State
from .link import Command, Sample, Speed, Start, Stop
from .remote_plant import WAIT_MS, RemotePlant
from .status import RawStatus, Status
from .timing import Stopwatch

LEASE_SECONDS = 1.0  # An armed plant stops when its owner has been silent for this long.
STALE_SECONDS = 0.5  # beyond the period, for a sample in real time
CHORES_SECONDS = 0.01  # between looks at the owner's requests


class Options(Settings, frozen=True, kw_only=True):
    rate: Rate | None = None
    duration: Positive | None = None
    seed: Seed = 0
    lockstep: bool = False
    speed: Speed | None = None
    arm: bool = False
    fall_back: bool = False
    balance_only: bool = False


class Service:
    """Runs one controller on one plant. Its owner sends b"status" as a heartbeat, or b"stop"."""

    def __init__(
        self,
        file: ControllerFile,
        endpoint: str,
        patience: float,
        options: Options,
        requests: sockets.Socket,
    ) -> None:
        Controller(
            file, None, options.balance_only
        )  # Compile while the plant's server is doing the same.
        self._link = RemotePlant(endpoint, patience)
        plant = self._plant = self._link.plant.adjusted(
            {"rate": options.rate} if options.rate else {}
        )
        file.check_runs_on(plant)
        if self._link.physical and options.lockstep:
            raise InputError("a rig keeps its own time, so it cannot run in lockstep")
        if self._link.physical and options.arm:
            file.check_may_drive(plant)
        if not (options.lockstep or options.fall_back):
            self._link.check_reachable(plant.rate)
        self._controller, self._guard = (
            Controller(file, plant.rate, options.balance_only),
            Guard(plant),
        )
        if options.arm or not self._link.physical:
            self._guard.arm()

        unpaced = options.lockstep and not options.speed
        seconds = options.duration or (plant.duration if unpaced else None)
        ticks = plant.ticks(seconds) if seconds else 0
        self._start = Start(
            plant.rate,
            ticks,
            options.seed,
            options.lockstep,
            options.speed,
            options.fall_back,
            options.arm,
        )
        self._names = [signal.name for signal in (plant.command, *plant.inputs)]
        self._watches_estimate = any(s.high < UNLIMITED for s in plant.states[len(plant.inputs) :])
        self._requests, self._inbox = requests, sockets.Inbox(requests)
        self._sample = Sample(-1, (), 0.0)
        self._latency, self._period_error = Stopwatch(), Stopwatch()
        self._checksum, self._notice = 0, ""
        self._stop_by = inf
        self._owner_silent = 0.0

    def run(self) -> RawStatus:
        """Tick until the plant has no more samples, a fault latches, or the owner's stop is over."""
        guard, silent, chores_done = self._guard, 0.0, perf_counter()
        with system.ticking(real_time=not self._start.lockstep):
            self._link.send(self._start)
            while not (self._sample.last or guard.fault or self._stopped()):
                if isinstance(news := self._link.newest_sample(), Sample):
                    self._tick(news)
                    silent = 0.0
                elif news:
                    self._notice, silent = news.text, 0.0
                    self._link.send(Command(-1, self._plant.safe_output))
                elif (silent := silent + WAIT_MS / 1000) > self._sample_patience():
                    guard.trip(Fault.STALE_SAMPLE)
                if (elapsed := perf_counter() - chores_done) > CHORES_SECONDS:
                    chores_done += elapsed
                    self._serve_owner(elapsed)
            self._finish()
        return self._status()

    def _tick(self, sample: Sample) -> None:
        guard, controller = self._guard, self._controller
        unanswered = sample.tick - self._sample.tick - 1
        if sample.fault:
            guard.trip(sample.fault)
        if not sample.last:
            guard.check_sample(sample.values, unanswered)
            wish = (
                nan if guard.fault else controller.step(sample.values, sample.applied, unanswered)
            )
            if self._watches_estimate:
                guard.check_state(controller.estimate.tolist())
            self._link.send(Command(sample.tick, guard.passed(wish)))
            self._checksum = zlib.crc32(struct.pack("<d", guard.output), self._checksum)
        self._sample = sample
        self._latency.add(sample.latency_ns)
        self._period_error.add(sample.period_error_ns)

    def _stopped(self) -> bool:
        """A plant that ticks too slowly to ramp down in time is cut."""
        asked = self._stop_by < inf
        return asked and (self._guard.state is State.DISARMED or perf_counter() > self._stop_by)

    def _sample_patience(self) -> float:
        period = 1 / (self._start.rate * (self._start.speed or 1))
        # A bridge names the cause of a silence itself, once it has made sure of it.
        forgiving = self._start.lockstep or self._start.fall_back or self._link.physical
        return period + (link.PATIENCE_SECONDS if forgiving else STALE_SECONDS)

    def _serve_owner(self, elapsed: float) -> None:
        # If this process was itself held up, the owner may have had no chance to speak.
        self._owner_silent += min(elapsed, 0.1)
        if self._inbox.has_message():
            owner, *request = self._requests.recv_multipart()
            self._owner_silent = 0.0
            if request == [b"stop"]:
                self._stop_by = min(self._stop_by, perf_counter() + 2 * STOP_SECONDS)
                self._guard.stop()
            self._requests.send_multipart([owner, link.encode(self._status())])
        elif self._owner_silent > LEASE_SECONDS and self._guard.state is not State.DISARMED:
            self._guard.trip(Fault.OWNER_LOST)

    def _finish(self) -> None:
        self._guard.stop()
        while self._guard.state is State.STOPPING:
            self._guard.passed(0.0)
        if not self._sample.last:
            self._link.send(Stop())
            # The plant's last sample confirms that the output is cut.
            replies = (self._link.newest_sample() for _ in range(25))
            if not any(isinstance(reply, Sample) and reply.last for reply in replies):
                self._guard.trip(Fault.STALE_SAMPLE)

    def _status(self) -> RawStatus:
        plant, sample, guard = self._plant, self._sample, self._guard
        steps = max(sample.tick, 0)
        ticks = min(steps + sample.skipped, self._start.ticks or steps + sample.skipped)
        status = Status(
            state=guard.state,
            physical=self._link.physical,
            preparing=self._notice if sample.tick < 0 else "",
            success=not guard.fault and plant.held(sample.streak, steps),
            fault=guard.fault,
            ticks=ticks,
            missed_ticks=ticks - steps + sample.late,
            rate_hz=plant.rate,
            lockstep=sample.lockstep,
            seconds=steps / plant.rate,
            seconds_in_goal=sample.streak / plant.rate,
            signals=dict(zip(self._names, (guard.output, *sample.values), strict=False)),
            commands_crc32=self._checksum,
        )
        return RawStatus(status, self._latency.histogram, self._period_error.histogram)
