"""Races of real kernels, whose times are simulated so that a busy machine changes no answer."""

import itertools
import json
import random
from types import SimpleNamespace

import numpy as np
import pytest
from own_shaders import write_shader
from without_summary import skip_the_summary

import uvkbench
from uvkbench.cli import main
from uvkbench.device.client import Device
from uvkbench.engine import heats
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.timing import sampling
from uvkbench.report.ranking import rank

# A configuration's time is the `cost` in its push constants. With a `late` fault it is wrong from its 33rd run on.
SHADER = """
layout(local_size_x = 1) in;
layout(binding = 0) writeonly buffer Y { uint y; };
layout(binding = 1) buffer Runs { uint runs; };
layout(push_constant) uniform Work { uint cost; uint late; };
void main() { y = 7u + late * (runs++ / 32u); }
"""
BENCH = """
from uvkbench import Dispatch, Kernel, Output, Scratch, sweep

@sweep(place=range(len(COSTS)), tunable=["place"])
def test_mine(gpu_benchmark, place):
    buffers = [Output(1, "u32", reference=[7]), Scratch(1000 + place)]
    gpu_benchmark(Kernel(Dispatch("mine.comp", buffers, push=[abs(COSTS[place]), int(COSTS[place] < 0)])))
"""


@pytest.fixture
def race(tmp_path, monkeypatch):
    """Runs configurations of these costs, of which a negative one has the late fault. Returns them ranked."""

    def run(costs, slowdown=lambda turn, loaded: 1, *options, status=0, with_summary=False):
        if not with_summary:
            skip_the_summary(monkeypatch)
        turns = itertools.count()

        def simulated(loaded, count):
            loaded.device.submit([[*loaded.prelude, loaded.job] * count])
            cost = int.from_bytes(loaded.work.job.launches[0].push[:4], "little")
            return [cost * slowdown(next(turns), loaded) if cost else 1.0] * count

        monkeypatch.setitem(sampling.TIMERS, "timestamp", simulated)
        write_shader(tmp_path, SHADER)
        (tmp_path / "bench_mine.py").write_text(f"COSTS = {costs}{BENCH}")
        common = ["--device=lavapipe:4", "--backend=vulkan", f"--out={tmp_path / 'out'}"]
        assert main(["run", str(tmp_path / "bench_mine.py"), *common, *options]) == status
        return rank(uvkbench.load(tmp_path / "out")).sort_values("place")

    monkeypatch.setattr("uvkbench.engine.race.rounds.random", SimpleNamespace(Random=lambda: random.Random(0)))
    # A busy machine must not cut a race short of the rounds that an interval needs.
    monkeypatch.setattr("uvkbench.engine.race.stopping._OVERRUN_SECONDS", 600)
    monkeypatch.setattr("uvkbench.engine.plan.cases._OVERTIME", 600)
    monkeypatch.setattr("uvkbench.engine.policies.run.SPARE_SECONDS", 6000)
    monkeypatch.setattr(heats, "_PLANNED_SECONDS", 1e6)
    monkeypatch.setattr(heats, "_LONGEST_SECONDS", 1e6)
    return run


DRIFTS = {
    "a ramp": lambda turn, _: 2 ** min(turn / 70, 1),
    "one step": lambda turn, _: 1 + (turn >= 20),
    "a device that recovers": lambda turn, _: 2 - (turn >= 20),
}


@pytest.mark.parametrize("drift", DRIFTS)
def test_a_device_that_changes_speed_twofold_changes_no_verdict_and_no_ratio(race, drift, tmp_path):
    ranked = race([1000, 1150, 1500, 4000, 4000], DRIFTS[drift])
    assert ranked["verdict"].tolist() == ["best", *["slower"] * 4]
    np.testing.assert_allclose(ranked["slowdown"], [1, 1.15, 1.5, 4, 4], rtol=0.05)
    entries = json.loads((tmp_path / "out/benchmark-0.json").read_text())["benchmarks"]
    np.testing.assert_allclose([1e6 * entry["stats"]["median"] for entry in entries], ranked["median_us"], rtol=1e-5)


@pytest.mark.parametrize("drift", DRIFTS)
def test_it_makes_no_winner_among_twins_either(race, drift):
    assert "slower" not in set(race([1000] * 3, DRIFTS[drift])["verdict"])


