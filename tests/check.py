"""Every check that CI makes, on the installed package: python tests/check.py [pytest's options]."""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = ROOT / "pyproject.toml"
CHECKS = [
    ["ruff", "check", ROOT],
    ["ruff", "format", "--check", ROOT],
    ["mypy", "--config-file", SETTINGS, "-p", "rigloop"],
    ["lint-imports", SETTINGS],
    [
        "pytest",
        "-q",
        "-n",
        "2",
        "--dist",
        "loadfile",
        "--confcutdir",
        ROOT / "tests",
        ROOT / "tests",
        *sys.argv[1:],
    ],
]

if __name__ == "__main__":
    # Away from the checkout, so that only what was installed can be found.
    with tempfile.TemporaryDirectory() as elsewhere:
        for tool, *arguments in CHECKS:
            program = Path(sysconfig.get_path("scripts"), tool)
            if status := subprocess.call([program, *arguments], cwd=elsewhere):
                sys.exit(status)
