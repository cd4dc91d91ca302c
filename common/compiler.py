"""Compiles kernels with numba, and keeps the machine code on disk for the next start."""

import functools
import hashlib
import os
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import platformdirs

from . import kernels, lane_maths, tuples  # noqa: F401  (lane_maths registers with numba)

_lock = threading.Lock()
_dispatchers: list[Any] = []  # An entry point is valid only while its dispatcher lives.


def compile_for(function: Callable[..., Any], examples: tuple[Any, ...]) -> Callable[..., Any]:
    with _lock:
        while kernels.unregistered:
            tuples.register(kernels.unregistered.pop())
        return _entry_point(function, tuple(map(numba.typeof, examples)))


@functools.cache
def _entry_point(function: Any, signature: tuple[Any, ...]) -> Callable[..., Any]:
    # A name of its own gives each signature its own cache file, so processes do not race for one.
    clone = FunctionType(function.__code__, function.__globals__, function.__name__)
    clone.__qualname__ += "_" + _digest(repr(signature).encode())
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(clone)
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        pass  # Nowhere to write: compile on every start.
    finally:
        numba.config.CACHE_DIR = theirs
    _dispatchers.append(dispatcher)
    try:
        return dispatcher.compile(signature)
    except (EOFError, pickle.UnpicklingError):
        dispatcher.recompile()  # A power cut damaged the cache, and this empties it.
        return dispatcher.compile(signature)


@functools.cache
def _cache_folder() -> str:
    """A folder for this exact source, because numba notices edits only in a kernel's own file."""
    package = Path(__file__).parents[1]
    folders = ("common", "plants", "controllers")
    sources = sorted(path for folder in folders for path in (package / folder).rglob("*.py"))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("rigloop")
    return os.path.join(root, _digest(b"".join(path.read_bytes() for path in sources)))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
