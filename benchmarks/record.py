"""`acrobot-realaigym` on the RealAIGym protocols, over several seeds of their noise and pushes."""

import time
from math import pi

import numpy as np
import rigloop
from report import table

NAME = "acrobot-realaigym"


def main(quick):
    rows = []
    for label, counts in (("exact", 0), ("14-bit", 2**14)):
        settings, began = {"encoder_counts": counts}, time.process_time()
        scores = [rigloop.score(NAME, seed=n, settings=settings) for n in range(2 if quick else 10)]
        seconds = (time.process_time() - began) / len(scores)
        robustness = [score.robustness for score in scores]
        starts = settings | {"variation": 0, "start_spread": pi, "start_speed": 5}
        upright = rigloop.evaluate(NAME, seed=2027, settings=starts).success_rate
        spread = robustness[0], min(robustness), float(np.mean(robustness))
        rows.append([label, scores[0].performance, *spread, f"{upright:.1%}", seconds])
    headings = ["Angles", "Performance", "Robustness, seed 0", "Worst seed", "Mean"]
    table(NAME, [*headings, "Upright from 1,000 random starts", "CPU (s) for a score"], rows)
