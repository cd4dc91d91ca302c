"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .. import __version__
from ..common.errors import InputError, RigloopError
from . import options

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def _rigloop(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    """Train a controller, and run it in real time. Start with `rigloop demo`."""
    if version or not context.invoked_subcommand:
        print(f"rigloop {__version__}" if version else context.get_help())
        raise typer.Exit


def _settings(assignments: list[str] | None) -> dict[str, Any]:
    from ..common.settings import parse_assignments

    return parse_assignments(assignments or ())


@app.command()
def demo(
    headless: Annotated[bool, Option("--headless", help="Show it in the terminal.")] = False,
    duration: Annotated[
        float | None, Option(metavar="S", help="Seconds to run, instead of 20.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Swing up and balance a simulated acrobot in real time."""
    from ..workflows import running
    from . import live

    with live.status_line(real_time=True) as show:
        status = running.demo(duration, show)
    raise typer.Exit(live.verdict(status, json))


@app.command("list")
def list_(
    name: Annotated[str | None, Argument(help="Show the settings of this plant or recipe.")] = None,
    json: options.Json = False,
) -> None:
    """List the plants, controllers and recipes, or one's settings."""
    from ..workflows.listing import catalogue, settings_of
    from . import reports

    if name:
        reports.settings(settings_of(name), json)
    else:
        reports.catalogue(catalogue(), json)


@app.command()
def train(
    recipe: Annotated[str, Argument(help="A recipe's name, or a TOML file.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Where to save, instead of RECIPE.npz."),
    ] = None,
    plant: options.Plant = None,
    seed: options.Seed = 0,
    assignments: options.Assignments = None,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Train a controller. Ctrl-C keeps the best so far."""
    from ..workflows import training
    from . import live, reports

    with live.progress_bar() as show:
        result = training.train(
            recipe,
            output or f"{Path(recipe).stem}.npz",
            plant=plant,
            seed=seed,
            settings=_settings(assignments),
            threads=threads,
            force=force,
            on_progress=lambda checkpoint: show(checkpoint.stage, checkpoint.done),
        )
    reports.training(result, json)
    raise typer.Exit(INTERRUPTED if result.interrupted else 0)


@app.command()
def evaluate(
    controllers: Annotated[list[str], Argument(help="Shipped controllers' names, or files.")],
    plant: options.Plant = None,
    episodes: Annotated[int, Option(metavar="N", help="How many plants to try.")] = 1000,
    seed: options.Seed = 0,
    assignments: options.Assignments = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Measure controllers on randomised plants."""
    from ..controllers.files import read_controller
    from ..workflows import evaluation
    from . import reports

    files, settings = [read_controller(name) for name in controllers], _settings(assignments)
    results = [
        evaluation.evaluate(
            file, plant, episodes=episodes, seed=seed, settings=settings, threads=threads
        )
        for file in files
    ]
    reports.evaluations(results, json)


@app.command()
def run(
    controller: Annotated[str, Argument(help="A shipped controller's name, or a file.")],
    plant: Annotated[
        str | None, Option(metavar="P", help="A preset, a TOML file, or a served plant's endpoint.")
    ] = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="Ticks a second, instead of the plant's.")
    ] = None,
    duration: Annotated[
        float | None, Option(metavar="S", help="Seconds to run, instead of until Ctrl-C.")
    ] = None,
    lockstep: Annotated[
        bool,
        Option("--lockstep", help="Make the simulator wait for each command. Lasts one episode."),
    ] = False,
    speed: Annotated[
        float | None, Option(metavar="X", help="Run in lockstep at X times real time.")
    ] = None,
    seed: options.Seed = 0,
    arm: Annotated[bool, Option("--arm", help="Drive a plant that is not a simulation.")] = False,
    assignments: options.Assignments = None,
    json: options.Json = False,
) -> None:
    """Run a controller on a plant, over ZeroMQ."""
    from ..workflows import running
    from . import live

    with live.status_line(real_time=False) as show:
        status = running.run(
            controller,
            plant,
            rate=rate,
            duration=duration,
            lockstep=lockstep,
            speed=speed,
            seed=seed,
            arm=arm,
            settings=_settings(assignments),
            on_status=show,
        )
    raise typer.Exit(live.verdict(status, json))


@app.command("plant")
def plant_(
    plant: Annotated[str, Argument(help="A preset or a TOML file.")],
    assignments: options.Assignments = None,
    json: options.Json = False,
) -> None:
    """Serve a simulated plant on its own, until Ctrl-C."""
    from ..workflows import running
    from . import reports

    running.serve_plant(
        plant,
        settings=_settings(assignments),
        on_ready=lambda endpoint: reports.serving(endpoint, json),
        on_event=lambda event: print(event, file=sys.stderr),
    )


INTERRUPTED = 130


def main() -> None:
    # rigloop's matrices are tiny, so BLAS threads would only spin on the cores that it needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(app(prog_name="rigloop", standalone_mode=False))
    except RigloopError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)


def _fail(message: str, status: int) -> None:
    print("rigloop:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
