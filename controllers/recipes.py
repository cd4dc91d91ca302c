"""Recipes: a plant, a method and a way to train it. Each shipped controller comes from one."""

from pathlib import Path
from typing import NamedTuple

from ..common.errors import InputError, unknown
from ..common.files import PathLike, is_file_name
from ..common.settings import Changes, changed, read_settings, shared_out
from ..plants.catalogue import load_plant
from ..plants.plant import Plant
from .learner import Learner
from .method import Method
from .swarm.rbf_lqr import RbfLqr
from .swarm.search import SwarmSearch


class Recipe(NamedTuple):
    summary: str
    plant: Plant
    method: Method
    learner: Learner

    def adjusted(self, changes: Changes) -> "Recipe":
        learner, method, plant = shared_out(changes, self.learner, self.method, self.plant)
        return self._replace(
            plant=self.plant.adjusted(plant),
            method=changed(self.method, method),
            learner=changed(self.learner, learner),
        )


RECIPES = {
    "acrobot-swarm": Recipe(
        "swarm-searched RBF swing-up, LQR catch", load_plant("acrobot"), RbfLqr(), SwarmSearch()
    ),
}


def load_recipe(name: PathLike, plant: PathLike | Plant | None, settings: Changes) -> Recipe:
    """The recipe of a name or a TOML file, on `plant` if one is given, with `settings` changed."""
    if str(name) in RECIPES or not is_file_name(name):
        return _named(str(name), plant).adjusted(settings)
    base, changes = read_settings(name, "recipe", example="acrobot-swarm")
    try:
        if own := str(changes.pop("plant", "")):
            beside = Path(name).parent / own
            plant = plant or (beside if beside.is_file() else own)
        recipe = _named(base, plant).adjusted(changes)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return recipe.adjusted(settings)


def _named(name: str, plant: PathLike | Plant | None) -> Recipe:
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]._replace(plant=load_plant(plant)) if plant else RECIPES[name]
