"""Starts the processes of a run, so that none outlives whoever started it."""

import contextlib
import os
import subprocess
import sys
import threading
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeAlias

import msgspec

from ..common import system
from ..common.errors import InputError, RigloopError
from ..common.settings import plain
from ..plants.catalogue import AnyPlant
from . import sockets
from .service import Options
from .status import RawStatus

START_SECONDS = 120.0  # Compiling on a small, busy computer can take this long.


class SimulatorOrder(msgspec.Struct, tag=True):
    plant: AnyPlant


class BridgeOrder(msgspec.Struct, tag=True):
    path: str
    settings: dict[str, Any]


class ServiceOrder(msgspec.Struct, tag=True):
    name: str
    controller: bytes
    endpoint: str
    patience: float  # s, for the plant's first answer
    options: Options


class Listening(msgspec.Struct, tag=True):
    endpoint: str


class Failure(msgspec.Struct, tag=True):
    message: str
    bad_input: bool


Order: TypeAlias = SimulatorOrder | BridgeOrder | ServiceOrder
Reply: TypeAlias = Listening | Failure | RawStatus


class Child:
    """A process that starts importing at once, and learns its job from `order`."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            **system.OWN_GROUP,
        )
        self._endpoint = ""
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        for line in self._process.stdout or ():
            self._lines.put(line)
        self._lines.put(b"")

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def order(self, order: Order) -> str:
        """Give the order, and return the endpoint where the process then listens."""
        assert self._process.stdin
        with contextlib.suppress(OSError, EOFError):
            self._process.stdin.write(msgspec.json.encode(order, enc_hook=plain) + b"\n")
            self._process.stdin.flush()
            if isinstance(reply := self.reply(START_SECONDS), Listening):
                self._endpoint = reply.endpoint
                return reply.endpoint
        raise RigloopError("a process of the run ended while it was starting")

    def reply(self, seconds: float) -> Listening | RawStatus | None:
        """The next reply, if it comes in time. Raises EOFError if the process has ended."""
        try:
            line = self._lines.get(timeout=seconds)
        except Empty:
            return None
        if not line.endswith(b"\n"):
            raise EOFError
        reply: Reply = msgspec.json.decode(line, type=Reply)
        if isinstance(reply, Failure):
            raise (InputError if reply.bad_input else RigloopError)(reply.message)
        return reply

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._reader.join()
        with contextlib.suppress(OSError):
            self._process.__exit__(None, None, None)
        sockets.remove(self._endpoint)
