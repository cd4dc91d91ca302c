"""Fits a plant or a rig to a CSV file of its motion."""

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
from ..hil.serial import wire
from ..hil.serial.sensing import Drive, Track
from ..hil.sockets import is_endpoint
from ..plants.catalogue import is_rig_file, load_plant, load_rig
from ..plants.identification.columns import Columns, read_columns
from ..plants.identification.files import fitted_text
from ..plants.identification.fit import check_not_degrees, fit
from ..plants.identification.model import Model
from ..plants.identification.plot import Comparison, comparison_figure
from ..plants.identification.prediction import predict
from ..plants.identification.record import Stretch, joined
from ..plants.plant import Plant
from ..plants.rig import Rig


class Identification(msgspec.Struct, frozen=True, kw_only=True):
    plant: Any  # the fitted Plant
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
    """Fit `plant`, with `settings` changed, to the CSV `file`, and test it on the one in `check`.

    `columns` maps signals' names to the files' own, and the settings in `fixed` stay as given.
    `output` gets a plant file, or a rig file if `plant` is one, and by default a plot beside it.
    """
    if is_endpoint(plant):
        raise InputError("identify starts from a model: name a preset or a file, not an endpoint")
    plot = _check_outputs(output, plot, [file, check], force)
    rig = load_rig(str(plant), settings) if is_rig_file(plant) else None
    given = Model(rig.plant, rig.motor) if rig else Model(load_plant(plant, settings))
    paths = [file] if check is None else [file, check]
    tables = [read_columns(path, given.plant, columns or {}) for path in paths]
    stretches = [with_duties(rig, table.stretch) if rig else table.stretch for table in tables]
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
        text, changes = fitted_text(found, given.plant, plant, settings or {})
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


def with_duties(rig: Rig, stretch: Stretch) -> Stretch:
    """`stretch`, with the duties that the bridge made of its commands for the rig file's `rig`.

    The bridge allows for back-EMF and dead band with the very constants that are in doubt, so only
    the duty says what the motor was given.
    """
    plant, signals = rig.plant, stretch.signals
    signal, sensor = plant.sensors[plant.motor_sensor], rig.sensors[plant.motor_sensor]
    track = Track(signal, sensor, plant.rate)
    drive, duties = Drive(rig, track), []
    times, commands = np.asarray(stretch.times), np.asarray(signals[plant.command.name])
    sensed = signal.name in signals  # A car reports its wheel's tracked speed instead.
    motion = np.asarray(signals[signal.name if sensed else plant.states[plant.motor_speed].name])
    counts = np.rint(sensor.sign * (motion - motion[0]) / sensor.step).astype(int).tolist()
    steps = [None, *np.diff(times).tolist()]
    forces = commands.clip(plant.command.low, plant.command.high).tolist()
    for seconds, count, value, force in zip(steps, counts, motion.tolist(), forces, strict=True):
        if sensed:
            reading: Any = SimpleNamespace(**{str(sensor.channel): count})
            track.update(reading, seconds if seconds and seconds * plant.rate < 5 else None)
        else:
            track.rate = value
        duties.append(drive.duty(force) / wire.FULL_DUTY)
    return Stretch(times, {**signals, plant.command.name: duties})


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
