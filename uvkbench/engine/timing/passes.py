"""The time of each pass. It comes from further runs in the kernel's own turns, so whatever drifts hits both alike."""

import math
import statistics
from collections.abc import Sequence

from uvkbench.analysis.statistics import middle_mean, ratio_interval
from uvkbench.engine import probes
from uvkbench.engine.loaded import Loaded
from uvkbench.engine.timing import timers
from uvkbench.results.passes import PassTime
from uvkbench.results.privacy import without_home
from uvkbench.results.schema import rounded

# Keeps a turn short where a kernel has very many steps.
_MOST_STEPS = 2048
# A pass may end within one tick of the timer, and a ratio's interval needs its logarithm.
_LEAST_RATIO = 1e-9


def ratios(loaded: Loaded, batch: Sequence[float], warm_up: int, on_host: bool) -> list[float]:
    """Each pass's time over that of the runs in `batch`, which has just been timed. Empty if no reading is true."""
    timer = _by_submission if on_host or not timers.timestamps_work(loaded.device) else _by_timestamps
    count = min(len(batch), max(_MOST_STEPS // len(loaded.work.job.steps), 1))
    runs = filter(None, timer(loaded, count + warm_up)[warm_up:])
    return [max(middle_mean(times) / middle_mean(batch), _LEAST_RATIO) for times in zip(*runs, strict=True)]


def times(names: Sequence[str], turns: Sequence[Sequence[float]], kernel_us: float) -> list[PassTime]:
    """`turns` has what `ratios` gave in each."""
    found, total = [], sum(map(statistics.median, zip(*turns, strict=True)))
    for name, its in zip(names, zip(*turns, strict=True), strict=False):
        middle, ends = statistics.median(its), ratio_interval(its)
        low, high = (rounded(kernel_us * end) if math.isfinite(ends[1]) else None for end in ends)
        found.append(PassTime(without_home(name), rounded(kernel_us * middle), rounded(middle / total), low, high))
    return found


def _by_timestamps(loaded: Loaded, count: int) -> list[list[float]]:
    """The very pipelines and barriers that are timed, with a timestamp after each step."""
    cycle, capabilities = [*loaded.prelude, loaded.job], loaded.device.capabilities
    [submission] = loaded.device.submit([cycle * count], timestamps="steps")
    jobs = list(zip(submission.ticks, timers.durations(submission, capabilities), strict=True))
    runs = jobs[len(cycle) - 1 :: len(cycle)]
    return [timers.microseconds(stretches, capabilities) if is_true else [] for stretches, is_true in runs]


def _by_submission(loaded: Loaded, count: int) -> list[list[float]]:
    """Each step is a submission of its own. What an empty one takes is subtracted, or all passes would look alike."""
    empty, steps = probes.empty(loaded.device, loaded.backend).job, loaded.steps()
    cycle = [[empty, *loaded.prelude], [empty], *([step] for step in steps)]
    taken = [submission.seconds * 1e6 for submission in loaded.device.submit(cycle * count)]
    floor = statistics.median(taken[1 :: len(cycle)])
    return [[time - floor for time in taken[at + 2 : at + len(cycle)]] for at in range(0, len(taken), len(cycle))]
