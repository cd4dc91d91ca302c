"""The 16 episodes that a fuzzy controller learns on: the paper's, or stretches of a recording."""

import itertools

import numpy as np

from ...common.errors import InputError, unknown
from ...common.files import PathLike
from ...common.kernels import Array
from ...common.tables import TIME, read_table
from ...plants import traffic
from ...plants.car import KMH, Car
from ...plants.plant import Draw
from .episodes import decision_count, decision_ticks
from .rules import Rules

COUNT = 16
COLUMNS = {
    "time": ("s", TIME),
    "gap": ("m", r"(gap|distance|range|spacing)(_.*)?"),
    "speed": ("m/s", r"(own_|ego_|follower_)?(speed|velocity|v)(_(?!lead).*)?"),
    "lead_speed": ("m/s", r"lead(er)?_?(speed|velocity|v)(_.*)?|(speed|velocity|v)_lead.*"),
}


def paper_problems(plant: Car, random: np.random.Generator) -> Draw:
    """Four lead speeds, two starting gaps and two bands. The follower starts at 30 km/h."""
    cases = itertools.product((20, 30, 50, 60), (10, 50), ((10, 15), (30, 45)))
    draws = []
    for lead, gap, (near, far) in cases:
        road = {"lead": "constant", "lead_speed": lead * KMH}
        start = {"start_gap": gap, "start_speed": 30 * KMH}
        aim = {"standstill_gap": (near + far) / 2, "band": (far - near) / 2, "headway": 0}
        draws.append(plant.adjusted({**road, **start, **aim}).draw(random, 1))
    tables, outsides = (np.concatenate([draw[part] for draw in draws]) for part in (1, 2))
    return Draw(draws[0].like, tables, outsides)


def read_driving(path: PathLike, columns: str) -> tuple[Array, Array]:
    """A recording's times, and its gaps, speeds and lead speeds. `columns` is `OURS=THEIRS,...`."""
    pairs = (pair.partition("=") for pair in columns.split(",") if pair.strip())
    chosen = {ours.strip().lower(): theirs.strip() for ours, _, theirs in pairs}
    for name in set(chosen) - set(COLUMNS):
        raise unknown("column in expert_columns", name, COLUMNS)
    table = read_table(path)
    times, *values = (
        table.column(
            f"the {name}",
            *kind,
            chosen.get(name, ""),
            f"choose with --set expert_columns={name}=NAME",
        )
        for name, kind in COLUMNS.items()
    )
    times, (gaps, *speeds) = table.complete_rows(times, values, longest_gap=30)
    if gaps.min() <= 0:
        raise InputError(f"{path}: every gap must be positive, but one is {gaps.min():g} m")
    return times, np.vstack([gaps, traffic.checked_speeds(path, np.array(speeds))])


def recorded_problems(
    plant: Car, law: Rules, path: PathLike, columns: str, random: np.random.Generator
) -> tuple[Draw, Array]:
    """Episodes that start where the driver was and replay the lead, and the driver's own steps."""
    times, recorded = read_driving(path, columns)
    draw, interval = plant.draw(random, COUNT, vary=False), decision_ticks(plant) / plant.rate
    decisions = np.arange(decision_count(plant) + 1) * interval
    if times[-1] < decisions[-1]:
        raise InputError(
            f"{path}: holds {times[-1]:g} s of driving, less than an episode of {decisions[-1]:g} s; "
            "record more, or --set duration lower"
        )
    starts = np.linspace(0, times[-1] - decisions[-1], COUNT)[:, None]
    gap, speed, lead = (np.interp(starts + decisions, times, column) for column in recorded)
    outputs = np.diff(speed) / interval / law.per_output
    steps = np.stack(
        [*law.inputs(plant.body(), (gap[:, :-1], speed[:, :-1], lead[:, :-1])), outputs], axis=-1
    )

    rows = np.arange(draw.outside.shape[1]) * plant.outside_period
    replayed = np.interp(starts + rows, times, recorded[2])
    draw.starts[:, :3] = np.column_stack([gap[:, 0], speed[:, 0], lead[:, 0]])
    outside = traffic.as_forces(replayed, 0 * replayed, plant.outside_period)
    return draw._replace(outside=outside), steps
