"""Finds a plant by its preset's name or in a TOML file."""

from typing import TypeAlias

from ..common.errors import InputError, unknown
from ..common.files import PathLike, is_file_name
from ..common.settings import Changes, beside, read_settings
from . import acrobot, car, cartpole, mountain_car, pendulum
from .plant import Plant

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
    else:
        base, changes = read_settings(name, "plant", example="acrobot")
        try:
            preset = _preset(base)
            plant = preset.adjusted(beside(name, changes, preset.file_settings))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return plant.adjusted(settings) if settings else plant


def _preset(name: str) -> Plant:
    if name not in PRESETS:
        raise unknown("plant", name, PRESETS)
    return PRESETS[name][1]
