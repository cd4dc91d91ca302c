"""Training's rollouts: LANES float32 episodes at once, on every core.

The controller is not told which command really acted, as in a user's own loop. That is the harder
case, so what is learned here also works where the plant does report it.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..common.kernels import (
    LANES,
    Array,
    Pruned,
    anywhere,
    cells,
    compiled,
    lane_cells,
    lane_zeros,
    opened,
    unpack,
    where,
)
from ..plants.plant import Draw, Plant
from ..plants.stages import Episode
from .method import Pilot, memory_size


def _roll_out(
    setup: Pruned,
    like: Episode,
    episodes: Array,
    weights: Array,
    ticks: int,
    scores: Array,
    lengths: Array,
) -> None:
    """For each block of lanes, fill in its summed rewards and how many ticks each lasted."""
    stages, pilot, objective, outside_from, queue_length, size = opened(setup)
    queue, memory = lane_cells(queue_length), lane_cells(size)
    for block in range(len(episodes)):
        row, policy = cells(episodes[block]), cells(weights[block])
        episode, outside = unpack(like, row, 0), row[outside_from:]
        for age in range(queue_length):
            queue[age] = 0.0
        for place in range(size):
            memory[place] = 0.0
        x, score, length, running = episode.start, 0.0, 0.0, episode.seed >= 0.0
        for tick in range(ticks):
            measured, applied = stages.measure(episode, x, tick), pilot.expected(memory)
            command = pilot.act(policy, memory, measured, applied, tick, episode.seed)
            x, _ = stages.advance(episode, outside, queue, x, command, tick)
            in_goal, allowed = stages.goal.met(episode.body, x), stages.allows(x)
            reward = objective.reward(episode.body, x, command, in_goal, tick / ticks)
            length += where(running, 1.0, 0.0)
            running = running & allowed
            score += where(running, reward, 0.0)
            if stages.ends_at_goal:
                running = running & (where(in_goal, 1.0, 0.0) == 0.0)
            if not anywhere(running):
                break
        cells(scores)[block], cells(lengths)[block] = score, length


class Rollouts:
    """Scores weights on episodes. The result does not depend on the number of threads."""

    def __init__(
        self,
        plant: Plant,
        pilot: Pilot,
        objective: Any,
        seconds: float,
        threads: int,
        quick: bool = True,
    ) -> None:
        self.steps = 0  # closed-loop steps simulated so far
        self._rate = 1 / pilot.period
        self._parts = plant.stages(self._rate, quick), pilot, objective
        self._ticks = max(1, round(seconds * self._rate))
        self._threads = threads
        self._pool = ThreadPoolExecutor(max(1, threads - 1))
        self._queue_length = math.ceil(plant.longest_delay * self._rate) + 1  # enough for any draw
        self._setup: Pruned | None = None

    def __call__(self, weights: Array, draw: Draw, shared: bool = True) -> Array:
        """The summed reward of each row of `weights` (first index) in each episode (second).

        Every row meets every episode if they are `shared`. Otherwise they are dealt out in order.
        """
        rows, queue_length = draw.rows(self._rate, whole_ticks=False)
        each = len(rows) if shared else len(rows) // len(weights)
        pairs = len(weights) * each
        lane = np.arange(-(-pairs // LANES) * LANES) % pairs  # Spare lanes repeat the first pairs.
        episodes, policies = _blocks(rows, lane % len(rows)), _blocks(weights, lane // each)
        scores, lengths = lane_zeros(2, len(episodes))

        def arguments(part: slice) -> tuple[Any, ...]:
            tables = episodes[part], policies[part], self._ticks, scores[part], lengths[part]
            return self._setup, draw.like, *tables

        if not self._setup or queue_length > self._queue_length:
            self._queue_length = max(queue_length, self._queue_length)
            sizes = draw.table.shape[1], self._queue_length, memory_size(self._parts[1])
            self._setup = Pruned((*self._parts, *sizes))
            self._kernel = compiled(_roll_out, *arguments(slice(None)))

        share = -(-len(scores) // self._threads)
        first, *others = (slice(start, start + share) for start in range(0, len(scores), share))
        elsewhere = [self._pool.submit(self._kernel, *arguments(part)) for part in others]
        self._kernel(*arguments(first))
        for future in elsewhere:
            future.result()
        self.steps += int(lengths.ravel()[:pairs].sum(dtype=float))
        return scores.ravel()[:pairs].reshape(len(weights), each).astype(float)


def _blocks(table: Array, chosen: Array) -> Array:
    """The chosen rows, LANES at a time, with each column's values side by side."""
    blocks = lane_zeros(len(chosen) // LANES, table.shape[1])
    blocks[:] = table.astype(np.float32)[chosen].reshape(len(blocks), LANES, -1).transpose(0, 2, 1)
    return blocks
