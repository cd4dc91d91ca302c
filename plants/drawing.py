"""How a plant describes its own picture. Coordinates are metres, with y upwards."""

from typing import Literal, NamedTuple

Point = tuple[float, float]


class Shape(NamedTuple):
    """A `line` is `size` thick, a `disc` has that radius, and an `area` is a filled polygon."""

    kind: Literal["line", "disc", "area", "text"]
    points: tuple[Point, ...]
    role: Literal["frame", "body", "second", "motor", "goal"]  # which picks the theme's colour
    size: float = 0.0
    text: str = ""


class Drawing(NamedTuple):
    corners: tuple[Point, Point]  # the lower left and upper right of what must be in view
    shapes: list[Shape]  # from the back to the front


def box(left: float, bottom: float, right: float, top: float) -> tuple[Point, ...]:
    return (left, bottom), (right, bottom), (right, top), (left, top)
