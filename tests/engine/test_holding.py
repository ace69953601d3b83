import random

import pytest
from own_shaders import adding, write_shader

import uvkbench
from uvkbench import random_array
from uvkbench.engine import host_memory
from uvkbench.engine.holding import holding
from uvkbench.engine.trial import Conditions, Trial


@pytest.mark.parametrize(("budget", "most_held"), [(1 << 30, 5), (2 << 20, 2)])
def test_kernels_take_turns_in_any_order_within_the_memory_budget(tmp_path, monkeypatch, budget, most_held):
    with uvkbench.open_device("lavapipe:8") as device:
        monkeypatch.setattr(type(device), "memory_budget", budget)
        trials = [Trial(device, Conditions(budget=0.001)) for _ in range(5)]
        for number, trial in enumerate(trials):
            trial.bind(adding(write_shader(tmp_path), random_array(100_000 + number)))
            trial.verify(screen=True)
        for trial in random.Random(0).sample(trials * 2, 10):
            trial.sample(one_batch=True)
        assert sum(holding(device).has(trial.bound, "vulkan") for trial in trials) == most_held
    assert all(len(trial.samples.durations) >= 2 for trial in trials)


def test_an_array_may_change_once_its_kernel_is_bound(lavapipe, tmp_path):
    x, trial = random_array(500).copy(), Trial(lavapipe, Conditions(budget=0.001))
    trial.bind(adding(write_shader(tmp_path), x))
    x[:] = 0
    trial.verify()
    trial.unload()
    assert trial.checked_runs


def test_arrays_that_waiting_trials_share_count_once():
    shared = {0: host_memory.BUDGET_BYTES * 3}
    assert not host_memory.is_over_budget([shared] * 10)
    assert host_memory.is_over_budget([{number: host_memory.BUDGET_BYTES} for number in range(3)])
