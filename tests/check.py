"""Every check that CI makes, on the installed package: python tests/check.py [pytest's options]."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETTINGS, TESTS = ROOT / "pyproject.toml", ROOT / "tests"
# A third worker starves the tests that keep real time. conftest.py sets the order.
WORKERS = ["-n", "2", "--dist", "loadfile", "--no-loadscope-reorder"]
ARMING = ["--confcutdir", TESTS, TESTS / "hil" / "test_guard.py", TESTS / "hil" / "test_warden.py"]
CHECKS = [
    ["ruff", "check", ROOT],
    ["ruff", "format", "--check", ROOT],
    ["mypy", "--config-file", SETTINGS, "-p", "rigloop"],
    ["lint-imports", SETTINGS],
    ["coverage", "run", "--rcfile", SETTINGS, "-m", "pytest", "-q", *ARMING],
    ["coverage", "report", "--rcfile", SETTINGS],
    ["pytest", "-q", *WORKERS, "--confcutdir", TESTS, TESTS, *sys.argv[1:]],
]

if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # More would spin on a worker's core.
    # Away from the checkout, so that only what was installed can be found.
    with tempfile.TemporaryDirectory() as elsewhere:
        os.environ["RIGLOOP_TESTS_FOLDER"] = elsewhere
        for tool, *arguments in CHECKS:
            program = Path(sysconfig.get_path("scripts"), tool)
            if status := subprocess.call([program, *arguments], cwd=elsewhere):
                sys.exit(status)
