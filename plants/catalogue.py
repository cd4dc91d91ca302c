"""Finds a plant by its preset's name or in a TOML file."""

import os
from typing import TypeAlias

from ..common.errors import blaming, unknown
from ..common.files import PathLike, is_file_name, read_text
from ..common.settings import Changes, beside, read_settings, read_toml
from . import acrobot, car, cartpole, mountain_car, pendulum
from .plant import Plant
from .rig import Rig, Source, build_rig, is_rig

AnyPlant: TypeAlias = (
    acrobot.Acrobot | pendulum.Pendulum | cartpole.CartPole | mountain_car.MountainCar | car.Car
)
PRESETS = acrobot.PRESETS | pendulum.PRESETS | cartpole.PRESETS | mountain_car.PRESETS | car.PRESETS


def load_plant(name: PathLike | Plant, settings: Changes | None = None) -> Plant:
    """The plant of a preset or a TOML file, with `settings` changed."""
    if isinstance(name, Plant):
        plant = name
    elif str(name) in PRESETS or not is_file_name(str(name)):
        plant = _preset(str(name))
    elif is_rig_file(name):
        return load_rig(name, settings).plant
    else:
        base, changes = read_settings(name, "plant", example="acrobot")
        with blaming(name):
            preset = _preset(base)
            plant = preset.adjusted(beside(name, changes, preset.file_settings))
    return plant.adjusted(settings) if settings else plant


def is_rig_file(name: object) -> bool:
    named = (
        isinstance(name, str | os.PathLike) and str(name) not in PRESETS and os.path.isfile(name)
    )
    return named and is_rig(read_toml(str(name)))


def load_rig(path: PathLike, settings: Changes | None = None) -> Rig:
    """The rig of a rig file, with `settings` changed. A table's are dotted, as in `motor.sign`."""
    return rig_from_text(read_text(path, megabytes=1), path, settings)


def rig_from_text(text: str, path: PathLike, settings: Changes | None = None) -> Rig:
    base, changes = read_settings(path, "plant", example="pendulum", text=text)
    with blaming(path):
        preset = _preset(base)
        changes = beside(path, changes, preset.file_settings) | dict(settings or {})
        return build_rig(str(path), preset, changes, Source(text, dict(settings or {})))


def _preset(name: str) -> Plant:
    if name not in PRESETS:
        raise unknown("plant", name, PRESETS)
    return PRESETS[name][1]
