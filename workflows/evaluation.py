"""Measures a controller on randomised plants."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from ..common import system
from ..common.errors import InputError
from ..common.files import PathLike
from ..common.settings import Changes, Seed, checked
from ..controllers.files import ControllerFile, read_controller
from ..controllers.trials import Outcomes, try_out
from ..hil.sockets import is_endpoint
from ..plants.catalogue import load_plant
from ..plants.plant import Plant

Episodes = Annotated[int, Meta(ge=1, le=1_000_000)]
Threads = Annotated[int, Meta(ge=1, le=1024)]

BATCH_NUMBERS = 4_000_000  # bounds the memory of the episodes that are drawn at a time
TRAINING, EVALUATION = 1, 2  # Separate streams, so that no seed evaluates on training's plants.


class Evaluation(msgspec.Struct, frozen=True):
    controller: str
    episodes: int
    success_rate: float
    fault_rate: float  # the share of episodes that broke a limit or diverged
    time_to_goal_s: float | None  # the median over successes, of when the goal was reached for good
    mean_steps: float
    effort: float  # the mean over episodes of the command's root mean square


def thread_count(threads: int | None) -> int:
    return system.core_count() if threads is None else int(checked("threads", threads, Threads))


def evaluate(
    controller: PathLike | ControllerFile,
    plant: PathLike | Plant | None = None,
    *,
    episodes: int = 1000,
    seed: int = 0,
    settings: Changes | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Try `controller` on `episodes` plants drawn around `plant`, or around its own.

    `settings` change the plant first. The draw follows from `seed`, and never from `threads`.
    """
    episodes = checked("episodes", episodes, Episodes)
    random = np.random.default_rng([EVALUATION, checked("seed", seed, Seed)])
    if is_endpoint(plant):
        raise InputError(
            "evaluate simulates its own plants: name a preset or a file, not an endpoint"
        )
    file = read_controller(controller)
    tested = load_plant(file.plant if plant is None else plant, settings)
    file.check_runs_on(tested)
    pilot = file.method.pilot(file.plant, tested.rate)
    one = tested.draw(random, 1)
    batch = max(1, BATCH_NUMBERS // (one.table.size + one.outside.size))
    draws = (tested.draw(random, min(batch, episodes - done)) for done in range(0, episodes, batch))
    batches = [try_out(tested, pilot, file.weights, draw, thread_count(threads)) for draw in draws]
    outcomes = Outcomes(*map(np.concatenate, zip(*batches, strict=True)))
    times = outcomes.settled_at[outcomes.success]
    return Evaluation(
        controller=file.name,
        episodes=episodes,
        success_rate=float(outcomes.success.mean()),
        fault_rate=float(outcomes.broke_limit.mean()),
        time_to_goal_s=float(np.median(times)) if len(times) else None,
        mean_steps=float(outcomes.seconds.mean() * tested.rate),
        effort=float(outcomes.effort.mean()),
    )
