"""The options that several commands share."""

from typing import Annotated

from typer import Option

Plant = Annotated[
    str | None,
    Option("--plant", metavar="P", help="A preset or a TOML file, in place of the usual plant."),
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="Change a setting. `rigloop list NAME` shows them all."
    ),
]
Threads = Annotated[
    int | None, Option(metavar="N", help="Use this many threads, and not every core.")
]
Force = Annotated[bool, Option("--force", help="Replace a file that exists.")]
Json = Annotated[bool, Option("--json", help="Write the result as one JSON object.")]


def settings_from(assignments: list[str] | None) -> dict[str, str]:
    from ..common.settings import parse_assignments

    return parse_assignments(assignments or ())
