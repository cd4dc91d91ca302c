"""`rigloop train` over many seeds: its success rate, and the CPU time of the whole command."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from report import table

DESKTOP = Path(__file__).parents[1] / "examples" / "desktop-acrobot.toml"
CASES = {
    "acrobot-swarm": ["acrobot-swarm"],
    "acrobot-swarm, without the polish": ["acrobot-swarm", "--set=polish=0", "--set=attempts=1"],
    "acrobot-swarm, on the desktop example": ["acrobot-swarm", f"--plant={DESKTOP}"],
}


def trained(arguments, seed):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rigloop", "train", *arguments, f"--seed={seed}", "--json"]
        output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return json.loads(output)["success_rate"], seconds


def main(quick):
    seeds, rows = range(2 if quick else 10), []
    for label, arguments in CASES.items():
        rates, seconds = zip(*(trained(arguments, seed) for seed in seeds), strict=True)
        shares = (f"{share:.1%}" for share in (min(rates), statistics.median(rates)))
        rows.append([label, *shares, statistics.median(seconds), max(seconds)])
    headings = ["Recipe", "Worst success", "Median", "Median CPU (s)", "Most CPU (s)"]
    table(f"Training, over {len(seeds)} seeds", headings, rows)
