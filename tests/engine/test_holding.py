import random
from types import SimpleNamespace

import pytest
from own_shaders import adding, write_shader

import uvkbench
from uvkbench import random_array
from uvkbench.engine import heats, stages
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.finish import run_race
from uvkbench.engine.race.rounds import Race
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.running.holding import holding, unload
from uvkbench.engine.trial import Conditions, Trial


# Each kernel takes 0.8 MB, and the budget is for what comes on top of the largest.
@pytest.mark.parametrize(("budget", "most_held"), [(1 << 30, 5), (1 << 20, 2)])
def test_kernels_take_turns_in_any_order_within_the_memory_budget(tmp_path, monkeypatch, budget, most_held):
    with uvkbench.open_device("lavapipe:8") as device:
        monkeypatch.setattr(type(device), "memory_budget", budget)
        entrants = [Entrant(device, Trial(Conditions(), "vulkan")) for _ in range(5)]
        for number, trial in enumerate(entrant.trial for entrant in entrants):
            kernel = adding(write_shader(tmp_path), random_array(100_000 + number))
            stages.screen(device, stages.bind(device, kernel, trial), trial)
        for entrant in random.Random(0).sample(entrants * 2, 10):
            assert entrant.take_turn(len(entrant.times), follows_itself=False)
        assert sum(holding(device).has(entrant.work, "vulkan") for entrant in entrants) == most_held
        entrants = [Entrant(device, entrant.trial) for entrant in entrants]
        timings = run_race(Race(entrants, Rule()), lambda *_: pytest.fail("an output changed"))
    assert [entrant.error for entrant in entrants] == [None] * 5
    assert all(len(timings[entrant].durations) >= 2 for entrant in entrants)


def test_an_array_may_change_once_its_kernel_is_bound(lavapipe, tmp_path):
    x, trial = random_array(500).copy(), Trial(Conditions(), "vulkan")
    bound = stages.bind(lavapipe, adding(write_shader(tmp_path), x), trial)
    x[:] = 0
    stages.verify(lavapipe, bound, trial)
    unload(lavapipe, trial.work, "vulkan")
    assert trial.seal.checked_runs


def test_arrays_that_waiting_trials_share_count_once():
    assert heats.fits_on_host([SimpleNamespace(inputs={"shared": heats._HOST_BYTES * 3})] * 10)
    assert not heats.fits_on_host([SimpleNamespace(inputs={key: heats._HOST_BYTES}) for key in "abc"])
