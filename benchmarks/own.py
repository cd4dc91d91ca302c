"""What the user's own controller adds to the loop's latency, from a file and as an object."""

import runpy
from pathlib import Path

import rigloop
from report import table

FILE = Path(__file__).parents[1] / "examples" / "controllers" / "swing_up.py"


def main(quick):
    seconds, rows = 8 if quick else 60, []
    made = runpy.run_path(str(FILE))["SwingUp"]
    for name, controller in {"trained": "pendulum-swarm", "file": FILE, "object": made}.items():
        status = rigloop.run(controller, "pendulum", duration=seconds)
        missed, latency = status.missed_ticks / status.ticks, status.latency_us
        figures = [f"{missed:.3%}", latency.p50, latency.p99]
        rows.append([name, *(figures if status.success else [f"fault {status.fault}", *"--"])])
    headings = ["Controller", "Missed", "Latency p50 (µs)", "p99 (µs)"]
    table(f"Swinging up the pendulum at 500 Hz over {seconds} s", headings, rows)
