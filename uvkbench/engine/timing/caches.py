"""Tests whether a GPU's cache stays warm between runs. Some drivers empty it at every barrier or submission."""

import statistics
from contextlib import ExitStack

import numpy as np

from uvkbench.device.client import Device
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.timing import timers
from uvkbench.engine.timing.bracketing import has_its_own_timer
from uvkbench.model.kernel import Dispatch, Scratch
from uvkbench.model.paths import PROBES

# 64 KiB, which the smallest cache that a GPU's cores share can hold.
_LINES, _WORDS_IN_A_LINE = 512, 32
# A first lap that misses the cache takes at least 1.5 times as long as the second, so this ratio tells them apart.
MOST_FOR_HOT = 1.25
_CYCLES = 9


def laps(count: int) -> Dispatch:
    """Return a dispatch of `count` laps of dependent loads, round a ring whose order no prefetcher can guess.

    A second lap always finds the ring cached, so comparing the laps shows whether it was cached at the start.
    """
    order = np.random.default_rng(0).permutation(_LINES) * _WORDS_IN_A_LINE
    ring = np.zeros(_LINES * _WORDS_IN_A_LINE, np.uint32)
    ring[order] = np.roll(order, 1)
    return Dispatch(PROBES / "chase.comp", [ring, Scratch(1)], defines={"COHERENT": 1}, push=[_LINES * count])


def empties_its_cache(device: Device, backend: str, apart: bool) -> bool:
    """Whether the cache is emptied between two runs, or with `apart` between two submissions. False if unknown."""
    return (first_lap(device, backend, apart) or 0) > MOST_FOR_HOT


def first_lap(device: Device, backend: str, apart: bool) -> float | None:
    """Return the time of a run's first lap over that of its second, or None on a CPU or without timestamps."""
    if not has_its_own_timer(device, backend):
        return None
    return _first_lap(device, probes.stand_in_for(backend), apart)


@diagnostic("the probe of the cache", "no row can be flagged not-hot")
def _first_lap(device: Device, backend: str, apart: bool) -> float | None:
    with ExitStack() as owner:
        jobs = [owner.enter_context(probes.load(device, "laps", laps(count), backend)).job for count in (2, 1, 0)]
        plans = [[job] for job in jobs * _CYCLES] if apart else [jobs * _CYCLES]
        submissions = device.submit(plans, timestamps=True)
    taken = [duration or 0.0 for one in submissions for duration in timers.durations(one, device.capabilities)]
    # Each ratio is of neighbours, so a clock that changes meanwhile does no harm. The first cycle fills the cache.
    cycles = list(zip(taken[::3], taken[1::3], taken[2::3], strict=True))[1:]
    ratios = [(one - none) / (two - one) for two, one, none in cycles if two > one > none]
    return statistics.median(ratios) if ratios else None
