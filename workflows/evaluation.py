"""Measures a controller on randomised plants."""

import copy
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from ..common import system
from ..common.errors import InputError
from ..common.files import PathLike
from ..common.settings import Changes, Seed, checked
from ..controllers.files import ControllerFile, read_controller
from ..controllers.own import AnyController, is_own
from ..controllers.runner import hand_over
from ..controllers.trials import Outcomes, Trials
from ..hil.setups import Setup, split_settings
from ..hil.sockets import is_endpoint
from ..plants.catalogue import load_plant
from ..plants.plant import Plant
from ..plants.simulation import pushed
from . import own_trials
from .scenarios import Step, read_scenario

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


def _played(steps: list[Step], random: np.random.Generator, count: int, threads: int) -> Outcomes:
    """`count` episodes through a scenario. Each keeps its own deviations from the plant throughout."""
    plant, unspent = steps[0].setup.plant, copy.deepcopy(random)
    first = plant.draw(random, count)
    trials, program = Trials(plant, first, threads), None
    forces, push_ends = first.outside, 0
    ends = [*(step.tick for step in steps[1:]), plant.ticks(plant.duration)]
    for (tick, setup, push), end in zip(steps, ends, strict=True):
        earlier, program = program, setup.program()
        if earlier and tick:
            memories, trials.memories = trials.memories, np.zeros((count, program.memory))
            hand_over(earlier, memories, program, trials.memories)
        if push:
            forces, push_ends = pushed(first.outside, push[0], plant), tick + plant.ticks(push[1])
        draw = first if setup.plant is plant else setup.plant.draw(copy.deepcopy(unspent), count)
        running = setup.plant, program.design.pilot(), setup.file.weights
        if tick < min(push_ends, end):
            trials.run(*running, draw._replace(outside=forces), min(push_ends, end))
        if max(tick, push_ends) < end:
            trials.run(*running, draw._replace(outside=first.outside), end)
    return trials.outcomes()


def evaluate(
    controller: PathLike | ControllerFile | AnyController,
    plant: PathLike | Plant | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    settings: Changes | None = None,
    scenario: PathLike | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Try `controller` on `episodes` plants (1000, or 20 for your own code) drawn around `plant`.

    `settings` change the plant or the gains first, and a `scenario` file changes them in each
    episode. The draw follows from `seed`, and never from `threads`.
    """
    usual = own_trials.EPISODES if is_own(controller) else 1000
    episodes = checked("episodes", usual if episodes is None else episodes, Episodes)
    random = np.random.default_rng([EVALUATION, checked("seed", seed, Seed)])
    if is_endpoint(plant):
        raise InputError(
            "evaluate simulates its own plants: name a preset or a file, not an endpoint"
        )
    if is_own(controller):
        if scenario:
            raise InputError("evaluate takes no scenario for your own controller; use `run`")
        return _summed_up(*own_trials.try_own(controller, plant, settings or {}, random, episodes))
    file = read_controller(controller)
    own, others = split_settings(settings or {})
    tested = load_plant(file.plant if plant is None else plant, others)
    file.check_runs_on(tested)
    steps = [Step(0, Setup(file, tested).changed(own), None)]
    steps += read_scenario(scenario, steps[0].setup) if scenario else []
    if steps[-1].tick >= tested.ticks(tested.duration):
        raise InputError(
            f"{scenario}: its last event comes after the episode's {tested.duration:g} s; "
            "add --set duration=S"
        )
    one = tested.draw(random, 1)
    batch = max(1, BATCH_NUMBERS // (one.table.size + one.outside.size))
    counts = [min(batch, episodes - done) for done in range(0, episodes, batch)]
    batches = [_played(steps, random, count, thread_count(threads)) for count in counts]
    outcomes = Outcomes(*map(np.concatenate, zip(*batches, strict=True)))
    return _summed_up(file.name, tested.rate, outcomes)


def _summed_up(name: str, rate: float, outcomes: Outcomes) -> Evaluation:
    times = outcomes.settled_at[outcomes.success]
    return Evaluation(
        controller=name,
        episodes=len(outcomes.success),
        success_rate=float(outcomes.success.mean()),
        fault_rate=float(outcomes.broke_limit.mean()),
        time_to_goal_s=float(np.median(times)) if len(times) else None,
        mean_steps=float(outcomes.seconds.mean() * rate),
        effort=float(outcomes.effort.mean()),
    )
