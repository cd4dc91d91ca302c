"""Evaluation's episodes: float64, the plant's own integrator and rate, and whole ticks of delay.

This is the loop that a lockstep run makes across two processes, in one kernel.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ..common.kernels import Array, cells, compiled, unpack
from ..plants.plant import Draw, Plant
from ..plants.stages import Episode, Stages
from .method import Pilot, memory_size

BATCH_TICKS = 200_000  # Ctrl-C is heard between batches.


class Outcomes(NamedTuple):
    """One value for each episode."""

    success: Array
    broke_limit: Array
    seconds: Array  # that it lasted
    settled_at: Array  # s; from then on it stayed in the goal
    goal_ticks: Array
    effort: Array  # the command's root mean square


def _try_out(
    stages: Stages,
    pilot: Pilot,
    like: Episode,
    weights: Array,
    rows: Array,
    outside_from: int,
    scratch: Array,
    queue_length: int,
    ticks: int,
    reported: bool,
    results: Array,
) -> None:
    queue, memory = cells(scratch)[:queue_length], cells(scratch)[queue_length:]
    for index in range(len(rows)):
        row = cells(rows[index])
        episode, outside = unpack(like, row, 0), row[outside_from:]
        for age in range(queue_length):
            queue[age] = 0.0
        x, applied, squares = episode.start, 0.0, 0.0
        tick = streak = goal_ticks = 0
        while tick < ticks and stages.allows(x) and not (streak and stages.ends_at_goal):
            known = applied if reported else pilot.expected(memory)
            measured = stages.measure(episode, x, tick)
            command = pilot.act(cells(weights), memory, measured, known, tick, episode.seed)
            x, applied = stages.advance(episode, outside, queue, x, command, tick)
            streak = streak + 1 if stages.goal.met(episode.body, x) else 0
            goal_ticks += streak > 0
            squares += applied * applied
            tick += 1
        for column, value in enumerate(
            (1.0 * stages.allows(x), 1.0 * tick, 1.0 * streak, 1.0 * goal_ticks, squares)
        ):
            results[index, column] = value


def try_out(
    plant: Plant, pilot: Pilot, weights: Array, draw: Draw, threads: int, reported: bool = True
) -> Outcomes:
    """Run every episode of `draw`. `reported`: the controller learns which command really acted."""
    rows, queue_length = draw.rows(plant.rate, whole_ticks=True)
    ticks, stages = plant.ticks(plant.duration), plant.stages()
    results = np.zeros((len(rows), 5))

    def work(part: slice) -> None:
        scratch = np.zeros(queue_length + memory_size(pilot))
        arguments: tuple[Any, ...] = (
            stages,
            pilot,
            draw.like,
            weights,
            rows[part],
            draw.table.shape[1],
            scratch,
        )
        arguments += (queue_length, ticks, reported, results[part])
        compiled(_try_out, *arguments)(*arguments)

    batch = max(1, BATCH_TICKS // ticks)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, [slice(start, start + batch) for start in range(0, len(rows), batch)]))
    allowed, lasted, streak, goal_ticks, squares = results.T
    return Outcomes(
        success=(allowed > 0) & plant.held(streak, ticks),
        broke_limit=allowed == 0,
        seconds=lasted / plant.rate,
        settled_at=(lasted - streak + 1) / plant.rate,
        goal_ticks=goal_ticks,
        effort=np.sqrt(squares / np.maximum(lasted, 1)),
    )
