"""What a rig goes through before a controller gets its motor: rest, a nudge, and homing.

Opening a board's port reboots it, and a drive may have been off, so no zero is ever saved.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator

from ...common.errors import InputError
from ...common.kernels import clip
from ...plants.mechanism import Mechanism
from ..faults import Fault, RigFault
from .hardware import Hardware

PATIENCE_SECONDS = 120.0  # for the rig to come to rest, or to be homed
NUDGE = {"rad": 0.08, "m": 0.01}
FALLEN, RETURNED, MAX_DRIFT = 0.8, 0.05, 0.05  # rad
KICK_SECONDS = 0.02
HOMING_SECONDS = 4.0  # from the middle of the rail to its end
DAMPING, CALM_SPEED, UNWINDING_SPEED = 4.0, 0.3, 9.0  # in the plant's own unit of time


def _unwinding(position: float, speed: float) -> float:
    """The share of the motor's limit: it helps each swing back, up to a speed, and never one onwards."""
    back = -math.copysign(1, position)
    return 0.0 if speed * back > UNWINDING_SPEED else back if speed * back > -0.1 else 0.0


class Preflight:
    def __init__(self, hardware: Hardware, on_step: Callable[[str], None] = lambda _: None) -> None:
        self._hardware, self._on_step, self._plant = hardware, on_step, hardware.rig.plant
        self.doing = ""
        mechanism = self._plant if isinstance(self._plant, Mechanism) else None
        self._hangs, self._unit = bool(mechanism), mechanism.time_unit if mechanism else 1.0
        self._motor = hardware.tracks[self._plant.motor_sensor]
        # A car's lead may move, so only its wheel can be checked.
        self._checked = hardware.tracks if self._hangs else [self._motor]
        self._links = [track for track in hardware.tracks if track.signal.unit == "rad"]
        # A level arm stays wherever it is left, so its zero is where it first stood.
        hanging = mechanism.hanging if mechanism else ()
        self._hanging = list(itertools.compress(hardware.tracks, hanging))

    def _say(self, doing: str) -> None:
        self.doing = doing
        self._on_step(doing)

    def run(self) -> None:
        """Leave the rig zeroed, homed and armed, or raise with the remedy."""
        hardware = self._hardware
        if hardware.zeroed and self._hangs:
            self._calm()
        rests, reversed_ = self._try_signs()
        was_zeroed, hardware.zeroed = hardware.zeroed, False
        if reversed_:
            remedy = f"run `rigloop rig calibrate {hardware.rig.name}`"
            raise InputError(f"{self._named(reversed_)} is reversed; {remedy}")
        for track, rest in zip(self._links, rests, strict=True):
            drift = math.remainder(rest - track.zero, math.tau) * (track in self._hanging)
            if was_zeroed and abs(drift) > MAX_DRIFT:
                raise InputError(
                    f"{track.signal.name} has drifted by {drift:.2f} rad at rest: its encoder slips or loses "
                    "counts; check it, then arm again to take a new zero"
                )
            # Whole turns of a joint with cables still count.
            track.zero = track.zero + drift if was_zeroed and not track.signal.wraps else rest
            if track in self._hanging and abs(rest - track.zero) > math.pi:
                raise InputError(
                    f"{track.signal.name} has wound its cable by {(rest - track.zero) / math.tau:+.0f} "
                    "turns, and the motor cannot undo that; unwind it by hand, then arm again"
                )
        if self._plant.rail is not None:
            self._home(was_zeroed)
        elif self._hangs and not (self._motor in self._hanging or self._motor.signal.wraps):
            self._say("centring the arm")
            self._drive_to(0.0)
        hardware.zeroed = True

    def wrong_signs(self) -> list[str]:
        """The fewest settings to flip, as `motor` or a sensor's name."""
        self._checked = self._hardware.tracks  # A car faces something that stands still for this.
        _, wrong = self._try_signs()
        names = [track.signal.name for track in self._checked]
        # A hanging mechanism is the same in a mirror. A car is not, and its gap says which way it went.
        motor_is_wrong = wrong == names if self._hangs else names[0] in wrong
        return (
            ["motor", *(name for name in names if name not in wrong)] if motor_is_wrong else wrong
        )

    def _try_signs(self) -> tuple[list[float], list[str]]:
        """Where the links rest, and what moves the wrong way. Upright, the signs would mislead."""
        self._hardware.check_armable()
        self._wait_for_rest()
        rests = [track.value for track in self._links]
        self._hardware.arm()
        if not self._hardware.rig.drive:
            self._check_driver()
        wrong = self._nudge()
        self._watch_return(rests)
        return rests, wrong

    def _named(self, wrong: list[str]) -> str:
        if len(wrong) < len(self._checked):
            return f"the sensor of {' and '.join(wrong)}"
        return "the motor" if len(wrong) > 1 else f"the motor or the sensor of {wrong[0]}"

    def _seconds(self, seconds: float) -> Iterator[float]:
        """Sample for `seconds` of the board's time, yielding the share that has passed."""
        ticks, passed = self._plant.ticks(seconds), 0
        while passed < ticks:
            passed += self._hardware.sample()
            yield passed / ticks

    def _calm(self) -> None:
        """After an episode: damp the swing with the motor, and turn its joint back to unwind it.

        The signs were checked when the zero was taken. A cart or an arm is only centred.
        """
        hardware, plant, joint = self._hardware, self._plant, self._motor
        if joint not in self._hanging:
            return
        self._say("bringing it to rest, and unwinding its cable")
        hardware.arm()
        damping = DAMPING / self._unit / plant.response()[plant.motor_sensor]
        limit, calm = plant.command.high, 0
        for _ in self._seconds(PATIENCE_SECONDS / 4):
            wound = not joint.signal.wraps and abs(joint.position) > math.pi - FALLEN / 4
            # Only a run-up gets a weak motor over the top, so a wound joint is swung, not dragged.
            force = (
                _unwinding(joint.position, joint.rate * self._unit) * limit
                if wound
                else -damping * joint.rate
            )
            hardware.push(force)
            still = all(abs(link.rate) * self._unit < CALM_SPEED for link in self._links)
            calm = calm + 1 if still and not wound else 0
            if calm > plant.ticks(self._unit):
                return

    def _wait_for_rest(self) -> None:
        self._say("waiting for the rig to be still")
        recent: deque[list[float]] = deque(maxlen=40)  # over two time units, more than one swing
        for _ in range(round(PATIENCE_SECONDS / (self._unit / 20))):
            for _ in self._seconds(self._unit / 20):
                self._hardware.answer(0)
            recent.append([track.value for track in self._checked])
            spans = [max(values) - min(values) for values in zip(*recent, strict=True)]
            if len(recent) == recent.maxlen and all(
                span <= max(NUDGE[track.signal.unit] / 8, 3.5 * track.step)
                for span, track in zip(spans, self._checked, strict=True)
            ):
                return
        raise InputError("the rig never came to rest, so it cannot be zeroed; steady it by hand")

    def _check_driver(self) -> None:
        """Sent to a driver with two PWM inputs, the least negative duty with a direction is full power."""
        before = self._motor.value
        for duty, seconds in ((-1, KICK_SECONDS), (0, 0.2 * self._unit)):
            for _ in self._seconds(seconds):
                self._hardware.answer(duty)
        if abs(self._motor.value - before) > max(
            NUDGE[self._motor.signal.unit] / 4, 4 * self._motor.step
        ):
            raise InputError(
                'the motor jumped at almost no duty; an L298N or a BTS7960 needs driver = "two-pwm"'
            )

    def _nudge(self) -> list[str]:
        """Push harder and harder until the motor's joint moves. Return what moved the wrong way."""
        self._say("nudging it, to check the signs")
        hardware, plant = self._hardware, self._plant
        # A board's negative duties are those that depend on the driver's wiring.
        direction = -hardware.rig.motor.sign
        before = {track: track.value for track in self._checked}
        for share in self._seconds(0.8 * self._unit):
            moves = {track: abs(track.value - before[track]) for track in self._checked}
            moved = any(move >= NUDGE[track.signal.unit] for track, move in moves.items())
            moved &= self._hangs or all(move > 4 * track.step for track, move in moves.items())
            force = 0.0 if moved else direction * min(1.0, 1.6 * share) * plant.command.high
            hardware.push(force, at_rest=True)
            if moved:
                break
        pushed = [direction * acceleration for acceleration in plant.response()]
        expected = dict(zip(hardware.tracks, pushed, strict=True))
        for track in self._checked:
            if abs(track.value - before[track]) < 2.5 * track.step:
                channel = track.sensor.channel
                parts = (
                    f"motor.driver, and the wiring of {channel}"
                    if channel
                    else "and the drive's code"
                )
                raise InputError(
                    f"{track.signal.name} did not move when the motor pushed; check the motor's "
                    f"power, {parts}"
                )
        return [
            track.signal.name
            for track in self._checked
            if (track.value - before[track]) * expected[track] < 0
        ]

    def _watch_return(self, rests: list[float]) -> None:
        """Friction can hold a link upright. Nudged, a hanging one swings back, and that one falls."""
        self._say("watching it swing back")
        away = []
        for _ in self._seconds(2.5 * self._unit if self._links else 0):
            self._hardware.answer(0)
            away.append(
                [abs(track.value - rest) for track, rest in zip(self._links, rests, strict=True)]
            )
        for track, distances in zip(self._links, zip(*away, strict=True), strict=True):
            stayed = max(distances) > FALLEN or min(distances[len(distances) // 4 :]) > RETURNED
            if stayed and track in self._hanging:
                raise InputError(
                    f"{track.signal.name} did not swing back after a nudge, so it was not "
                    "hanging and its zero would be off by up to π; let it hang freely, and arm again"
                )

    def _home(self, known: bool) -> None:
        hardware, cart, end = self._hardware, self._motor, self._hardware.rig.rail.end or 0
        if not known and hardware.rig.rail.homing == "switches":
            self._say("homing: driving to the limit switch")
            try:
                self._drive_to(cart.position + 2.2 * end)
                raise InputError("the cart met no limit switch; check them, and rail.end")
            except RigFault as stopped:
                if stopped.fault is not Fault.LIMIT_SWITCH:
                    raise
            cart.zero = cart.value - end
            hardware.answer(0)
            hardware.arm(escape=True)
        elif not known:
            self._home_by_hand(end)
            hardware.arm(escape=True)
        self._say("centring the cart")
        self._drive_to(0.0)

    def _home_by_hand(self, end: float) -> None:
        self._say("homing: push the cart to one end of the rail, then to the other, and let go")
        self._hardware.start()  # Disarmed, while a hand is on it.
        cart = self._motor
        low = high = cart.value
        for _ in self._seconds(PATIENCE_SECONDS):
            self._hardware.answer(0)
            low, high = min(low, cart.value), max(high, cart.value)
            if high - low > 1.95 * end:
                cart.zero = (low + high) / 2
                self._wait_for_rest()
                return
        raise InputError(
            f"the cart is not homed: it was moved over {high - low:.2f} m of {2 * end:g} m"
        )

    def _drive_to(self, target: float) -> None:
        hardware, cart = self._hardware, self._motor
        end = hardware.rig.rail.end or math.pi  # an arm's
        top, limit = end / HOMING_SECONDS, self._plant.command.high / 3
        stiffness = 5 / self._unit / self._plant.response()[self._plant.motor_sensor]
        back_emf = hardware.rig.motor.back_emf
        for _ in self._seconds(5 * HOMING_SECONDS):
            speed = clip((target - cart.position) / self._unit, -top, top)
            # Allowing for the measured speed's back-EMF would run away if the file overstated it.
            force = clip(stiffness * (speed - cart.rate), -limit, limit) + back_emf * speed
            hardware.push(force, at_rest=True)
            if abs(target - cart.position) < end / 20:
                return
        raise RigFault(Fault.STALLED)
