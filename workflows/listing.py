"""What rigloop comes with."""

from typing import Any

import msgspec

from ..common.files import PathLike
from ..controllers.files import shipped_names
from ..controllers.recipes import RECIPES
from ..plants.catalogue import PRESETS, load_plant


def catalogue() -> dict[str, dict[str, str]]:
    """The names of the `plants`, `recipes` and shipped `controllers`, each with a summary."""
    recipes = {name: recipe.summary for name, recipe in RECIPES.items()}
    return {
        "plants": {name: summary for name, (summary, _) in PRESETS.items()},
        "controllers": {name: recipes[name] for name in shipped_names()},
        "recipes": recipes,
    }


def settings_of(name: PathLike) -> dict[str, Any]:
    """Every setting of a recipe or a plant, with its value."""
    groups = RECIPES[str(name)][:0:-1] if str(name) in RECIPES else (load_plant(name),)
    values = {
        key: value for group in groups for key, value in msgspec.structs.asdict(group).items()
    }
    return {key: value for key, value in values.items() if key != "automatic"}
