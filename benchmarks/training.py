"""`rigloop train` over many seeds: its success rate, and the CPU time of the whole command."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import rigloop
from report import table

DESKTOP = Path(__file__).parents[1] / "examples" / "desktop-acrobot.toml"
LIGHT = "l1=0.3 l2=0.15 m1=0.3 m2=0.1 torque_limit=0.147 q2_limit=6.28"
# Each case has its arguments, and its number of seeds.
CASES = {
    "acrobot-swarm": (["acrobot-swarm"], 10),
    "the same without the polish": (["acrobot-swarm", "--set=polish=0", "--set=attempts=1"], 10),
    "the same on the desktop example": (["acrobot-swarm", f"--plant={DESKTOP}"], 10),
    "the same with a light second link": (
        ["acrobot-swarm", *(f"--set={x}" for x in LIGHT.split())],
        2,
    ),
}
CASES |= {name: ([name], 3) for name in rigloop.catalogue()["controllers"] if name not in CASES}
CASES["acrobot-realaigym"] = (["acrobot-realaigym"], 1)


def trained(arguments, seed):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rigloop", "train", *arguments, f"--seed={seed}", "--json"]
        output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return json.loads(output)["success_rate"], seconds


def main(quick):
    rows = []
    for label, (arguments, seeds) in CASES.items():
        results = [trained(arguments, seed) for seed in range(1 if quick else seeds)]
        rates, seconds = zip(*results, strict=True)
        shares = (f"{share:.1%}" for share in (min(rates), statistics.median(rates)))
        rows.append([label, len(results), *shares, statistics.median(seconds), max(seconds)])
    headings = ["Recipe", "Seeds", "Worst success", "Median", "Median CPU (s)", "Most CPU (s)"]
    table("Training", headings, rows)
