"""Reading within a size limit, and writing so that a file is either whole or untouched."""

import itertools
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .errors import InputError, RigloopError

PathLike = str | os.PathLike[str]


def is_file_name(name: PathLike) -> bool:
    """Whether something that is no built-in name was meant as a file."""
    return os.path.exists(name) or any(mark in str(name) for mark in "./\\")


def read_bytes(path: PathLike, megabytes: int) -> bytes:
    limit = megabytes << 20
    try:
        with open(os.fspath(path), "rb") as file:
            size = os.path.getsize(path) if os.path.isfile(path) else limit  # A pipe has none.
            data = b"" if size > limit else file.read(size + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{path}: not a possible name for a file") from None
    if max(size, len(data)) > limit:
        raise InputError(f"{path}: larger than the limit of {megabytes} MB")
    return data


def read_text(path: PathLike, megabytes: int) -> str:
    try:
        return read_bytes(path, megabytes).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def check_writable(path: Path, force: bool) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a regular file; name a file to write")
        if path.exists() and not force:
            raise InputError(f"{path} exists; add --force to replace it")
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror}") from None


def unused(path: Path, *endings: str) -> Path:
    """`path` with the first of `endings`, numbered until no file has that name with any of them."""
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    stems = (f"{path.with_suffix('')}{number}{path.suffix}" for number in numbers)
    choices = ([Path(stem + ending) for ending in endings or [""]] for stem in stems)
    return next(paths[0] for paths in choices if not any(map(Path.exists, paths)))


def write_atomically(path: Path, data: bytes | Iterable[bytes], mode: int = 0o666) -> None:
    draft = path.with_name(f".rigloop-{os.urandom(6).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise RigloopError(f"{path}: cannot write it: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
