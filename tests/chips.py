"""The compiled firmware on an emulated Uno, with the same interface as the virtual board."""

import functools
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from rigloop.hil.virtual.board import Output, Pins
from support import ROOT

SKETCH = ROOT / "firmware" / "rigloop"
_TOOLS = Path("/usr/share/arduino/Arduino.mk"), Path("/usr/include/simavr/sim_avr.h")
needs_avr = pytest.mark.skipif(
    not (all(path.exists() for path in _TOOLS) and shutil.which("avr-gcc")),
    reason="needs simavr and the Arduino tools, which .ci/run installs",
)
_folder = tempfile.TemporaryDirectory()


@functools.cache
def firmware(board="uno", variant=""):
    sketch = Path(shutil.copytree(SKETCH, Path(_folder.name, board, "rigloop")))
    command = ["make", "-j2", f"BOARD_TAG={board}", *[f"BOARD_SUB={variant}"] * bool(variant)]
    built = subprocess.run(command, cwd=sketch, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return next(sketch.glob("build-*/*.elf"))


@functools.cache
def harness():
    program = Path(_folder.name, "harness")
    subprocess.run(
        ["cc", "-O2", ROOT / "tests/firmware/harness.c", "-lsimavr", "-lelf", "-o", program],
        check=True,
    )
    return program


class EmulatedUno:
    def __init__(self, two_pwm=False):
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([harness(), firmware()], stdin=pipe, stdout=pipe)
        self.two_pwm, self._reset = two_pwm, False

    def close(self):
        self._process.communicate()

    def reset(self):
        self._reset = True

    def beat(self, pins: Pins, received):
        self._process.stdin.write(
            struct.pack("<iiHHBBB", *pins, self._reset, len(received)) + received
        )
        self._process.stdin.flush()
        self._reset = False
        first, second, enabled, length = struct.unpack("<HHBB", self._process.stdout.read(6))
        duty = first - second if self.two_pwm else -first if second else first
        return Output(duty, bool(enabled)), self._process.stdout.read(length)
