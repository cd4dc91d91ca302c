"""The contract that every plant keeps."""

import msgspec
import numpy as np
import pytest
from rigloop import Simulation, catalogue, load_plant
from rigloop.plants.catalogue import AnyPlant


@pytest.fixture(params=catalogue()["plants"])
def plant(request):
    return load_plant(request.param)


def trajectory(plant, seed, scale=1):
    sim, command = Simulation(plant, seed), plant.command
    commands = np.random.default_rng(0).uniform(command.low, command.high, 50) * scale
    return np.array([sim.step(value) or (sim.applied, *sim.measured) for value in commands])


def test_a_seed_gives_the_same_finite_trajectory(plant):
    first = trajectory(plant, 3)
    assert first.shape == (50, 1 + len(plant.inputs))
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, trajectory(plant, 3))


def test_the_command_moves_it(plant):
    assert (trajectory(plant, 3)[-1, 1:] != trajectory(plant, 3, scale=0)[-1, 1:]).any()


def test_no_command_acts_beyond_the_limits(plant):
    applied = trajectory(plant, 0, scale=1e6)[:, 0]
    assert (applied.min(), applied.max()) == (plant.command.low, plant.command.high)


def test_a_cut_drops_the_commands_that_are_on_their_way(plant):
    sim = Simulation(plant, 0)
    sim.step(plant.command.high)
    sim.cut()
    assert {sim.step(plant.safe_output) or sim.applied for _ in range(20)} == {plant.safe_output}


def test_episodes_start_inside_the_limits(plant):
    stages = plant.stages()
    assert all(stages.allows(tuple(x)) for x in plant.draw(np.random.default_rng(0), 50).starts)


def test_its_settings_survive_storage(plant):
    assert msgspec.json.decode(msgspec.json.encode(plant), type=AnyPlant) == plant
