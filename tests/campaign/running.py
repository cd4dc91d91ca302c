"""Deals the faults, injects them one after another, and counts."""

import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections import Counter
from random import Random
from unittest import mock

from .faults import KINDS
from .stage import LAYOUTS, Stage

MOMENTS = {"driving": 15, "arming": 2, "as it was left": 3}  # and their odds


def deal(seed, count, kinds=KINDS, layouts=LAYOUTS):
    """A hand of kinds and moments for each layout. Shuffled decks make sure of the rare kinds."""
    random, hands = Random(seed), {layout: [] for layout in layouts}
    places = {name: [each for each in layouts if each in KINDS[name].layouts] for name in kinds}
    deck = [name for name in kinds if places[name] for _ in range(KINDS[name].weight)]
    decks = (random.sample(deck, len(deck)) for _ in range(count))
    for name in itertools.islice(itertools.chain.from_iterable(decks), count):
        (layout,) = random.choices(places[name], [LAYOUTS[each] for each in places[name]])
        hands[layout].append((name, *random.choices(list(MOMENTS), MOMENTS.values())))
    return {layout: hand for layout, hand in hands.items() if hand}


class Tally:
    def __init__(self):
        self.injected, self.driven, self.seconds = Counter(), Counter(), Counter()
        self.recordings, self.plant_seconds = 0, 0.0


@contextlib.contextmanager
def staged(layout, patience):
    """In a folder of its own, which also holds its sockets, so it can meet no other service."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(contextlib.chdir(folder))
        stack.enter_context(mock.patch.dict(os.environ, XDG_RUNTIME_DIR=folder))
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.0005)
        yield stack.enter_context(contextlib.closing(Stage(layout, patience)))


def run(layout, hand, seed, tally, patience=60.0, log=lambda line: None):
    """Raises the first `Violation`."""
    with staged(layout, patience) as stage:
        for number, (name, moment) in enumerate(hand):
            log(f"{layout} {number}: {name} ({moment})")
            began = time.monotonic()
            try:
                driven = _inject(stage, KINDS[name], moment, Random(f"{seed} {layout} {number}"))
            except AssertionError as violation:
                violation.add_note(f"at or just before {layout} {number}: {name} ({moment})")
                stage.check_errors()
                raise
            tally.injected[name] += 1
            tally.driven[name] += driven
            tally.seconds[name] += time.monotonic() - began
        stage.bring_to("driving")  # It has survived the last one too.
        stage.finish()
        tally.recordings += stage.recordings
        tally.plant_seconds += stage.oracle.now


def _inject(stage, kind, moment, random):
    def prepared():
        """What was prepared may not last through another arming."""
        stage.bring_to("driving")
        armings, done = stage.armings, kind.prepare(stage)
        stage.bring_to("driving")
        return done and stage.armings == armings

    if kind.prepare:
        moment = "driving"
        stage.wait(prepared, "preparing")
    else:
        stage.bring_to(moment)
    stage.dwell(random.uniform(0, 1.0 if moment == "arming" and stage.physical else 0.02), True)
    driven = stage.oracle.driven and stage.plant.in_session and not kind.stops_first
    kind.inject(stage, random)
    stage.dwell(0.02, hurry=True)
    stage.check_errors()
    return driven
