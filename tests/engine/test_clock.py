"""Clock holding against a simulated governor, since no test machine has a GPU. Simulated time makes it exact."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest
import real_devices as real
from harness import check

from uvkbench import random_array
from uvkbench.device.client import Device, Memo, Submission
from uvkbench.device.transport import Condition
from uvkbench.engine.race import entrant, finish, rounds
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.running import probes
from uvkbench.engine.timing import bracketing, caches, clock, sampling, sharing, speed, thermal, timers
from uvkbench.engine.trial import Conditions, Seal, Trial
from uvkbench.kernels import argmax

SECONDS_AT_FULL_CLOCK = {"canary": 50e-6, "load": 400e-6, "sweep": 100e-6, "kernel": 100e-6, "empty": 2e-6}


class Governed:
    """Four times slower until it has had `patience` seconds of load, and again after `sleep` or when it is hot."""

    def __init__(self, capabilities, patience):
        self.capabilities, self.patience, self.memo = capabilities, patience, Memo()
        self.now = self.loaded = self.total_load = self.slept = 0.0
        self.hot, self.busy, self.is_busy_without_gaps, self.lift = False, [], False, 1
        self.submissions, self.thermal_statuses, self.failed_diagnostics = [], [None], {}

    def submit(self, plans, timestamps=False):
        answers = []
        for plan in plans:
            slowdown = 4 if self.loaded < self.patience or self.hot else 1 / self.lift
            times = [SECONDS_AT_FULL_CLOCK[job] * slowdown for job in plan]
            load = sum(time for job, time in zip(plan, times, strict=True) if job == "load")
            self.loaded += load
            self.total_load += load
            self.now += sum(times) + 1e-4
            self.submissions.append((plan, sum(times)))
            answers.append(Submission(sum(times) + 1e-4, [[(0, round(time * 1e9))] for time in times]))
        return answers

    def keep_busy(self, plan, seconds=0, gapless=False):
        self.busy, self.is_busy_without_gaps = plan, bool(plan) and gapless

    def gpu_clock_mhz(self):
        return None

    def condition(self):
        """The last status stays."""
        statuses = self.thermal_statuses
        return Condition(statuses.pop(0) if len(statuses) > 1 else statuses[0])

    def sleep(self, seconds):
        self.now += seconds
        if self.busy:
            self.loaded += seconds
            self.total_load += seconds
        else:
            self.slept += seconds
            self.hot, self.loaded = False, 0

    def program(self, job):
        return SimpleNamespace(device=self, job=job, backend="vulkan", prelude=[], close=lambda: None, run=lambda: 1e-4)

    def collect(self, hold_clock=True):
        """The kernel's Timing, from a race of one."""
        conditions = Conditions(clocks="hold" if hold_clock else "as-is")
        alone = entrant.Entrant(self, Trial(conditions, "vulkan", seal=Seal([], [], 1, 1e-4, False)))
        timings = finish.run_race(rounds.Race([alone], Rule.for_ranking(0.1, is_software=False)), review=None)
        if alone.error:
            raise alone.error
        return timings[alone]


@pytest.fixture
def governed(monkeypatch):
    def make(capabilities=real.NVIDIA, patience=0.4):
        device = Governed(capabilities, patience)
        simulated = SimpleNamespace(perf_counter=lambda: device.now, sleep=device.sleep)
        for module in (clock, sampling, thermal, entrant, rounds):
            monkeypatch.setattr(module, "time", simulated)
        monkeypatch.setattr(entrant.Entrant, "load", lambda _: device.program("kernel"))
        monkeypatch.setattr(finish, "_check_after_timing", lambda *_: {})
        monkeypatch.setattr(sharing, "was_shared", lambda *_: False)
        monkeypatch.setattr(probes, "empty", lambda *_: device.program("empty"))
        monkeypatch.setattr(probes, "spin", lambda *_, **__: device.program("canary"))
        monkeypatch.setattr(speed, "sized_spin", lambda *_: (device.program("load"), 0))
        monkeypatch.setattr(bracketing, "bracketing", lambda *_: bracketing.Bracketing(1, None))
        monkeypatch.setattr(caches, "first_lap", lambda *_: 1)
        monkeypatch.setattr(probes, "cache_sweep", lambda *_: "sweep")
        return device

    return make


def assert_short_but_for_one(device, seconds):
    """One stretch of unbroken work shows whether the load has reached the full clock."""
    *others, unbroken = sorted(seconds for _, seconds in device.submissions)
    assert max(others) <= seconds and unbroken <= 0.125


def test_a_steady_idle_clock_is_not_taken_for_the_full_one(governed):
    device = governed()
    samples = device.collect()
    assert (set(samples.durations), samples.flags, samples.figures["clock_ratio"]) == ({100}, set(), 1)
    assert device.busy == ["load", "sweep"]
    assert_short_but_for_one(device, 0.05)


def test_the_worker_fills_the_gaps_while_the_clock_rises(governed, monkeypatch):
    device, busy = governed(), []
    monkeypatch.setattr(clock.Clock, "_load_while_it_gains", lambda *_, **__: busy.extend(device.busy))
    clock.raise_clock(device)
    assert busy == ["load", "sweep"]


def test_a_clock_that_fell_between_cases_is_raised_again(governed):
    device = governed()
    device.collect()
    device.loaded = 0
    samples = device.collect()
    assert (set(samples.durations), samples.flags) == ({100}, set())


def test_a_batch_during_which_the_clock_fell_is_redone(governed, monkeypatch):
    device, falls = governed(), [True]

    def timer(loaded, count):
        if falls and falls.pop():
            device.loaded = 0
        return timers.by_timestamps(loaded, count)

    monkeypatch.setitem(sampling.TIMERS, "timestamp", timer)
    assert set(device.collect().durations) == {100}
    assert not falls


