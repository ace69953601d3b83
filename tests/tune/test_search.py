"""The search and the contest, with tables standing in for the device."""

import csv
import itertools
import math
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, strategies as st

from uvkbench.engine.policies.tune.contest import FINALISTS, Contest
from uvkbench.engine.policies.tune.schedule import Search, Stop, portable_candidates, run_searches
from uvkbench.engine.policies.tune.search import RACED_IN_FULL, explore

NO_DEADLINE = math.inf


def explored(configurations, time_of, seed=0):
    times = {}
    for index in explore(configurations, times, seed):
        assert index not in times
        times[index] = time_of(index)
    return times


class Table:
    """A `Track`. `in_finals` has the times there, where they differ from those of the screening."""

    def __init__(self, times, in_finals=None):
        self.times, self.in_finals, self.finals = times, in_finals or times, []

    def screen(self, index):
        return self.times[index]

    def final(self, indices, deadline):
        self.finals.append(set(indices))
        return {index: self.in_finals[index] for index in indices if self.in_finals[index]}


def searched(track, default=0):
    contest = Contest([{"local_size": index} for index in range(len(track.times))], default)
    contest.search(track, NO_DEADLINE)
    return contest


def test_the_recorded_argmax_space_is_solved_from_a_part_of_it():
    """The table is an exhaustive run on an H100 at n = 2**24. Each reading gets that card's 0.3% of noise."""
    with Path(__file__).with_name("argmax_h100.csv").open(newline="") as file:
        rows = [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
    truth = [row.pop("median_us") for row in rows]
    for seed in range(20):
        noise = random.Random(seed)
        times = explored(rows, lambda index, noise=noise: truth[index] * noise.gauss(1, 0.003), seed)
        finalists = sorted(times, key=times.get)[:FINALISTS]
        assert min(truth[index] for index in finalists) <= 1.02 * min(truth)
        assert len(times) < 0.4 * len(rows)


@given(count=st.integers(1, RACED_IN_FULL))
def test_a_small_space_is_tried_in_full(count):
    assert len(explored([{"local_size": size} for size in range(count)], lambda index: 1.0)) == count


@given(seed=st.integers(0, 1000), best=st.tuples(st.integers(0, 11), st.integers(0, 11)))
def test_the_climb_crosses_the_gaps_that_constraints_leave(seed, best):
    space = [{"m": m, "k": k} for m, k in itertools.product(range(0, 24, 2), repeat=2) if (m + k) % 4 == 0]
    truth = [1 + (point["m"] - 2 * best[0]) ** 2 + (point["k"] - 2 * best[1]) ** 2 for point in space]
    assert min(explored(space, truth.__getitem__, seed).values()) == min(truth)


def test_a_variant_with_one_configuration_is_not_missed():
    space = [{"variant": "grid", "local_size": size, "loads": loads} for size in range(2, 40) for loads in range(20)]
    space.append({"variant": "loop", "local_size": 1, "loads": None})
    assert min(explored(space, lambda index: 1 if space[index]["variant"] == "loop" else 5).values()) == 1


def test_the_search_goes_on_until_something_works():
    space = [{"local_size": size} for size in range(300)]
    assert explored(space, lambda index: 1 if index == 123 else math.inf)[123] == 1


def test_only_the_fastest_few_and_the_default_reach_the_final():
    contest = searched(track := Table([10.0, 10.01, 10.02, 40.0, 90.0]), default=4)
    contest.decide(track, NO_DEADLINE)
    assert track.finals == [{0, 1, 2, 4}] and set(contest.screened) == {3}


def test_a_case_is_promising_if_it_would_reach_the_final():
    contest = searched(Table([90.0, 10.0, 11.0, 12.0, 13.0]))
    assert [contest.is_promising(9, time) for time in (12.5, 14, 16)] == [True, False, False]
    assert contest.is_promising(0, 1000)


def test_finalists_that_fail_their_checks_make_way_even_when_time_is_up():
    contest = searched(track := Table([1.0] * 9 + [50.0], [None] * 9 + [50.0]))
    contest.decide(track, 0)
    assert list(contest.verified) == [9]


def test_a_leader_that_fails_makes_way_for_those_that_it_kept_out():
    contest = searched(track := Table([90.0, 1.0, 10.0], [90.0, None, 10.0]))
    contest.decide(track, NO_DEADLINE)
    assert track.finals == [{0, 1}, {0, 2}]


@pytest.mark.parametrize(("times", "verified"), [([9.0, 9.0, 9.0, 1.0], {2, 3}), ([None, 9.0, None, 1.0], {1, 3})])
def test_the_default_or_the_first_that_passes_is_verified_even_when_time_is_up(times, verified):
    contest = searched(track := Table(times), default=2)
    contest.decide(track, 0)
    assert set(contest.verified) == verified


def test_what_stands_in_for_a_failed_default_is_verified_on_every_device():
    tables = [[None, 9.0, 9.0, 1.0, 1.1, 1.2], [9.0, None, 9.0, 1.0, 1.1, 1.2]]
    assert portable_candidates([searched(Table(table)) for table in tables]) == [[2, 3, 4, 5]] * 2


def test_a_deadline_ends_the_search_and_leaves_one_verified_case():
    contest, track = Contest([{"local_size": size} for size in range(30)], 7), Table([5] * 30)
    contest.screen(track, 7)
    contest.search(track, 0)
    contest.decide(track, 0)
    assert list(contest.verified) == [7] and not contest.screened and contest.out_of_time


@pytest.mark.parametrize("flip", [False, True])
def test_a_compromise_that_leads_nowhere_is_a_portable_candidate(flip):
    slow = [9.0] * 4
    tables = [[1.0, 1.1, 1.2, 1.3, *slow, 1.5], [*slow, 1.0, 1.1, 1.2, 1.3, 1.5]]
    candidates = portable_candidates([searched(Table(table)) for table in (tables[::-1] if flip else tables)])
    assert all({0, 4, 8} <= set(indices) for indices in candidates)


@pytest.mark.parametrize(("cost", "stopped"), [(1, Stop.SEARCH_ENDED), (4, Stop.SHARE_SPENT), (500, Stop.BUDGET_SPENT)])
def test_a_search_says_truly_why_it_stopped(monkeypatch, cost, stopped):
    clock, track = [0], Table([5 + index for index in range(30)])
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])

    def screen(index):
        clock[0] += cost
        return track.times[index]

    track.screen = screen
    case = SimpleNamespace(benchmark=SimpleNamespace(name="mine"), problem={}, gives_up="")
    search = Search([case], Contest([{"local_size": size} for size in range(30)], 0))
    run_searches([search], 120, lambda _: track, lambda _: None)
    assert (search.stopped, clock[0] >= 120) == (stopped, stopped is Stop.BUDGET_SPENT)
