"""Fits a plant or a rig to a CSV file or a recording of its motion."""

from collections.abc import Collection, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from ..common.errors import InputError, blaming
from ..common.figures import check_figure_path, save_figure
from ..common.files import PathLike, check_writable, write_atomically
from ..common.settings import Changes
from ..hil.recording.reader import Recording
from ..hil.serial import wire
from ..hil.serial.sensing import CountingTrack, Modulator
from ..hil.sockets import is_endpoint
from ..hil.telemetry import Event
from ..plants.catalogue import is_rig_file, load_plant, load_rig
from ..plants.identification.columns import Columns, read_columns
from ..plants.identification.files import fitted_text
from ..plants.identification.fit import Fit, check_not_degrees, fit
from ..plants.identification.model import Model
from ..plants.identification.plot import Comparison, comparison_figure
from ..plants.identification.prediction import predict
from ..plants.identification.record import Stretch, joined
from ..plants.plant import Plant
from ..plants.rig import Rig
from .recordings import as_csv, is_recording


class Identification(msgspec.Struct, frozen=True, kw_only=True):
    plant: Plant  # as fitted
    parameters: dict[str, float]
    given: dict[str, float]
    deviations: dict[str, float]  # standard ones, given those parameters that have none
    inseparable: list[list[str]]
    columns: dict[str, str]
    unexplained: float
    rmse: float  # of 0.25 s predictions, on the record that was fitted
    rmse_before: float
    check_rmse: float | None
    check_rmse_before: float | None
    warnings: list[str]
    output: str | None
    plot: str | None


def identify(
    file: PathLike,
    plant: PathLike | Plant,
    output: PathLike | None = None,
    *,
    check: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    fixed: Collection[str] = (),
    plot: PathLike | None = None,
    settings: Changes | None = None,
    force: bool = False,
) -> Identification:
    """Fit `plant`, with `settings` changed, to `file`, and test it on `check`.

    Each is a CSV file, or a recording of which the armed stretches are used.
    `columns` maps signals' names to the files' own, and the settings in `fixed` stay as given.
    `output` gets a plant file, or a rig file if `plant` is one, and by default a plot beside it.
    """
    if is_endpoint(plant):
        raise InputError("identify starts from a model: name a preset or a file, not an endpoint")
    plot = _check_outputs(output, plot, [file, check], force)
    rig = load_rig(str(plant), settings) if is_rig_file(plant) else None
    given = Model(rig.plant, rig.bare_motor) if rig else Model(load_plant(plant, settings))
    paths = [file] if check is None else [file, check]
    tables = [_read(path, given.plant, columns or {}) for path in paths]
    rigs = [rig and _as_run(rig, path) for path in paths]
    stretches = [
        with_duties(ran, table.stretch) if ran else table.stretch
        for ran, table in zip(rigs, tables, strict=True)
    ]
    records = []
    for path, stretch in zip(paths, stretches, strict=True):
        with blaming(path):
            records.append(joined(given.plant, [stretch]))
    with blaming(file):
        found = fit(given.plant, stretches[:1], motor=given.motor, fixed=fixed)
    comparisons = []
    for path, stretch, record in zip(paths, stretches, records, strict=True):
        with blaming(path):
            predictions = predict(given, record), predict(found.model, record)
            check_not_degrees(found.model, stretch)
        comparisons.append(Comparison(Path(path).name, record, *predictions))

    warnings = [*_rows_left_out(paths, tables), *found.warnings]
    if output is not None:
        lag = lag_of(found, rigs[0]) if rigs[0] and is_recording(file) else {}
        text, changes = fitted_text(found, rig, lag)
        write_atomically(Path(output), text.encode())
        warnings += changes
    if plot is not None:
        save_figure(comparison_figure(given.plant, comparisons), Path(plot))
    return Identification(
        plant=found.plant,
        parameters=found.parameters,
        given={name: given.value(name) for name in found.parameters},
        deviations=found.deviations,
        inseparable=found.inseparable,
        columns=tables[0].names,
        unexplained=found.unexplained,
        rmse=comparisons[0].after.rmse,
        rmse_before=comparisons[0].before.rmse,
        check_rmse=None if check is None else comparisons[1].after.rmse,
        check_rmse_before=None if check is None else comparisons[1].before.rmse,
        warnings=warnings,
        output=None if output is None else str(output),
        plot=None if plot is None else str(plot),
    )


