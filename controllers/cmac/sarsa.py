"""Sarsa(λ) with replacing traces. Each decision costs 1, with no discount and no random actions.

Values start at zero, above every true one, and that optimism does the exploring. With a catch, the
LQR is part of the environment, and an episode ends when it has held for a while. The values then
favour the hand-overs that last.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from ...common.errors import InputError
from ...common.kernels import Array, Vector, cells, compiled, kernel, unpack
from ...common.settings import Fraction
from ...plants.plant import Draw, Plant
from ...plants.stages import Episode, Stages
from ..files import read_controller
from ..learner import Checkpoint, Learner
from ..linear import knocked_range, mechanism, scatter
from ..method import Method, Pilot, Tables, memory_size
from ..trials import try_out
from .greedy import ACTIONS
from .tiles import Tiles, share_out

SMALLEST_TRACE = 0.01
CHECKS, CHECK_EPISODES = 10, 500
SETTLED = 0.1  # the share of the plant's `hold` that shows a catch to be good

StepSize = Annotated[float, Meta(gt=0, le=1)]


@kernel
class Traces(NamedTuple):
    """The tiles of the last few decisions, in a ring with one row for each."""

    tiles: Array
    traces: Array  # each starts as its tile's share, and is zeroed when a newer visit replaces it
    newest: Array  # for each weight, its last place in the ring
    decay: float  # λ

    def row(self, grid: Tiles, number: int) -> slice:
        first = number * grid.tilings % len(self.tiles)
        return slice(first, first + grid.tilings)

    def visit(
        self, grid: Tiles, x: Vector, action: int, visits: Array, by_credit: bool, number: int
    ) -> None:
        row, located = self.row(grid, number), grid.locate(x)
        for tiling in range(grid.tilings):
            index = ACTIONS * grid.number(located, tiling) + action
            if self.tiles[self.newest[index]] == index:
                self.traces[self.newest[index]] = 0.0
            self.tiles[row.start + tiling], self.newest[index] = index, row.start + tiling
        share_out(self.tiles[row], visits, by_credit, self.traces[row])

    def reinforce(
        self, grid: Tiles, weights: Array, target: float, step_size: float, number: int
    ) -> None:
        """Move the value of decision `number` towards `target`, and earlier ones by their traces."""
        error = target
        for tile in self.tiles[self.row(grid, number)]:
            error -= weights[tile]
        change, tiles, traces = step_size * error, self.tiles, self.traces
        for place in range(len(traces)):
            weights[tiles[place]] += change * traces[place]
        for place in range(len(traces)):
            traces[place] *= self.decay


class _Rules(NamedTuple):
    step_size: float
    by_credit: bool
    ticks: int  # at most, in one episode
    settled: int  # ticks in the goal that end it
    queue_length: int
    outside_from: int


def _learn(
    stages: Stages,
    pilot: Pilot,
    like: Episode,
    rules: _Rules,
    rows: Array,
    all_weights: Array,
    all_visits: Array,
    ring: Traces,
    scratch: Array,
    lengths: Array,
) -> None:
    law, cost_per_tick = pilot.law, pilot.period / pilot.law.interval
    queue, memory = cells(scratch)[: rules.queue_length], cells(scratch)[rules.queue_length :]
    weights, visits = cells(all_weights), cells(all_visits)
    traces = Traces(cells(ring.tiles), cells(ring.traces), cells(ring.newest), ring.decay)
    for index in range(len(rows)):
        row = cells(rows[index])
        episode, outside = unpack(like, row, 0), row[rules.outside_from :]
        queue[:] = traces.traces[:] = 0.0
        x, number, decided, streak, tick = episode.start, -1, 0, 0, 0
        while tick < rules.ticks and streak < rules.settled and stages.allows(x):
            ahead = pilot.estimate(
                memory, stages.measure(episode, x, tick), pilot.expected(memory), tick
            )
            before = pilot.notes(memory)[1]
            command = pilot.decide(weights, memory, ahead, tick, episode.seed)
            action, turn, caught = pilot.notes(memory)
            if turn != before and not caught:
                if number >= 0:
                    target = (
                        law.values(weights, ahead)[int(action)] - (tick - decided) * cost_per_tick
                    )
                    traces.reinforce(law.tiles, weights, target, rules.step_size, number)
                number, decided = number + 1, tick
                traces.visit(law.tiles, ahead, int(action), visits, rules.by_credit, number)
            x, _ = stages.advance(episode, outside, queue, x, command, tick)
            arrived = stages.goal.met(episode.body, x) and (stages.ends_at_goal or caught > 0)
            streak, tick = streak + 1 if arrived else 0, tick + 1
        lengths[index] = tick
        if number >= 0 and (streak >= rules.settled or not stages.allows(x)):
            # A broken limit costs as much as a whole episode, or it would be the quickest way out.
            target = -cost_per_tick * (tick - decided if stages.allows(x) else rules.ticks)
            traces.reinforce(law.tiles, weights, target, rules.step_size, number)


class Sarsa(Learner, frozen=True, kw_only=True):
    """By default, the paper's constants."""

    credit: bool = True  # CACRL, or else CRL
    trace_decay: Annotated[float, Meta(ge=0, le=0.99)] = 0.9  # λ
    step_size: StepSize = 0.05  # β
    final_step_size: StepSize | None = None  # if set, β falls to this by equal factors
    steps: Annotated[float, Meta(ge=1, le=1e12)] = 1e6  # ticks to learn for
    knocked: Fraction = 0.0  # the share of episodes that start anywhere
    resume: str = ""  # a controller to carry on from

    file_settings = ("resume",)

    def learn(
        self, plant: Plant, method: Method, random: np.random.Generator, threads: int
    ) -> Iterator[Checkpoint]:
        agent, reach = Agent(self, plant, method), knocked_range(mechanism(plant))
        check = agent.plant.draw(random, CHECK_EPISODES)
        Agent(self, plant, method).episodes(plant.draw(random, 1), self.step_size)  # compiles

        def tested() -> tuple[tuple[float, float], Array, Tables]:
            tried = try_out(agent.plant, agent.pilot, agent.weights, check, threads, reported=False)
            # Single precision loses nothing that matters, and halves the file.
            weights = agent.weights.astype(np.float32).astype(float)
            return (
                (tried.success.mean(), -tried.settled_at.mean()),
                weights,
                {"visits": agent.visits.copy()},
            )

        # A greedy policy's quality wavers as it learns, so the best of several tests is kept.
        best = tested() if self.resume else None
        steps, tests, batch, batch_ticks = 0, 0, 1, min(self.steps / 100, 100_000)
        while True:
            done = min(steps / self.steps, 1.0)
            if done >= 1 - (CHECKS - 1 - tests) / CHECKS / 3:
                tests, latest = tests + 1, tested()
                best = latest if best is None or latest[0] > best[0] else best
            kept = best[1:] if best else (agent.weights, {"visits": agent.visits})
            yield Checkpoint("sarsa", done, steps, *kept)
            if done == 1:
                return
            draw = plant.draw(random, batch)
            if self.knocked:
                scatter(draw, reach, self.knocked, random)
            fall = ((self.final_step_size or self.step_size) / self.step_size) ** done
            lengths = agent.episodes(draw, self.step_size * fall)
            steps += int(lengths.sum())
            batch = int(min(2 * batch, 1 + batch_ticks / (1 + lengths.mean())))


