"""The contract that every plant keeps."""

import numpy as np
import pytest
from rigloop import Simulation, catalogue, load_plant
from rigloop.workflows.checking.plant import check_plant


@pytest.fixture(params=catalogue()["plants"])
def plant(request):
    return load_plant(request.param)


def test_it_passes_the_checks_that_a_user_runs(plant):
    findings = dict(check_plant(plant))
    assert len(findings) >= 8
    assert findings == dict.fromkeys(findings)


def test_no_command_acts_beyond_the_limits(plant):
    sim, low, high = Simulation(plant, 0), plant.command.low, plant.command.high
    commands = np.random.default_rng(0).uniform(low, high, 50) * 1e6
    applied = [sim.step(command) or sim.applied for command in commands]
    assert (min(applied), max(applied)) == (low, high)
    assert len(sim.measured) == len(plant.inputs)


def test_a_cut_drops_the_commands_that_are_on_their_way(plant):
    sim = Simulation(plant, 0)
    sim.step(plant.command.high)
    sim.cut()
    assert {sim.step(plant.safe_output) or sim.applied for _ in range(20)} == {plant.safe_output}
