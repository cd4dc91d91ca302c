"""What a user's own controller adds to the loop's latency, and how fast their own plant trains."""

import runpy
from pathlib import Path

import rigloop
from report import table

EXAMPLES = Path(__file__).parents[1] / "examples"
FILE = EXAMPLES / "controllers" / "swing_up.py"


def _trained(plant, seeds):
    results = [
        rigloop.train("swing-up", plant=plant, seed=seed, threads=1) for seed in range(seeds)
    ]
    seconds = sum(result.search_cpu_s for result in results)
    speed = sum(result.steps for result in results) / seconds / 1e6
    return Path(plant).name, f"{min(r.success_rate for r in results):.1%}", seconds / seeds, speed


def main(quick):
    seconds, rows = 8 if quick else 20, []
    made = runpy.run_path(str(FILE))["SwingUp"]
    for name, controller in {"trained": "pendulum-swarm", "file": FILE, "object": made}.items():
        status = rigloop.run(controller, "pendulum", duration=seconds)
        missed, latency = status.missed_ticks / status.ticks, status.latency_us
        figures = [f"{missed:.3%}", latency.p50, latency.p99]
        rows.append([name, *(figures if status.success else [f"fault {status.fault}", *"--"])])
    headings = ["Controller", "Missed", "Latency p50 (µs)", "p99 (µs)"]
    table(f"Swinging up the pendulum at 500 Hz over {seconds} s", headings, rows)
    rows = (_trained(plant, 1 if quick else 3) for plant in ("cartpole", EXAMPLES / "furuta.py"))
    table("Training `swing-up`", ["Plant", "Worst success", "CPU s a seed", "M steps/s"], rows)
