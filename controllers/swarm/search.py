"""The search for swing-up weights: the swarm, a CMA-ES polish, and another try if that fell short."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from ...common.errors import InputError
from ...common.kernels import Array, Real, Truth, Vector, kernel, where
from ...common.settings import Fraction, Positive
from ...plants.mechanism import Mechanism
from ...plants.plant import Draw, Plant
from ..learner import Checkpoint, Learner
from ..linear import scales
from ..lqr import Catch
from ..method import Method
from ..rollouts import Rollouts
from ..trials import try_out
from .pso import Swarm
from .rbf_lqr import mechanism

Count = Annotated[int, Meta(ge=0, le=1_000_000)]
CHECK_EPISODES = 512


@kernel
class TimeUpright(NamedTuple):
    """The paper's reward, 1 for each step in the goal, weighted towards the end of the episode.

    Two smaller terms show the way before any episode gets there: a state that the LQR could nearly
    catch, and the right energy.
    """

    catch: Catch
    per_energy: float

    def reward(self, body: Any, x: Vector, command: Real, in_goal: Truth, elapsed: float) -> Real:
        surplus = (body.energy(x) - body.energy(self.catch.upright)) * self.per_energy
        _, cost = self.catch.balance(body, x)
        upright = where(in_goal, 0.5 + elapsed * elapsed, 0.0)
        return upright + 0.5 / (1 + 0.05 * cost) + 0.2 / (1 + 4 * abs(surplus))


class SwarmSearch(Learner, frozen=True, kw_only=True):
    iterations: Count = 300  # of the swarm
    polish: Count = 200  # generations of CMA-ES that follow
    episodes: Annotated[int, Meta(ge=1, le=10_000)] = (
        32  # for each candidate; the polish doubles it
    )
    bound: Positive = 5.0  # on each weight
    horizon: Annotated[float, Meta(gt=0, le=10)] = (
        0.6  # a training episode, over the plant's duration
    )
    knocked: Fraction = 0.25  # the share of episodes that start anywhere, as after a knock
    target: Fraction = 0.995  # the success rate at which no further attempt is made
    attempts: Annotated[int, Meta(ge=1, le=1000)] = 3  # at most
    max_steps: Annotated[float, Meta(ge=0, le=1e15)] = 3.5e9  # No further attempt may pass this.

    def __post_init__(self) -> None:
        if not self.iterations + self.polish:
            raise InputError("iterations and polish are both 0, so nothing would search")

    def learn(
        self, plant: Plant, method: Method, random: np.random.Generator, threads: int
    ) -> Iterator[Checkpoint]:
        plant = mechanism(plant)
        rate, size = method.rate(plant), method.weight_count(plant)
        pilot = method.pilot(plant, rate)
        objective = TimeUpright(pilot.law.catch, pilot.law.per_energy)
        rollouts = Rollouts(
            plant, pilot, objective, self.horizon * plant.duration, threads, "midpoint"
        )
        checked, check = plant.adjusted({"rate": rate}), plant.draw(random, CHECK_EPISODES)
        best, best_success = np.zeros(size), -1.0
        rollouts(best[None], check)
        yield Checkpoint("swarm", 0.0, 0, best)
        for attempt in range(1, self.attempts + 1):
            for stage, done, weights in self._attempt(plant, rollouts, size, random):
                label = stage if attempt == 1 else f"{stage}, attempt {attempt}"
                yield Checkpoint(label, done, rollouts.steps, weights if attempt == 1 else best)
            success = try_out(
                checked, pilot, weights, check, threads, reported=False
            ).success.mean()
            if success > best_success:
                best, best_success = weights, success
            yield Checkpoint("checked", 1.0, rollouts.steps, best)
            if success >= self.target or rollouts.steps * (1 + 1 / attempt) > self.max_steps:
                return

    def _attempt(
        self, plant: Mechanism, rollouts: Rollouts, size: int, random: np.random.Generator
    ) -> Iterator[tuple[str, float, Array]]:
        reach = knocked_range(plant)

        def fitness(episodes: int) -> Any:
            """A score on fresh plants, which all the candidates of one iteration share."""
            draw = plant.draw(random, episodes)
            scatter(draw, reach, self.knocked, random)
            return lambda weights: rollouts(weights, draw).mean(axis=1)

        planned = self.iterations + self.polish
        swarm = Swarm(size, self.bound, random)
        for iteration in range(1, self.iterations + 1):
            swarm.step(fitness(self.episodes))
            yield "swarm", iteration / planned, swarm.best
        # A best score owes something to luck, so the winner is chosen on many more plants.
        winner = swarm.bests[fitness(8 * self.episodes)(swarm.bests).argmax()]
        yield "swarm", self.iterations / planned, winner
        if self.polish:
            from .cmaes import CmaEs  # `cma` takes a second to import.

            strategy = CmaEs(winner, self.bound * (0.06 if self.iterations else 0.3), random)
            for generation in range(1, self.polish + 1):
                strategy.step(fitness(2 * self.episodes))
                yield "polish", (self.iterations + generation) / planned, strategy.best


def knocked_range(plant: Mechanism) -> Array:
    """How far from rest each state may start: any angle, and well inside every limit."""
    speeds = 0.3 * scales(plant).states[len(plant.joints) :]
    return np.minimum([*[np.pi] * len(speeds), *speeds], [state.high / 3 for state in plant.states])


def scatter(draw: Draw, reach: Array, share: float, random: np.random.Generator) -> None:
    """Start a share of the episodes anywhere within `reach`, and the last one at exact rest."""
    count = int(share * len(draw.starts))
    draw.starts[:count] = random.uniform(-reach, reach, (count, len(reach)))
    draw.starts[-1] = 0.0
