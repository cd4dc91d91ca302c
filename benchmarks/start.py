"""How soon the demo ticks after a fresh install, and how much memory its processes take."""

import compileall
import contextlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from report import table

RIGLOOP = [sys.executable, "-P", "-m", "rigloop"]


@contextlib.contextmanager
def installed():
    """A folder for PYTHONPATH, with a copy of rigloop as pip leaves it: bytecode, and no cache."""
    source = Path(importlib.util.find_spec("rigloop").origin).parent
    with tempfile.TemporaryDirectory() as folder:
        unwanted = shutil.ignore_patterns(".*", "__pycache__", "build", "tests", "benchmarks")
        compileall.compile_dir(
            shutil.copytree(source, f"{folder}/rigloop", ignore=unwanted), quiet=1
        )
        yield folder


def usage(process):
    """The CPU seconds so far and the present megabytes of `process` and each of its descendants."""
    found = []
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            found.append((sum(member.cpu_times()[:4]), member.memory_info().rss / 1e6))
    return np.array(found).T


def first_tick(options, environment):
    """Until the terminal shows the plant armed, which is up to 0.2 s after its first tick."""
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [*RIGLOOP, "demo", *options]
    with psutil.Popen(command, env=environment, stdout=quiet, stderr=subprocess.PIPE) as demo:
        try:
            for line in demo.stderr:
                if line.startswith(b"Showing it in the terminal"):
                    return None
                if b" armed " in line:
                    seconds, (cpu, megabytes) = time.perf_counter() - began, usage(demo)
                    return seconds, cpu.sum(), megabytes.max(), megabytes.sum()
        finally:
            demo.terminate()
            demo.stderr.read()
    raise RuntimeError(f"{command} ended before its first tick")


def rows(repeats, folder):
    for options in (["--headless"], []):
        name, turns = " ".join(["demo", *options]), []
        for _ in range(repeats):
            with tempfile.TemporaryDirectory() as cache:
                environment = os.environ | {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": cache}
                if not (cold := first_tick(options, environment)):
                    print("No window can open here, so that is left out.", file=sys.stderr)
                    return
                turns.append((cold, first_tick(options, environment)))
        for cache, figures in zip(("empty", "warm"), np.median(turns, axis=0), strict=True):
            yield [f"`rigloop {name}`", cache, *figures]


def main(quick):
    headings = ["Command", "Cache", "Seconds", "CPU seconds", "Largest process (MB)", "All (MB)"]
    with installed() as folder:
        table("From a fresh install to the first tick", headings, rows(1 if quick else 3, folder))
