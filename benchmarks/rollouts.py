"""Training's rollouts on one core, beside the same closed loop in JAX (jit, vmap, scan)."""

import os
import time

import numpy as np
from report import table
from rigloop.controllers.files import read_controller
from rigloop.controllers.rollouts import Rollouts
from rigloop.controllers.swarm.search import TimeUpright

SECONDS = 12


def best_time(function, repeats=5):
    function()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def main(quick):
    file = read_controller("acrobot-swarm")
    plant, pilot = file.plant, file.method.pilot(file.plant, file.rate)
    objective = TimeUpright(pilot.law.catch, pilot.law.per_energy)
    ticks, random = round(SECONDS * file.rate), np.random.default_rng(0)

    def problem(candidates):
        weights = file.weights + 0.05 * random.standard_normal((candidates, len(file.weights)))
        return weights, plant.draw(random, 32)

    def ours(weights, draw, threads=1):
        rollouts = Rollouts(plant, pilot, objective, SECONDS, threads, "midpoint")
        seconds = best_time(lambda: rollouts(weights, draw))
        return 32 * len(weights) * ticks / seconds / 1e6, rollouts(weights, draw).mean()

    scaling = ours(*problem(128), threads=2)[0] / ours(*problem(128))[0]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # before JAX sizes its thread pool
    import jax_acrobot

    rows = []
    for candidates in (8, 32) if quick else (2, 8, 32, 320):
        weights, draw = problem(candidates)
        speed, score = ours(weights, draw)
        forms = {}
        for form in jax_acrobot.FORMS:
            call = jax_acrobot.prepared(plant, pilot, ticks, weights, draw, *form)
            forms[form] = 32 * candidates * ticks / best_time(call, 3) / 1e6, float(call().mean())
        form = max(forms, key=forms.get)
        theirs, their_score = forms[form]
        assert abs(their_score / score - 1) < 0.05, f"the loops disagree: {score}, {forms}"
        plain = max(result for (maths, _), (result, _) in forms.items() if maths == "library")
        rows.append([32 * candidates, speed, theirs, speed / theirs, plain, speed / plain])
    headings = ["Episodes at once", "rigloop (M steps/s)", "Best JAX", "Ratio"]
    headings += ["JAX with jnp.sin", "Ratio"]
    table("Rollouts on one core", headings, rows)
    print(f"\nTwo threads give {scaling:.2f} times one.")
