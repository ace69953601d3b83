"""Times each pass of a kernel, by further runs within the kernel's own turns, so that drift affects both alike."""

import math
import operator
import statistics
from collections.abc import Sequence

from uvkbench.analysis.statistics import middle_mean, ratio_interval
from uvkbench.engine.running import probes
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import bracketing, timers
from uvkbench.results.passes import PassTime
from uvkbench.results.privacy import without_home
from uvkbench.results.schema import rounded

# Keeps a turn short where a kernel has very many steps.
_MOST_STEPS = 2048


def ratios(loaded: Loaded, timer: str, batch: Sequence[float], warm_up: int, on_host: bool) -> list[float]:
    """Return each pass's time over that of a whole run in `batch`, or nothing if the timer gave no valid reading."""
    by_step = (
        _by_submission if on_host or not bracketing.timestamps_work(loaded.device, loaded.backend) else _by_timestamps
    )
    count = min(len(batch), max(_MOST_STEPS // len(loaded.work.job.steps), 1))
    runs = filter(None, by_step(loaded, count + warm_up)[warm_up:])
    passes = [max(middle_mean(times), timers.LEAST_DURATION) for times in zip(*runs, strict=True)]
    # Kompute's time is always the sum of the dispatches' own, so other runs would only add their noise.
    whole = sum(passes) if (loaded.backend, timer) == ("kompute", "timestamp") else middle_mean(batch)
    return [time / whole for time in passes]


def times(names: Sequence[str], turns: Sequence[Sequence[float]], kernel_us: float) -> list[PassTime]:
    """Combine what `ratios` gave in each turn. A share is taken within one turn, where noise matters least."""
    if not turns:
        return []
    sums, columns = list(map(sum, turns)), list(zip(*turns, strict=True))
    shares = [statistics.median(map(operator.truediv, column, sums)) for column in columns]
    found, total_us, all_shares = [], kernel_us * statistics.median(sums), sum(shares)
    for name, column, share in zip(names, columns, shares, strict=True):
        middle, (low, high) = total_us * share / all_shares, ratio_interval(column)
        ends = rounded(min(kernel_us * low, middle)), rounded(max(kernel_us * high, middle))
        known = ends if math.isfinite(high) else (None, None)
        found.append(PassTime(without_home(name), rounded(middle), rounded(share / all_shares), *known))
    return found


def _by_timestamps(loaded: Loaded, count: int) -> list[list[float]]:
    """Time each step in `count` runs, on the kernel's own pipelines and barriers, with a timestamp after each step."""
    cycle, capabilities = [*loaded.prelude, loaded.job], loaded.device.capabilities
    [submission] = loaded.device.submit([cycle * count], timestamps="steps")
    jobs = list(zip(submission.ticks, timers.durations(submission, capabilities), strict=True))
    runs = jobs[len(cycle) - 1 :: len(cycle)]
    return [timers.microseconds(stretches, capabilities) if is_true else [] for stretches, is_true in runs]


def _by_submission(loaded: Loaded, count: int) -> list[list[float]]:
    """Time each step as a submission of its own, less an empty submission, which would otherwise swamp it."""
    if not probes.can_run_empty(loaded.device, loaded.backend):
        return []
    empty, steps = probes.empty(loaded.device, loaded.backend).job, loaded.steps()
    cycle = [[empty, *loaded.prelude], [empty], *([step] for step in steps)]
    taken = [submission.seconds * 1e6 for submission in loaded.device.submit(cycle * count)]
    floor = statistics.median(taken[1 :: len(cycle)])
    return [[time - floor for time in taken[at + 2 : at + len(cycle)]] for at in range(0, len(taken), len(cycle))]
