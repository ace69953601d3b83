"""Sample two verified trials in short, randomly ordered rounds, until their ratio is clear."""

import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from uvkbench.analysis.paired import FEWEST_RATIOS, PairedRatio, judge
from uvkbench.analysis.verdict import Change
from uvkbench.engine.timing import heat
from uvkbench.engine.trial import Trial
from uvkbench.model.status import Flag

DEFAULT_SECONDS = 2.0
# With no budget given, a long kernel may take up to this for the blocks that an interval needs.
_MOST_SECONDS = 60.0
# The sampling budget that makes one batch last a millisecond or two.
_ROUND_BUDGET = 0.01
# Under this many microseconds a block has two rounds of each side.
_SHORT_US = 2000
# The interval is looked at when the blocks have grown by this factor, and so only a few times.
_LOOK_GROWTH = 1.5


class Interleaved(NamedTuple):
    """The times are the medians over the blocks, in microseconds."""

    paired: PairedRatio
    a_us: float
    b_us: float
    blocks: int


class SideFailed(Exception):
    def __init__(self, trial: Trial, error: Exception) -> None:
        self.trial, self.error = trial, error


@contextmanager
def blamed_on(trial: Trial) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise SideFailed(trial, error) from error


def interleave(a: Trial, b: Trial, threshold: float, budget: float | None, limit: float = _MOST_SECONDS) -> Interleaved:
    """Each block gives one ratio. Raises SideFailed. `limit` is the seconds that it may take if `budget` is None."""
    with blamed_on(b):
        heat.wait_until_cool(b.device)
    order, start = random.Random(), time.monotonic()
    blocks: list[dict[Trial, float]] = []
    next_look = FEWEST_RATIOS
    while True:
        short = bool(blocks) and max(blocks[-1].values()) < _SHORT_US
        by_timestamps = [trial for trial in (a, b) if trial.timer == "timestamp"]
        blocks.append(_block(order.sample([a, b], 2), order.sample([a, b], 2), short))
        if any(Flag.HOST_TIMED in trial.flags for trial in (a, b)) and by_timestamps:
            for trial in by_timestamps:
                trial.use_host_clock()
            blocks, next_look = [], FEWEST_RATIOS
            continue
        seconds = budget or (min(DEFAULT_SECONDS, limit) if len(blocks) >= FEWEST_RATIOS else limit)
        out_of_time = time.monotonic() - start >= seconds
        if out_of_time or len(blocks) >= next_look:
            next_look = round(next_look * _LOOK_GROWTH)
            paired = judge([block[b] / block[a] for block in blocks], threshold)
            if out_of_time or paired.verdict is not Change.INCONCLUSIVE:
                break
    for trial in (a, b):
        with blamed_on(trial):
            with trial.checked_afterwards():
                trial.time(_ROUND_BUDGET, one_batch=True)
            trial.look_for_disturbance(start, trial.flags)
    a_us, b_us = (statistics.median(block[side] for block in blocks) for side in (a, b))
    return Interleaved(paired, a_us, b_us, len(blocks))


def _block(loading: Sequence[Trial], timing: Sequence[Trial], twice: bool) -> dict[Trial, float]:
    """Where code and buffers land can differ between twins, so each block places them anew, in a random order.

    Buffers that both sides have stay where they are: each side then works on the very same memory.
    """
    first, second = ({buffer for job in trial.bound.jobs for buffer in job.buffers} for trial in loading)
    for trial in loading:
        with blamed_on(trial):
            trial.unload()
            trial.device.forget(trial.backend, first ^ second)
    for trial in loading:
        with blamed_on(trial):
            trial.load()
    durations: dict[Trial, list[float]] = {trial: [] for trial in timing}
    for trial in [*timing, *reversed(timing)] if twice else timing:
        with blamed_on(trial):
            samples = trial.time(_ROUND_BUDGET, one_batch=True)
        durations[trial] += samples.durations
        trial.flags |= samples.flags
    return {trial: _middle_mean(values) for trial, values in durations.items()}


def _middle_mean(durations: Sequence[float]) -> float:
    """Like the median it ignores outliers, and it resolves less than one tick of the timer."""
    cut = (len(durations) + 1) // 4
    return statistics.fmean(sorted(durations)[cut : len(durations) - cut])