class Agent:
    """One CMAC that learns, an episode after another."""

    def __init__(self, settings: Sarsa, plant: Plant, method: Method) -> None:
        size = method.weight_count(plant)
        self.plant = plant.adjusted({"rate": method.rate(plant)})
        self.pilot = method.pilot(plant, self.plant.rate)
        self.weights, self.visits = np.zeros(size), np.zeros(size)
        if settings.resume:
            earlier = read_controller(settings.resume)
            plant.check_fits(earlier.plant, earlier.name)
            if earlier.method != method:
                raise InputError(
                    f"{earlier.name} has other tiles, so it cannot be resumed: {earlier.method}"
                )
            self.weights[:], self.visits[:] = earlier.weights, earlier.tables.get("visits", 0)
        ages = 1 + int(math.log(SMALLEST_TRACE) / math.log(max(settings.trace_decay, 1e-9)))
        ring = ages * self.pilot.law.tiles.tilings
        self._traces = Traces(
            np.zeros(ring, np.uint32),
            np.zeros(ring),
            np.zeros(size, np.uint32),
            settings.trace_decay,
        )
        self._kernel: Any = None
        self._credit, self._stages = settings.credit, self.plant.stages(quick=bool(plant.hold))

    def episodes(self, draw: Draw, step_size: float) -> Array:
        """Learn from each episode of `draw`, and return how many ticks each took."""
        plant = self.plant
        rows, queue_length = draw.rows(plant.rate, whole_ticks=False)
        limits = plant.ticks(plant.duration), plant.ticks(SETTLED * plant.hold)
        rules = _Rules(float(step_size), self._credit, *limits, queue_length, draw.table.shape[1])
        scratch, lengths = (
            np.zeros(queue_length + memory_size(self.pilot)),
            np.zeros(len(rows), np.int64),
        )
        arguments: tuple[Any, ...] = (
            self._stages,
            self.pilot,
            draw.like,
            rules,
            rows,
            self.weights,
            self.visits,
        )
        arguments += (self._traces, scratch, lengths)
        self._kernel = self._kernel or compiled(_learn, *arguments)
        self._kernel(*arguments)
        return lengths
