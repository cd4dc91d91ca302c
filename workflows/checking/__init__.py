"""The contract suites that `rigloop check` runs on a user's plant or controller."""

from typing import NamedTuple


class Finding(NamedTuple):
    check: str  # what should hold
    problem: str | None  # None if it does
