"""Runs one paper's reproduction, and writes its table and figures."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from ...common.errors import InputError, unknown
from ...common.figures import save_figure
from ...common.files import PathLike, check_writable, write_atomically
from ...common.settings import Seed, checked
from ..evaluation import thread_count
from . import cacrl, fuzzy, swarm
from .study import Row, Study

PAPERS: dict[str, Mapping[str, Any]] = {
    "swarm": swarm.EXPERIMENTS,
    "fuzzy": fuzzy.EXPERIMENTS,
    "cacrl": cacrl.EXPERIMENTS,
}
Runs = Annotated[int, Meta(ge=2, le=10_000)]


class Reproduction(msgspec.Struct, frozen=True):
    folder: Path
    rows: list[Row]

    headings: ClassVar = ("Measure", "Paper", "rigloop", "95% interval", "Runs")


def reproduce(
    paper: str,
    folder: PathLike | None = None,
    *,
    full: bool = False,
    runs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    force: bool = False,
    on_progress: Callable[[str, float], None] = lambda stage, done: None,
) -> Reproduction:
    """Rerun the experiments of "swarm", "fuzzy" or "cacrl", into `folder` or reproduce-PAPER.

    `full` takes the paper's own counts, and `runs` sets how often each experiment is repeated.
    Files that exist are replaced only with `force`.
    """
    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    runs = None if runs is None else checked("runs", runs, Runs)
    study = Study(full, runs, checked("seed", seed, Seed), thread_count(threads), on_progress)
    folder = Path(f"reproduce-{paper}" if folder is None else folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from None
    for name in ("table.md", *PAPERS[paper]):
        check_writable(folder / name, force)

    for name, experiment in PAPERS[paper].items():
        save_figure(experiment(study), folder / name)
    lines = [Reproduction.headings, ["---"] * 5, *(row.cells() for row in study.rows)]
    write_atomically(
        folder / "table.md", "".join(f"| {' | '.join(line)} |\n" for line in lines).encode()
    )
    return Reproduction(folder, study.rows)