def test_clear_losers_stop_early_and_a_steady_device_keeps_its_own_times(race):
    ranked = race([1000, 1002, 3000])
    assert ranked["verdict"].tolist() == ["tied", "tied", "slower"]
    assert ranked["median_us"].tolist() == [1000, 1002, 3000] and set(ranked["race_scale"]) == {1}
    assert ranked["race_rounds"].tolist()[:2] == [11, 11] and ranked["race_rounds"].iloc[2] < 11


def test_twins_that_differ_by_where_they_were_placed_have_no_winner(race, monkeypatch):
    """Each loading of a kernel draws a speed, and the first two differ."""
    monkeypatch.setattr("uvkbench.engine.race.rounds._PLACING_ON_CPU", (1, 4))
    speeds, placed = itertools.chain([1.0, 1.1], itertools.cycle([1.0, 1.0, 1.1, 1.1])), {}

    def by_placement(_, loaded):
        if loaded.job.handle not in placed:
            placed[loaded.job.handle] = next(speeds)
        return placed[loaded.job.handle]

    assert "slower" not in set(race([1000, 1000], by_placement)["verdict"])


def test_each_round_has_an_order_of_its_own_and_each_turn_warms_the_cache_unless_it_is_cold(race, monkeypatch):
    turns, real_turn, real_batch = [], Entrant.take_turn, sampling.Sampler.turn

    def take_turn(entrant, number, follows_itself):
        turns.append([entrant.trial.conditions.cache, number, entrant.work.digest, follows_itself])
        return real_turn(entrant, number, follows_itself)

    def batch(sampler, loaded, warm):
        turns[-1].append(warm)
        return real_batch(sampler, loaded, warm)

    monkeypatch.setattr(Entrant, "take_turn", take_turn)
    monkeypatch.setattr(sampling.Sampler, "turn", batch)
    monkeypatch.setattr(
        "uvkbench.engine.running.probes.cache_sweep", lambda *given: uvkbench.engine.running.probes.empty(*given).job
    )
    race([1000, 1001, 1002], lambda *_: 1, "--axis=cache=hot,cold")
    assert all(warm == (cache == "hot" and not follows) for cache, _, _, follows, warm, *_ in turns)
    rounds = itertools.groupby(turns, lambda turn: turn[:2])
    assert len({tuple(turn[2] for turn in order) for _, order in rounds}) > 1


def test_a_leader_that_is_wrong_after_timing_leaves_the_others_to_race_on(race, monkeypatch):
    monkeypatch.setattr("uvkbench.engine.race.finish.submission_seconds", lambda _: 600)
    ranked = race([-100, 1000, 1100], status=1)
    assert ranked["verdict"].tolist() == ["untimed", "best", "slower"]
    assert ranked["reason"].iloc[0].startswith("after timing")


def test_a_problem_too_large_to_hold_is_raced_in_heats_with_one_yardstick(race, monkeypatch):
    held, real = [], Device.prepare

    def prepare(device, job, *more):
        held.append(len({buffer for one in device._live.values() for buffer in one.job.buffers if buffer.size > 3999}))
        return real(device, job, *more)

    monkeypatch.setattr(Device, "memory_budget", 2 * 4100)
    monkeypatch.setattr(Device, "prepare", prepare)
    costs, slowdown = [1000, 2000, 3000, 1200, 700, 5000, 900], random.Random(0).uniform
    ranked = race(costs, lambda turn, _: (1 + (turn > 40)) * slowdown(1, 1.01), with_summary=True)
    assert max(held) <= 3 and ranked["race_id"].nunique() == 1
    assert ranked["verdict"].tolist() == [*["slower"] * 4, "best", "slower", "slower"]
    np.testing.assert_allclose(ranked["slowdown"], np.array(costs) / 700, rtol=0.04)


def test_a_stop_loses_only_the_heat_in_hand_and_the_resumed_run_keeps_its_yardstick(race, monkeypatch):
    monkeypatch.setattr(heats.Heat, "is_long_enough", property(lambda heat: len(heat.trials) >= 2))

    def stop_in_the_second_heat(_, loaded):
        if loaded.work.job.launches[0].push[:4] == (1100).to_bytes(4, "little"):
            raise KeyboardInterrupt
        return 1

    costs = [1000, 2000, 1100, 3000]
    assert race(costs, stop_in_the_second_heat, status=130)["median_us"].tolist() == [1000, 2000]
    ranked = race(costs, lambda *_: 0.5, "--resume")
    assert ranked["median_us"].tolist() == costs and ranked["race_scale"].tolist() == [1, 1, 2, 2]
    assert ranked["verdict"].tolist() == ["best", *["slower"] * 3]
