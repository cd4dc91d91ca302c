"""Controller files: a NumPy archive of a JSON header and arrays. Reading one never runs code."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np

from ..common.errors import InputError, unknown
from ..common.files import PathLike, is_file_name, read_bytes, write_atomically
from ..common.kernels import Array
from ..plants.catalogue import AnyPlant
from ..plants.plant import Plant, Rate, Signal
from .method import Method
from .swarm.rbf_lqr import RbfLqr

FORMAT = 1
MAX_MEGABYTES = 512  # packed or unpacked
SHIPPED = Path(__file__).with_name("shipped")

AnyMethod: TypeAlias = RbfLqr


class Origin(msgspec.Struct, frozen=True):
    """What makes the same controller again."""

    recipe: str
    seed: int
    settings: dict[str, Any]
    complete: bool = True  # False if training was interrupted


class _Version(msgspec.Struct):
    format: int


class _Header(_Version):
    inputs: tuple[Signal, ...]
    output: Signal
    rate: Rate
    method: AnyMethod
    plant: AnyPlant
    origin: Origin


@dataclass(frozen=True, eq=False)
class ControllerFile:
    """A trained controller, as data."""

    name: str
    plant: Plant  # the one that it was trained for, and that its estimator and LQR assume
    method: Method
    rate: float  # Hz, the slowest that it runs at
    weights: Array
    origin: Origin

    def check_runs_on(self, plant: Plant) -> None:
        plant.check_fits(self.plant, self.name)
        if plant.rate < self.rate * (1 - 1e-9):
            raise InputError(
                f"{self.name} was trained to act {self.rate:g} times a second and is not safe at "
                f"{plant.rate:g} Hz; run it at {self.rate:g} Hz or faster, or train it for that rate"
            )

    def to_bytes(self) -> bytes:
        parts: tuple[Any, ...] = (self.rate, self.method, self.plant, self.origin)
        header = _Header(FORMAT, self.plant.inputs, self.plant.command, *parts)
        buffer = io.BytesIO()
        text = np.frombuffer(msgspec.json.encode(header), np.uint8)
        np.savez_compressed(buffer, header=text, weights=self.weights)
        return buffer.getvalue()

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> "ControllerFile":
        try:
            arrays = _unpacked(data)
            text, weights = arrays["header"].tobytes(), arrays["weights"]
            if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
                raise InputError(f"it has format {version}, and this rigloop reads format {FORMAT}")
            header = msgspec.json.decode(text, type=_Header)
            plant, count = header.plant, header.method.weight_count(header.plant)
            if (header.inputs, header.output) != (plant.inputs, plant.command):
                raise InputError("its signals are not those of its plant")
            if (
                weights.dtype != float
                or weights.shape != (count,)
                or not np.isfinite(weights).all()
            ):
                raise InputError(f"it needs {count} finite weights")
        except (InputError, msgspec.MsgspecError) as error:
            raise InputError(f"{name}: not a usable controller file: {error}") from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            LookupError,
            ValueError,
            EOFError,
            OSError,
            RuntimeError,
            MemoryError,
        ):
            raise InputError(f"{name}: damaged, or not a controller file") from None
        return cls(name, plant, header.method, header.rate, weights, header.origin)


def _unpacked(data: bytes) -> dict[str, Array]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MEGABYTES << 20:
            raise InputError(f"it unpacks to more than the limit of {MAX_MEGABYTES} MB")
        return {
            entry.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(entry)))
            for entry in archive.namelist()
        }


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.npz"))


def read_controller(name: PathLike | ControllerFile) -> ControllerFile:
    """A shipped controller by its name, or any other by its path."""
    if isinstance(name, ControllerFile):
        return name
    if str(name) in shipped_names():
        path: PathLike = SHIPPED / f"{name}.npz"
    elif is_file_name(name):
        path = name
    else:
        raise unknown("controller", str(name), shipped_names())
    return ControllerFile.from_bytes(read_bytes(path, MAX_MEGABYTES), str(name))
