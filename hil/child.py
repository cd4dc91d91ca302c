"""The start of a plant's or a service's process: `python -m rigloop.hil.child`.

It reads one order from standard input, and writes its replies to standard output, a line of JSON
each. When standard input closes, its parent has ended, however that came about, and so does it.
"""

import os
import sys
import threading
import traceback

import msgspec

from ..common.errors import InputError, RigloopError
from ..controllers.files import ControllerFile
from ..plants.catalogue import load_rig
from . import sockets
from .processes import BridgeOrder, Failure, Listening, Order, Reply, SimulatorOrder
from .server import PlantServer
from .service import Service
from .simulator import Simulator

_endpoints: list[str] = []


def _reply(reply: Reply) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
    sys.stdout.buffer.flush()


def _listening(endpoint: str) -> None:
    _endpoints.append(endpoint)
    _reply(Listening(endpoint))


def _follow_parent() -> None:
    sys.stdin.buffer.read()
    _leave()


def _leave() -> None:
    for endpoint in _endpoints:
        sockets.remove(endpoint)
    os._exit(0)


def _serve(server: PlantServer) -> None:
    _listening(server.endpoint)  # at once, so that the service can start meanwhile
    server.serve_until_interrupted(on_ready=lambda _: None)


def _obey(order: Order) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    if isinstance(order, SimulatorOrder):
        _serve(Simulator(order.plant))
    elif isinstance(order, BridgeOrder):
        from .serial.bridge import Bridge

        _serve(Bridge(load_rig(order.path, order.settings)))
    else:
        requests, endpoint = sockets.listen("service")
        _listening(endpoint)
        file = ControllerFile.from_bytes(order.controller, order.name)
        _reply(Service(file, order.endpoint, order.patience, order.options, requests).run())


def main() -> None:
    try:
        if (line := sys.stdin.buffer.readline()).endswith(b"\n"):
            _obey(msgspec.json.decode(line, type=Order))
    except RigloopError as error:
        _reply(Failure(str(error), bad_input=isinstance(error, InputError)))
    except BrokenPipeError:
        pass  # The parent has ended.
    except Exception:
        traceback.print_exc()
    finally:
        _leave()


if __name__ == "__main__":
    main()
