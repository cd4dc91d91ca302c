"""A controller trained on each example rig file, on the virtual rig in real time."""

import subprocess
import sys
import tempfile
from pathlib import Path

import rigloop
from report import table

EXAMPLES = Path(__file__).parents[1] / "examples" / "rigs"
RECIPES = {
    "pendulum": "pendulum-swarm",
    "acrobot": "acrobot-swarm",
    "cartpole": "cartpole-swarm",
    "car": "car-fuzzy",
}


def main(quick):
    seconds, rows = 15 if quick else 60, []
    for name, recipe in RECIPES.items():
        trained = rigloop.train(recipe, plant=EXAMPLES / f"{name}.toml")
        with tempfile.TemporaryDirectory() as folder:
            rig = Path(folder, "rig.toml")
            command = [
                sys.executable,
                "-m",
                "rigloop",
                "rig",
                "emulate",
                EXAMPLES / f"{name}.toml",
                "-o",
                rig,
            ]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as emulator:
                try:
                    emulator.stdout.readline()
                    status = rigloop.run(
                        trained.controller,
                        rig,
                        duration=seconds,
                        arm=True,
                        record=Path(folder, "run.mcap"),
                    )
                finally:
                    emulator.terminate()
        verdict = status.fault or ("success" if status.success else "no success")
        missed = f"{status.missed_ticks / max(status.ticks, 1):.3%}"
        rows.append([name, f"{trained.success_rate:.1%}", status.rate_hz, verdict, missed])
    headings = ["Rig", "Success in simulation", "Hz", "On the virtual rig", "Missed"]
    table(f"Virtual rigs over {seconds} s", headings, rows)
