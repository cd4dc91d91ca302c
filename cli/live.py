"""What the terminal shows while work goes on. It all goes to standard error."""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from ..hil.faults import ADVICE
from ..hil.status import Status
from .reports import as_json


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Nobody reads the progress any more, which is no reason to stop the work."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


console = _Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and a line for every quarter of a stage in a log."""
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, logged = bar.add_task("compiling", total=1), set()

    def show(stage: str, done: float) -> None:
        bar.update(task, description=stage, completed=done)
        if not console.is_terminal and (stage, int(4 * done)) not in logged:
            logged.add((stage, int(4 * done)))
            console.print(f"{stage}: {done:.0%}")

    with bar if console.is_terminal else contextlib.nullcontext():
        yield show


@contextlib.contextmanager
def status_line(real_time: bool) -> Iterator[Callable[[Status], None]]:
    """One line that is redrawn on a terminal, and written once a second to a log."""
    live = Live(
        "starting (the first run compiles)", console=console, auto_refresh=False, transient=True
    )
    newest: list[Status] = []
    over = threading.Event()

    def draw() -> None:
        warn, hint, logged = real_time, True, -math.inf
        while not over.wait(0.1):
            if not newest:
                continue
            status = newest[0]
            if warn and status.lockstep:
                warn = False
                console.print(
                    "This machine is too busy to keep real time: carrying on in paced lockstep."
                )
            if hint and status.physical and status.state == "disarmed":
                console.print("Only watching: add --arm to drive this rig.")
            hint = False
            if console.is_terminal:
                live.update(Text(_line(status), no_wrap=True, overflow="ellipsis"), refresh=True)
            elif time.monotonic() > logged + 1:
                logged = time.monotonic()
                console.print(_line(status))

    def show(status: Status) -> None:
        newest[:] = [status]

    # Drawing has its own thread, so that a paused terminal does not hold up the arming lease.
    drawer = threading.Thread(target=draw, daemon=True)
    with live if console.is_terminal else contextlib.nullcontext():
        drawer.start()
        try:
            yield show
        finally:
            over.set()
            drawer.join()


@contextlib.contextmanager
def signals_line() -> Iterator[Callable[[dict[str, float]], None]]:
    """Sensor values, redrawn on a terminal."""
    live = Live("opening the port", console=console, transient=True, refresh_per_second=10)
    with live if console.is_terminal else contextlib.nullcontext():
        yield lambda signals: live.update(Text(_signals(signals)))


def _signals(signals: Mapping[str, float | None]) -> str:
    return "  ".join(
        f"{name} {value:+6.2f}" for name, value in signals.items() if value is not None
    )


def _line(status: Status) -> str:
    if status.preparing:
        return status.preparing
    where = "in goal" if status.seconds_in_goal else "       "
    head = f"{status.seconds:6.1f} s  {status.state}  {_signals(status.signals)}"
    return f"{head}  {where}  missed {status.missed_ticks}"


def verdict(status: Status, json: bool) -> int:
    """Say how the run ended, and return the exit status."""
    if status.fault:
        console.print(
            f"rigloop: fault {status.fault}: {ADVICE.get(status.fault, 'reported by the plant')}"
        )
    if json:
        as_json(status)
        return 1 if status.fault else 0
    if status.fault:
        print(f"Stopped by a fault after {status.seconds:.1f} s. The output is cut.")
        print(f"Last seen: {_signals(status.signals)}")
    elif not status.ticks:
        print("Stopped before the first tick.")
    elif status.success:
        held = status.seconds_in_goal
        staying = f", and held it for {held:.1f} s" if held >= 0.1 else ""
        print(f"Success: reached the goal after {status.seconds - held:.1f} s{staying}.")
    else:
        print(f"No success: the goal was not reached and held within {status.seconds:.1f} s.")
    mode = "in lockstep" if status.lockstep else "in real time"
    share = status.missed_ticks / max(status.ticks, 1)
    missed = f"{status.missed_ticks:,} missed ({share:.2%})"
    print(f"{status.ticks:,} ticks at {status.rate_hz:g} Hz {mode}, {missed}")
    for label, spread in (("latency", status.latency_us), ("period error", status.period_error_us)):
        if spread.max:
            print(
                f"{label:<13} p50 {spread.p50:.1f} µs, p99 {spread.p99:.1f} µs, max {spread.max:.1f} µs"
            )
    return 1 if status.fault else 0
