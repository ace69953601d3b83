"""Test the timers, the GPU's clock and its caches, through the same code that times a user's kernels."""

import statistics
import time
from collections.abc import Sequence

from uvkbench.analysis.verdict import Change, Standing
from uvkbench.device.client import Device
from uvkbench.engine.api import seal_kernel
from uvkbench.engine.policies.ab.api import ab
from uvkbench.engine.policies.self_test.finding import Finding, judged, require_times
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.finish import run_race
from uvkbench.engine.race.rounds import Race
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.running import probes
from uvkbench.engine.running.holding import unload
from uvkbench.engine.timing import bracketing, caches, clock, speed
from uvkbench.engine.timing.canary import canary_of
from uvkbench.engine.timing.sampling import Sampler
from uvkbench.engine.timing.timers import LEAST_DURATION
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.model.errors import DeviceError, Unsupported
from uvkbench.model.kernel import Kernel

_STEPS = 2000
_RACE_SECONDS = 0.25
_HOLDING_SECONDS = 2.0
# The cost of a launch keeps the ratio under two. On a CPU, other processes move it either way.
_DOUBLE_ON_GPU, _DOUBLE_ON_CPU = (1.75, 2.15), (1.5, 2.6)
_TWINS_ON_GPU, _TWINS_ON_CPU = 0.01, 0.05
_LEAST_GAIN_WHEN_HOT = 1.1


def twice_the_work(device: Device) -> Finding:
    groups = _busy_groups(device)
    kernels = [Kernel(probes.spin_dispatch(groups, steps)) for steps in (_STEPS, 2 * _STEPS)]
    conditions = Conditions("timestamp" if bracketing.timestamps_work(device) else "submit-minus-empty")
    once, twice = _raced(device, [(kernel, conditions) for kernel in kernels])
    by_rounds = statistics.median(twice.times[at] / once.times[at] for at in once.times.keys() & twice.times.keys())
    # Disturbances move the median, and a clock that wanders moves the minimum. A false timer moves both.
    by_least = _least_time(twice) / _least_time(once)
    ratio = min(by_rounds, by_least, key=lambda found: abs(found - 2))
    low, high = _DOUBLE_ON_CPU if device.capabilities.is_software else _DOUBLE_ON_GPU
    return judged(low <= ratio <= high, f"it takes {ratio:.2f} times as long", ratio=ratio)


def timestamps(device: Device) -> Finding:
    require_times(device)
    if not bracketing.has_timestamps(device):
        raise Unsupported("the device has none, so the host times every case")
    clock.raise_clock(device)
    if not (found := bracketing.bracketing(device, "vulkan")):
        return judged(False, "the driver cannot run the shader that tests them")
    detail = found.problem or f"they account for at least {min(found.share, 1):.0%} of the host's wait"
    return judged(not found.problem, detail, share=found.share)


def clock_holds(device: Device) -> Finding:
    _require_a_gpu(device, "a software driver has no clock of its own")
    if not (held := clock.held_clock(device)) or not (canary := canary_of(device)):
        return judged(False, "the driver cannot run the shaders that raise and read the clock")
    sampler = Sampler("timestamp" if canary.is_exact else "submit", hold_clock=True, run_seconds=0.001)
    with probes.spin(device, _busy_groups(device), _STEPS) as loaded:
        end = time.perf_counter() + _HOLDING_SECONDS
        while sampler.turn(loaded, warm=False) and time.perf_counter() < end:
            pass
    clock.rest(device)
    if not (least := sampler.low_clock_ratio):
        return judged(False, "the timer gave no reading")
    detail = f"it {'falls to' if sampler.had_a_low_clock else 'stays at'} {min(least, 1):.0%} of its best under load"
    return judged(not sampler.had_a_low_clock, detail, clock_ratio=least, canary_us=held.best)


def twins(device: Device) -> Finding:
    groups, threshold = _busy_groups(device), _TWINS_ON_CPU if device.capabilities.is_software else _TWINS_ON_GPU
    first, second = (Kernel(probes.spin_dispatch(groups, _STEPS)) for _ in range(2))
    found = ab(device, first, second, threshold=threshold, budget=8 * _RACE_SECONDS)
    if found.ratio is None:
        raise DeviceError(str(found["reason"]))
    # This kernel has no reference, so where it would be called faster it is called unproven.
    has_winner = found.verdict in (Change.SLOWER, Standing.UNPROVEN)
    detail = f"one takes {found.ratio:.3f} times as long as the other"
    if not has_winner and found.verdict != Change.SAME:
        detail = f"neither is called faster, though the device is too noisy to show a tie within {threshold:.0%}"
    return judged(not has_winner, detail, ratio=found.ratio, low=found.ratio_low, high=found.ratio_high)


def hot_beats_cold(device: Device) -> Finding:
    _require_a_gpu(device, "a software driver's caches are the CPU's, which it shares with every other process")
    if not bracketing.timestamps_work(device):
        raise Unsupported("the host's clock is too coarse to see a cache")
    hot, cold = _raced(device, [(Kernel(caches.laps(1)), Conditions(cache=cache)) for cache in ("hot", "cold")])
    gain = statistics.median(cold.sampler.durations) / statistics.median(hot.sampler.durations)
    first_lap = caches.first_lap(device, hot.trial.backend, apart=False)
    if first_lap and first_lap > caches.MOST_FOR_HOT:
        detail = f"the driver empties the cache between runs: a run's first loads take {first_lap:.2f} times as long"
        return judged(False, detail, gain=gain, first_lap=first_lap)
    detail = f"loads take {gain:.2f} times as long when cold"
    return judged(gain >= _LEAST_GAIN_WHEN_HOT, detail, gain=gain, first_lap=first_lap)


def _require_a_gpu(device: Device, otherwise: str) -> None:
    require_times(device)
    if device.capabilities.is_software:
        raise Unsupported(otherwise)


def _busy_groups(device: Device) -> int:
    """How many workgroups of the spin shader take so long that the cost of a launch or a submission hardly counts."""
    require_times(device)
    if held := clock.held_clock(device):
        held.recover()
    loaded, _ = speed.sized_spin(device, 0.001 if bracketing.has_its_own_timer(device) else 0.004)
    loaded.close()
    clock.rest(device)
    return loaded.work.job.launches[0].groups[0]


def _least_time(entrant: Entrant) -> float:
    floor = min(entrant.floor.durations) if entrant.floor else 0
    return max(min(entrant.sampler.durations) - floor, LEAST_DURATION)


def _raced(device: Device, kernels: Sequence[tuple[Kernel, Conditions]]) -> list[Entrant]:
    entrants = [Entrant(device, Trial(conditions, "auto")) for _, conditions in kernels]
    try:
        if all(seal_kernel(device, kernel, one.trial) for (kernel, _), one in zip(kernels, entrants, strict=True)):
            run_race(Race(entrants, Rule(_RACE_SECONDS, 4 * _RACE_SECONDS, only_ratios=True)), lambda *_: {})
    finally:
        for entrant in entrants:
            unload(device, entrant.trial.work, entrant.trial.backend)
    for entrant in entrants:
        if error := entrant.trial.error or entrant.error:
            raise error
    return entrants
