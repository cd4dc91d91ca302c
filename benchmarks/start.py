"""How soon commands answer, and how much memory the service takes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil
from report import table

RIGLOOP = [sys.executable, "-m", "rigloop"]
ONE_TICK = ["run", "acrobot-swarm", "--duration", "0.002"]


def seconds_for(arguments, environment):
    began = time.perf_counter()
    subprocess.run(RIGLOOP + arguments, env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


def peak_megabytes(environment):
    """The most that any one process of a run holds."""
    command = [*RIGLOOP, "run", "acrobot-swarm", "--duration", "3"]
    quiet, peak = subprocess.DEVNULL, 0
    with psutil.Popen(command, env=environment, stdout=quiet, stderr=quiet) as run:
        while run.poll() is None:
            try:
                peak = max([peak, *(child.memory_info().rss for child in run.children())])
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
    return peak / 1e6


def main(quick):
    repeats = 3 if quick else 9
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        warm, cold = (os.environ | {"NUMBA_CACHE_DIR": folder} for folder in (first, second))

        def median(arguments):
            return statistics.median(seconds_for(arguments, warm) for _ in range(repeats))

        rows = [
            [
                "A run of one tick, start to exit, with an empty cache (s)",
                seconds_for(ONE_TICK, warm),
            ],
            ["The same after the first run (s)", median(ONE_TICK)],
            ["`rigloop --help` (s)", median(["--help"])],
            ["Largest process of a run (MB)", peak_megabytes(warm)],
            ["The same with an empty cache (MB)", peak_megabytes(cold)],
        ]
    table("Start-up and memory", ["What", "Measured"], rows)
