"""Monte Carlo swarm policy search: algorithm 1 of Fix and Geist (2012).

The paper moves one particle at a time, in a shuffled order. A move depends only on the neighbours
that moved before it, so particles that are not neighbours move here in one wave, with the same
result, and their rollouts share the cores.
"""

from collections.abc import Callable

import numpy as np

from ...common.kernels import Array

INERTIA, PULL = 0.729844, 1.496180  # Clerc and Kennedy's constriction
SIDE = 5

Fitness = Callable[[Array], Array]  # one score for each row of weights; more is better


def _von_neumann() -> Array:
    """Each particle and its four neighbours, on a grid whose edges join."""
    grid = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
    shifted = [np.roll(grid, step, axis) for axis in (0, 1) for step in (1, -1)]
    return np.stack([grid, *shifted], axis=-1).reshape(-1, 5)


NEIGHBOURS = _von_neumann()


def waves(order: Array) -> list[Array]:
    """Group `order` so that each particle comes one wave after its last earlier neighbour."""
    wave = np.zeros(len(order), int)
    for particle in order:
        wave[particle] = wave[NEIGHBOURS[particle]].max() + 1
    return [np.flatnonzero(wave == number) for number in range(1, wave.max() + 1)]


class Swarm:
    """One swarm of 25 particles, in the box ±`bound`."""

    def __init__(self, size: int, bound: float, random: np.random.Generator) -> None:
        self._bound, self._random = bound, random
        self.positions = random.uniform(-bound, bound, (len(NEIGHBOURS), size))
        self.velocities = np.zeros_like(self.positions)
        self.bests, self.best_scores = self.positions.copy(), np.full(len(NEIGHBOURS), -np.inf)

    @property
    def best(self) -> Array:
        return self.bests[self.best_scores.argmax()].copy()

    def step(self, fitness: Fitness) -> None:
        pulls = PULL * self._random.random((2, *self.positions.shape))
        for wave in waves(self._random.permutation(len(NEIGHBOURS))):
            self._move(wave, pulls[:, wave])
            scores = fitness(np.vstack([self.positions[wave], self.bests[wave]])).reshape(2, -1)
            better = wave[scores[0] > scores[1]]
            self.bests[better], self.best_scores[wave] = self.positions[better], scores.max(axis=0)

    def _move(self, wave: Array, pulls: Array) -> None:
        here, bound = self.positions[wave], self._bound
        near = NEIGHBOURS[wave]
        leaders = near[np.arange(len(wave)), self.best_scores[near].argmax(axis=1)]
        velocity = INERTIA * self.velocities[wave]
        velocity += pulls[0] * (self.bests[wave] - here) + pulls[1] * (self.bests[leaders] - here)
        velocity = velocity.clip(-2 * bound, 2 * bound)
        there = here + velocity
        self.velocities[wave] = np.where(abs(there) > bound, 0.0, velocity)
        self.positions[wave] = there.clip(-bound, bound)