def _read(path: PathLike, plant: Plant, columns: Mapping[str, str]) -> Columns:
    with as_csv(path, armed=True) as table:
        return read_columns(table, plant, columns)


def _as_run(rig: Rig, path: PathLike) -> Rig:
    """A recording has the delay that the bridge kept, which may be more than the file's."""
    if is_recording(path):
        recording = Recording(path)
        events = (item for item in recording if isinstance(item, Event) and item.name == "setup")
        for setup in map(recording.setup, events):
            if setup.rig:
                plant = rig.plant.adjusted({"delay": setup.rig.delay})
                return msgspec.structs.replace(rig, plant=plant)
    return rig


def with_duties(rig: Rig, stretch: Stretch) -> Stretch:
    """`stretch`, with the duties that the bridge made of its commands for the rig file's `rig`.

    The bridge allows for back-EMF and dead band with the very constants that are in doubt, so only
    the duty says what the motor was given.
    """
    if rig.drive:
        return stretch  # It is given the forces themselves.
    plant, signals = rig.plant, stretch.signals
    tracks = [
        CountingTrack(*pair, plant.rate) for pair in zip(plant.sensors, rig.sensors, strict=True)
    ]
    drive, duties = Modulator(rig, tracks[plant.motor_sensor]), []
    times, commands = np.asarray(stretch.times), np.asarray(signals[plant.command.name])
    speed = plant.states[plant.motor_speed].name  # A car reports this in place of its wheel.
    motion = np.column_stack([signals.get(s.name, signals.get(speed, 0)) for s in plant.sensors])
    grain = [sensor.sign * sensor.step for sensor in rig.sensors]
    counts = np.rint((motion - motion[0]) / grain).astype(int).tolist()
    steps = [None, *np.diff(times).tolist()]
    forces = commands.clip(plant.command.low, plant.command.high).tolist()
    for seconds, row, values, force in zip(steps, counts, motion.tolist(), forces, strict=True):
        for track, count, value in zip(tracks, row, values, strict=True):
            if track.signal.name in signals:
                reading: Any = SimpleNamespace(**{str(track.sensor.channel): count})
                track.update(reading, seconds if seconds and seconds * plant.rate < 5 else None)
            else:
                track.rate = value
        state = plant.assembled(values, [track.rate for track in tracks])
        duties.append(drive.duty(force, state=state) / wire.FULL_DUTY)
    return Stretch(times, {**signals, plant.command.name: duties})


def lag_of(found: Fit, rig: Rig) -> dict[str, float]:
    """The fitted delay that follows the board, if `rig` has the delay that its bridge kept.

    Put down to the link, it would make the bridge wait that much longer on top.
    """
    link = rig.plant.delay - rig.motor.lag
    return {"motor.lag": round(max(found.plant.delay - link, 0.0), 4)}


def _check_outputs(
    output: PathLike | None, plot: PathLike | None, inputs: list[PathLike | None], force: bool
) -> PathLike | None:
    """Where the plot goes, once both files are known to be writable."""
    if output is not None:
        check_writable(Path(output), force)
        plot = Path(output).with_suffix(".png") if plot is None else plot
    if plot is not None:
        check_figure_path(Path(plot), force)
    taken = [Path(path).resolve() for path in (*inputs, plot) if path is not None]
    if output is not None and Path(output).resolve() in taken:
        raise InputError(
            f"{output} is also a record or the plot; name another, such as fitted.toml"
        )
    return plot


def _rows_left_out(paths: list[PathLike], tables: list[Columns]) -> list[str]:
    return [
        f"{path}: left out {table.left_out} rows that lack a value or repeat a time."
        for path, table in zip(paths, tables, strict=True)
        if table.left_out
    ]
