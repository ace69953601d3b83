"""The stopping rule on drawn times: how often it is wrong, with no device at all."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from uvkbench.engine.race import rounds
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.timing.sampling import Sampler
from uvkbench.engine.trial import Conditions, Trial

NOISES = {
    "steady": lambda generator: 0.01 * generator.standard_normal(),
    "wild outliers": lambda generator: np.clip(0.05 * generator.standard_cauchy(), -3, 3),
    "two speeds": lambda generator: (
        math.log(generator.choice([1, 2], p=[0.7, 0.3])) + 0.03 * generator.standard_normal()
    ),
}


@pytest.fixture
def is_called_slower(monkeypatch):
    """Races two costs on a device that drifts twofold, on a clock that only their turns advance."""
    clock, generator = [0.0], np.random.default_rng(0)
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    monkeypatch.setattr(rounds.thermal, "wait_until_cool", lambda _: None)
    monkeypatch.setattr(rounds.Race, "look_for_sharing", lambda _: None)
    monkeypatch.setattr(rounds.Race, "_place_anew", lambda *_: True)
    device = type("Device", (), {"capabilities": SimpleNamespace(is_software=True)})()

    def race(cost, noise):
        def take_turn(entrant, number, follows_itself):
            clock[0], entrant.spent = clock[0] + 0.005, entrant.spent + 0.005
            time = costs[entrant] * math.exp(noise(generator)) * 2 ** abs(math.sin(3 * clock[0]))
            entrant.times[number] = time
            entrant.sampler.durations += [time] * 3
            return True

        costs = {
            Entrant(device, Trial(Conditions(), "vulkan"), _sampler=Sampler("", False, 1)): one for one in (100, cost)
        }
        monkeypatch.setattr(Entrant, "take_turn", take_turn)
        race = rounds.Race(list(costs), Rule.for_ranking(0.02, True, 3, 3))
        race._order.seed(int(generator.integers(1 << 30)))
        race.run()
        return [race.ratio(one, race.yardstick(one)).low > 1 + race.rule.threshold for one in costs]

    return race


@pytest.mark.parametrize("noise", NOISES)
def test_twins_seldom_have_a_winner(is_called_slower, noise):
    assert sum(any(is_called_slower(100, NOISES[noise])) for _ in range(300)) <= 3


@pytest.mark.parametrize("noise", NOISES)
def test_half_as_much_work_again_is_nearly_always_slower(is_called_slower, noise):
    assert sum(is_called_slower(150, NOISES[noise]) == [False, True] for _ in range(100)) >= 99
