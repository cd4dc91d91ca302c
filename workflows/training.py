"""Trains a controller from a recipe, saves it, and checks it on plants that it has not seen."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from ..common.errors import Interrupted
from ..common.files import PathLike, check_writable, unused
from ..common.settings import Changes, Seed, checked
from ..controllers.files import ControllerFile, Origin
from ..controllers.learner import Checkpoint
from ..controllers.recipes import load_recipe
from ..plants.plant import Plant
from .evaluation import TRAINING, evaluate, thread_count


@dataclass(frozen=True)
class Training:
    controller: ControllerFile
    path: Path | None  # where it was saved
    interrupted: bool  # before the search was over
    steps: int  # closed-loop steps simulated
    search_cpu_s: float  # over all threads, without compiling and the final check
    success_rate: (
        float | None
    )  # on plants that it was not trained on; None if that check was interrupted


def train(
    recipe: PathLike,
    output: PathLike | None = None,
    *,
    plant: PathLike | Plant | None = None,
    seed: int = 0,
    settings: Changes | None = None,
    threads: int | None = None,
    force: bool = False,
    on_progress: Callable[[Checkpoint], None] | None = None,
) -> Training:
    """Train `recipe`, on `plant` if one is given, and save the controller to `output` if given.

    `settings` change the recipe or its plant. The result follows from `seed`, and never from
    `threads`. An existing `output` is replaced only with `force`. Ctrl-C ends the search, and the
    best so far goes to `output` with ".partial" added. It then raises `Interrupted` with the result.
    """
    seed, threads = checked("seed", seed, Seed), thread_count(threads)
    _, plant, method, learner = load_recipe(recipe, plant, settings or {})
    path = None if output is None else Path(output)
    if path:
        check_writable(path, force)

    search = learner.learn(plant, method, np.random.default_rng([TRAINING, seed]), threads)
    last, began, interrupted = next(search), time.process_time(), False
    try:
        for last in search:
            if on_progress:
                on_progress(last)
    except KeyboardInterrupt:
        interrupted = True
    cpu_seconds = time.process_time() - began

    origin = Origin(
        Path(recipe).name, seed, msgspec.structs.asdict(learner), complete=not interrupted
    )
    file = ControllerFile(
        str(path or recipe), plant, method, method.rate(plant), last.weights, origin, last.tables
    )
    if path:
        path = unused(path, ".partial") if interrupted else path if force else unused(path)
        file.save(path)
    result = Training(file, path, interrupted, last.steps, cpu_seconds, success_rate=None)
    with contextlib.suppress(KeyboardInterrupt):
        if not interrupted:
            if on_progress:
                on_progress(last._replace(stage="checking"))
            return replace(
                result, success_rate=evaluate(file, seed=seed, threads=threads).success_rate
            )
    raise Interrupted(result)
