"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Argument, Option

from .. import __version__
from ..common.errors import InputError, Interrupted, RigloopError
from ..common.system import STOP_SIGNALS
from . import options, rig, score

INTERRUPTED = 130

T = TypeVar("T")
app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.add_typer(rig.app, name="rig")


@app.callback(invoke_without_command=True)
def _rigloop(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Show the version.")] = False,
) -> None:
    """Train a controller, and run it in real time. Start with `rigloop demo`."""
    if version or not context.invoked_subcommand:
        print(f"rigloop {__version__}" if version else context.get_help())
        raise typer.Exit


def _even_if_interrupted(job: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    try:
        return job(*arguments, **keywords)
    except Interrupted as interruption:
        return interruption.result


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
        status = _even_if_interrupted(running.demo, duration, show)
    raise typer.Exit(live.verdict(status, json))


@app.command("list")
def list_(
    name: Annotated[str | None, Argument(help="Show the settings of this plant or recipe.")] = None,
    json: options.Json = False,
) -> None:
    """List the plants, controllers and recipes, or one's settings."""
    from ..workflows.listing import catalogue, described
    from . import reports

    if name and json:
        reports.as_json(described(name)[0])
    elif name:
        reports.settings(*described(name))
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
        result = _even_if_interrupted(
            training.train,
            recipe,
            output or f"{Path(recipe).stem}.npz",
            plant=plant,
            seed=seed,
            settings=options.settings_from(assignments),
            threads=threads,
            force=force,
            on_progress=lambda checkpoint: show(checkpoint.stage, checkpoint.done),
        )
    reports.training(result, plant, json)
    raise typer.Exit(INTERRUPTED if result.success_rate is None else 0)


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

    files, settings = (
        [read_controller(name) for name in controllers],
        options.settings_from(assignments),
    )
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
        str | None,
        Option(metavar="P", help="A preset, a plant or rig file, or a served plant's endpoint."),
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
    balance_only: Annotated[
        bool, Option("--balance-only", help="Drive only near upright, where you lift it by hand.")
    ] = False,
    assignments: options.Assignments = None,
    json: options.Json = False,
) -> None:
    """Run a controller on a plant, over ZeroMQ."""
    from ..workflows import running
    from . import live

    with live.status_line(real_time=False) as show:
        status = _even_if_interrupted(
            running.run,
            controller,
            plant,
            rate=rate,
            duration=duration,
            lockstep=lockstep,
            speed=speed,
            seed=seed,
            arm=arm,
            balance_only=balance_only,
            settings=options.settings_from(assignments),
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
        settings=options.settings_from(assignments),
        on_ready=lambda endpoint: reports.serving(endpoint, json),
        on_event=lambda event: print(event, file=sys.stderr),
    )


@app.command()
def show(
    controller: Annotated[str, Argument(help="A shipped controller's name, or a file.")],
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw it, as PNG, SVG or PDF.")
    ] = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Say what a controller has learned, such as its fuzzy rules."""
    from ..workflows import showing
    from . import reports

    lines = showing.show(controller, plot, force=force)
    reports.as_json({"lines": lines}) if json else print(*lines, sep="\n")


@app.command()
def reproduce(
    paper: Annotated[str, Argument(help="swarm, fuzzy or cacrl.")],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FOLDER", help="Where to write, instead of reproduce-PAPER."
        ),
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Use the paper's own counts, however long they take.")
    ] = False,
    runs: Annotated[
        int | None, Option(metavar="N", help="Repeat each experiment this many times.")
    ] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Rerun a paper's experiments, and compare."""
    from ..workflows.reproduce import papers
    from . import live, reports

    with live.progress_bar() as show:
        result = papers.reproduce(
            paper,
            output,
            full=full,
            runs=runs,
            seed=seed,
            threads=threads,
            force=force,
            on_progress=show,
        )
    reports.reproduction(result, json)


app.command()(score.score)


def main() -> None:
    # rigloop's matrices are tiny, so BLAS threads would only spin on the cores that it needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stop in STOP_SIGNALS:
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
