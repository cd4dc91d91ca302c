"""Training's rollouts on one core, beside the same closed loop in JAX and the processor's limit."""

import os
import time

import numpy as np
from report import table
from rigloop.common.kernels import LANES, cells, compiled, each, kernel, lane_zeros, store, unpack
from rigloop.controllers.files import read_controller
from rigloop.controllers.fuzzy.gradient import Comfort
from rigloop.controllers.recipes import RECIPES
from rigloop.controllers.rollouts import Rollouts

# Whether each runs its trained weights. The others would end their episodes early.
TRAINED = {
    "acrobot-swarm": True,
    "paper-acrobot-swarm": False,
    "pendulum-swarm": True,
    "cartpole-swarm": True,
    "mountain-car-swarm": False,
    "car-fuzzy": True,
}


def best_time(function, repeats=5):
    function()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


@kernel
def _multiply_add(value):
    return value * value - 0.5


def _spin(memory, count):
    values = unpack((0.0,) * 8, cells(memory), 0)
    for _ in range(count):
        values = each(_multiply_add, values)
    store(cells(memory), values)


def peak_multiplications():
    """In a second, from independent multiply-adds that never leave the registers."""
    memory, count = lane_zeros(8), 1_000_000
    spin = compiled(_spin, memory, count)
    return 8 * LANES * count / best_time(lambda: spin(memory, count), 20)


class Problem:
    def __init__(self, name, episodes):
        _, self.plant, method, learner = RECIPES[name]
        random, plant = np.random.default_rng(0), self.plant
        pilot = method.pilot(plant, method.rate(plant))
        objective = Comfort() if name == "car-fuzzy" else learner.objective(plant, pilot)
        self.parts = plant.stages(1 / pilot.period, quick=True), pilot, objective
        self.ticks = round(0.6 * plant.duration / pilot.period)
        centre = (
            read_controller(name).weights if TRAINED[name] else np.zeros(method.weight_count(plant))
        )
        self.weights = centre + 0.001 * random.standard_normal((episodes // 32, len(centre)))
        self.draw, self.steps = plant.draw(random, 32), episodes * self.ticks

    def ours(self, threads=1):
        """Million steps a second, and the mean score."""
        _, pilot, objective = self.parts
        rollouts = Rollouts(self.plant, pilot, objective, self.ticks * pilot.period, threads)
        score, steps = rollouts(self.weights, self.draw).mean(), rollouts.steps
        return steps / best_time(lambda: rollouts(self.weights, self.draw)) / 1e6, score


def main(quick):
    large = {name: Problem(name, 4096) for name in TRAINED}
    scaling = {name: problem.ours(2)[0] / problem.ours(1)[0] for name, problem in large.items()}
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before JAX sizes its thread pool
    import jax_rollouts  # noqa: I001 (It sets XLA's flags, so it comes first.)
    import jax_acrobot

    def theirs(name, episodes):
        """The best form's speed, and that with the library's maths."""
        problem, speeds = Problem(name, episodes), {}
        given, (_, score) = (problem.ticks, problem.weights, problem.draw), problem.ours()
        calls = {
            form: jax_rollouts.prepared(problem.parts, *given, form) for form in jax_rollouts.FORMS
        }
        if name == "acrobot-swarm":
            calls["written out"] = jax_acrobot.prepared(problem.plant, problem.parts[1], *given)
        for form, call in calls.items():
            speeds[form] = problem.steps / best_time(call, 3) / 1e6
            assert abs(call().mean() - score) <= 0.05 * abs(score), f"{name}: the loops disagree"
        return max(speeds.values()), speeds["library"]

    def row(name):
        problem = Problem(name, 1024)
        sizes = (1024,) if quick else (256, 1024, 4096)
        (best, library), (speed, _) = (
            np.max([theirs(name, n) for n in sizes], axis=0),
            problem.ours(),
        )
        count = jax_rollouts.multiplications(problem.parts, problem.weights[0], problem.draw)
        limit = f"{speed * 1e6 * count / peak:.0%}"
        return name, speed, best, speed / best, speed / library, count, limit, scaling[name]

    peak = peak_multiplications()
    headings = ["Recipe", "M steps/s", "Best JAX", "Ratio"]
    headings += ["Over JAX with jnp.sin", "Multiplications a step", "Of the limit", "Two threads"]
    table(
        f"Rollouts on one core, whose limit is {peak / 1e9:.0f} G multiplications/s",
        headings,
        map(row, TRAINED),
    )
