"""ZeroMQ sockets that only their own user can reach, and that never hang or pile up messages."""

import contextlib
import os
import select
from pathlib import Path
from time import perf_counter_ns
from typing import Any, TypeAlias

import zmq

from ..common import system
from ..common.errors import InputError

Socket: TypeAlias = "zmq.Socket[bytes]"

MAX_MESSAGE_BYTES = 16 << 20  # A car's settings may hold a long lead profile.
# Plain integers, because enum arithmetic would cost a microsecond in every tick.
EVENTS, READABLE, NO_WAIT, MORE = (
    int(zmq.EVENTS),
    int(zmq.POLLIN),
    int(zmq.NOBLOCK),
    int(zmq.SNDMORE),
)


def is_endpoint(name: Any) -> bool:
    return isinstance(name, str) and "://" in name


def listen(role: str) -> tuple[Socket, str]:
    """A ROUTER socket at a new endpoint: ipc where there is any, or else loopback TCP with CURVE."""
    socket = _socket(zmq.ROUTER)
    path = system.private_folder() / f"{role}-{os.urandom(4).hex()}"
    if system.PORTABLE or len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
        socket.curve_secretkey, socket.curve_server = _secret_key(), True
        socket.bind("tcp://127.0.0.1:*")
    else:
        socket.bind(f"ipc://{path}")
    return socket, socket.getsockopt_string(zmq.LAST_ENDPOINT)


def connect(endpoint: str) -> Socket:
    socket = _socket(zmq.DEALER)
    if endpoint.startswith("tcp://"):
        socket.curve_serverkey = zmq.curve_public(_secret_key())
        socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
    try:
        socket.connect(endpoint)
    except zmq.ZMQError:
        socket.close()
        raise InputError(f"{endpoint}: not an endpoint such as `rigloop plant` prints") from None
    return socket


def remove(endpoint: str) -> None:
    """Delete the file that an ipc endpoint leaves behind."""
    if endpoint.startswith("ipc://"):
        Path(endpoint.removeprefix("ipc://")).unlink(missing_ok=True)


class Inbox:
    """Waits for a socket's messages to the microsecond, where `poll` knows only milliseconds."""

    def __init__(self, socket: Socket) -> None:
        self._get: Any = socket.get
        self._signal = [socket.fileno()]

    def has_message(self, deadline_ns: int = 0) -> bool:
        """Whether one is there by the time that `perf_counter_ns` reaches the deadline."""
        while not self._get(EVENTS) & READABLE:
            remaining = deadline_ns - perf_counter_ns()
            if remaining <= 0:
                return False
            select.select(self._signal, (), (), remaining / 1e9)
        return True


def _socket(kind: int) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.maxmsgsize = MAX_MESSAGE_BYTES
    socket.reconnect_ivl = 10  # ms
    return socket


def _secret_key() -> bytes:
    """This user's key. A CURVE client must know its public half, which is never given out."""
    path = system.private_folder() / "loopback.key"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(zmq.curve_keypair()[1])
        with contextlib.suppress(FileExistsError):  # The first process to get here wins.
            os.link(draft, path)
        draft.unlink()
    return path.read_bytes()
