import numpy as np
import pytest
import rigloop
from rigloop.controllers.swarm.cmaes import CmaEs
from rigloop.controllers.swarm.pso import Swarm
from support import QUICK_SEARCH


def bumpy(weights):
    return -np.sum((weights - 1) ** 2 + np.sin(3 * weights), axis=-1)


def one_at_a_time(fitness, size, bound, iterations, random):
    """Algorithm 1 as printed, drawing its random numbers in the order that Swarm does."""
    p = random.uniform(-bound, bound, (25, size))
    v, b, fb = np.zeros_like(p), p.copy(), np.full(25, -np.inf)
    leader, fl = p.copy(), fb.copy()
    for _ in range(iterations):
        r1, r2 = random.random((2, 25, size))
        for i in random.permutation(25):
            v[i] = 0.729844 * v[i] + 1.496180 * (r1[i] * (b[i] - p[i]) + r2[i] * (leader[i] - p[i]))
            v[i] = v[i].clip(-2 * bound, 2 * bound)
            p[i] += v[i]
            v[i][abs(p[i]) > bound] = 0
            p[i] = p[i].clip(-bound, bound)
            f, fb[i] = fitness(p[i]), fitness(b[i])
            if f > fb[i]:
                b[i], fb[i] = p[i], f
            row, column = divmod(i, 5)
            for down, right in ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)):
                j = (row + down) % 5 * 5 + (column + right) % 5
                if fb[i] > fl[j]:
                    leader[j], fl[j] = b[i], fb[i]
    return p


@pytest.mark.parametrize("seed", range(3))
def test_waves_give_what_the_papers_one_at_a_time_loop_gives(seed):
    swarm = Swarm(6, 4.0, np.random.default_rng(seed))
    for _ in range(25):
        swarm.step(bumpy)
    np.testing.assert_allclose(
        swarm.positions, one_at_a_time(bumpy, 6, 4.0, 25, np.random.default_rng(seed)), atol=1e-9
    )


@pytest.mark.parametrize("make", [lambda r: Swarm(5, 5.0, r), lambda r: CmaEs(np.zeros(5), 1.0, r)])
def test_both_optimisers_find_a_noisy_peak(make):
    random = np.random.default_rng(0)
    optimiser = make(random)
    for _ in range(100):
        optimiser.step(
            lambda w: 0.01 * random.standard_normal(len(w)) - np.sum((w - 2) ** 2, axis=1)
        )
    np.testing.assert_allclose(optimiser.best, 2, atol=0.15)


def test_a_seed_gives_the_same_file_for_any_number_of_threads():
    def trained(seed, threads):
        result = rigloop.train(
            "acrobot-swarm", seed=seed, threads=threads, settings=QUICK_SEARCH | {"rate": 100}
        )
        return result.controller.to_bytes(), result.steps, result.success_rate

    assert trained(1, threads=1) == trained(1, threads=3) != trained(2, threads=1)