def test_a_clock_that_stays_low_is_kept_and_flagged(governed):
    device = governed()
    device.collect()
    device.hot, start = True, device.now
    samples = device.collect()
    assert (set(samples.durations), samples.flags, samples.figures["clock_ratio"]) == ({400}, {"low-clock"}, 0.25)
    assert device.now - start < 3
    start = device.now
    assert device.collect().flags == {"low-clock"}
    assert device.now - start < 0.25
    device.hot = False
    assert device.collect().flags == set()
    device.loaded = 0
    assert set(device.collect().durations) == {100}


@pytest.mark.parametrize(("lift", "flags"), [(1.05, set()), (1.5, {"low-clock"})])
def test_a_small_lift_that_the_load_cannot_hold_flags_no_later_case(governed, lift, flags):
    device = governed()
    device.collect()
    device.lift = lift
    assert device.collect().flags == set()
    device.lift = 1
    assert [device.collect().flags for _ in range(2)] == [flags] * 2
    device.hot = True
    assert device.collect().flags == {"low-clock"}


def test_unbroken_work_is_repeated_and_the_load_lengthened_while_the_clock_gains(governed, monkeypatch):
    phone, lifts = governed(real.ADRENO, patience=0), [1.5, 2, 2]
    submit = phone.submit

    def lifted_by_long_work(plans, timestamps=False):
        phone.lift = lifts.pop(0) if len(plans[0]) > 100 else phone.lift
        return submit(plans, timestamps)

    monkeypatch.setattr(phone, "submit", lifted_by_long_work)
    assert (clock.held_clock(phone).best, lifts) == (25, [])
    assert sum(SECONDS_AT_FULL_CLOCK[job] for job in phone.busy) / phone.lift == pytest.approx(0.003, rel=0.1)


def test_as_is_loads_nothing(governed):
    device = governed()
    samples = device.collect(hold_clock=False)
    assert (set(samples.durations), samples.figures["canary_us"], samples.figures["clock_ratio"]) == ({400}, 200, None)
    assert not device.busy
    assert max(plan.count("kernel") for plan, _ in device.submissions) == 1


def test_a_phone_is_loaded_only_while_it_races_and_its_batch_goes_with_the_load_and_the_canary(governed):
    phone = governed(real.ADRENO, patience=0.03)
    assert phone.collect().flags == set()
    assert phone.total_load < 0.6 and not phone.busy
    assert_short_but_for_one(phone, 0.01)
    batches = [plan for plan, _ in phone.submissions if "kernel" in plan]
    assert batches and all((*plan[:2], plan[-1]) == ("load", "canary", "canary") for plan in batches)


@pytest.mark.parametrize(("statuses", "flags"), [([None], set()), ([0], set()), ([0, 0, 2, 0], {"throttled"})])
def test_a_phone_rests_if_its_clock_stays_down_and_is_called_throttled_only_if_it_says_so(governed, statuses, flags):
    phone = governed(real.ADRENO, patience=0.03)
    phone.thermal_statuses = list(statuses)
    phone.collect()
    phone.hot = True
    samples = phone.collect()
    assert (set(samples.durations), samples.flags, phone.slept) == ({100}, flags, 5)


def test_a_phone_that_reports_no_heat_gets_one_pause_in_all(governed):
    phone = governed(real.ADRENO, patience=0.03)
    for _ in range(3):
        phone.hot = False
        phone.collect()
        phone.hot = True
        flags = phone.collect().flags
    assert (flags, phone.slept) == ({"low-clock"}, 5)


def test_rare_dips_of_the_clock_flag_no_long_case(governed, monkeypatch):
    device, turns = governed(), itertools.count(1)

    def timer(loaded, count):
        batch = timers.by_timestamps(loaded, count)
        if not next(turns) % 8:
            device.loaded = 0
        return batch

    monkeypatch.setitem(sampling.TIMERS, "timestamp", timer)
    sampler = sampling.Sampler("timestamp", hold_clock=True, run_seconds=1e-4)
    assert all(sampler.turn(device.program("kernel"), warm=True) for _ in range(50))
    assert set(sampler.durations) == {100} and not sampler.had_a_low_clock


def test_a_phone_that_says_it_is_hot_is_flagged_and_then_waited_for(governed):
    phone = governed(real.ADRENO, patience=0.03)
    phone.thermal_statuses = [0, 2, 1, 0]
    samples = phone.collect()
    assert (samples.flags, samples.metrics["thermal_status"], phone.slept) == ({"throttled"}, 2, 0)
    assert (phone.collect().flags, phone.slept) == (set(), 2 * thermal._POLL_SECONDS)


def test_the_real_canary_and_load_run(lavapipe, monkeypatch):
    # A CPU's canary never settles, so every wait would run to its limit.
    monkeypatch.setattr(clock, "DESKTOP", clock.Pacing(settle=0.05, limit=0.1, lease=0.05))
    monkeypatch.setattr(sampling, "_FLOOR_TURNS", 2)
    # The load's sweep is sized by the memory.
    small_gpu = replace(lavapipe.capabilities, device_type="integrated", memory_bytes=8 << 20)
    posing = replace(lavapipe.target, capabilities=small_gpu)
    with Device(posing) as device:
        for backend in ("vulkan", "kompute"):
            figures = check(device, argmax.kernel(random_array(4096)), backend).figures
            assert figures["canary_us"] > 0 and 0 < figures["clock_ratio"] <= 1.1, backend
