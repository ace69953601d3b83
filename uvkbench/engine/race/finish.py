"""Runs a race to its end, checks each kernel's output once more, and works out the times that its row gives.

A kernel's samples are scaled if they disagree with its ratio to the yardstick, the fastest kernel of its contest.
"""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from uvkbench.analysis.statistics import summarise
from uvkbench.engine.checking.loop_cap import explained
from uvkbench.engine.checking.verify import Unseen, Verifier
from uvkbench.engine.race.entrant import Entrant
from uvkbench.engine.race.rounds import Race
from uvkbench.engine.timing import caches, clock, passes, shader_clock, thermal
from uvkbench.engine.timing.limits import submission_seconds
from uvkbench.engine.timing.sampling import empty_dispatch, run_in_a_row
from uvkbench.engine.timing.timers import LEAST_DURATION
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Number
from uvkbench.model.status import Flag
from uvkbench.results.passes import PassTime

# Opens the entrant's case again for `stages.review`: judges these outputs, and returns the kernel's own metrics.
Review = Callable[[Entrant, Mapping[int, Array]], Mapping[str, Number]]

_AGREEMENT = 1.03


@dataclass(frozen=True)
class Timing:
    """What a race found for one entrant. `figures` are cells of its row, and `durations` are microseconds."""

    durations: list[float]
    timer: str
    flags: frozenset[Flag]
    figures: Mapping[str, Number | None] = field(default_factory=dict)
    metrics: Mapping[str, Number] = field(default_factory=dict)
    passes: Sequence[PassTime] = ()


def run_race(race: Race, review: Review) -> dict[Entrant, Timing]:
    """Race, and finish every entrant but those of earlier heats. One that fails has an `error`, and no timing."""
    while True:
        race.run()
        race.look_for_sharing()
        race.rest()
        yardsticks = [one for one in race.entrants if not one.error and race.yardstick(one) is one]
        timings = {one: finish(race, one, review) for one in yardsticks if one.anchor_us is None}
        # Those that lost to a yardstick which now proves wrong have left too early.
        if not any(yardstick.error for yardstick in yardsticks):
            break
    timings |= {one: finish(race, one, review) for one in race.entrants if one not in yardsticks}
    return {entrant: timing for entrant, timing in timings.items() if timing}


def finish(race: Race, entrant: Entrant, review: Review) -> Timing | None:
    """Check the entrant once more and return its timing, or None if it has failed before or fails this check."""
    with entrant.at_its_own_risk():
        if not entrant.error:
            return _timing(race, entrant, _check_after_timing(race, entrant, review))
    return None


def _check_after_timing(race: Race, entrant: Entrant, review: Review) -> Mapping[str, Number]:
    """Check the outputs of further runs, and return the kernel's own metrics with those of its workgroups' clocks."""
    device, seal, sampler, runs = entrant.device, entrant.trial.seal, entrant.sampler, 1
    assert seal
    entrant.trial.runs = seal.checked_runs + len(sampler.durations) + len(entrant.times)
    if len(race.entrants) > 1 and len(entrant.work.outputs) < len(entrant.work.slots):
        # Others' turns reset its scratch. A fault that builds up there needs more runs in a row than verifying made.
        affordable = int((race.rule.budget + submission_seconds(device.capabilities)) / sampler.run_seconds)
        runs = min(entrant.trial.runs, affordable) if affordable > seal.checked_runs else 1
    loaded, unseen = entrant.load(), {}
    try:
        with explained(device, entrant.work, "after timing, "), Verifier(loaded, seal.known) as verifier:
            verifier.poison()
            run_in_a_row(loaded, sampler.timer, runs, sampler.run_seconds)
            verifier.inspect()
    except Unseen as found:
        unseen = found.outputs
    own = review(entrant, unseen) if unseen or seal.has_metrics else {}
    return {**own, **_seen_by_workgroups(entrant)}


def _seen_by_workgroups(entrant: Entrant) -> Mapping[str, Number]:
    if not entrant.work.clock_readings or not shader_clock.microseconds_per_tick(entrant.device):
        return {}
    if entrant.sampler.hold_clock and (held := clock.held_clock(entrant.device)):
        held.recover()
    return shader_clock.metrics(entrant.load())


def _timing(race: Race, entrant: Entrant, metrics: Mapping[str, Number]) -> Timing:
    sampler, yardstick = entrant.sampler, race.yardstick(entrant)
    durations, flags, floor = _net_durations(entrant)
    if not floor and sampler.timer in ("timestamp", "submit"):
        floor = empty_dispatch(entrant.device, entrant.trial.backend, sampler.timer, sampler.hold_clock)
    flags |= {Flag.NOT_HOT} if _was_not_hot(entrant) else set()
    clock.rest(entrant.device)
    condition = thermal.after_sampling(entrant.device)
    flags |= {Flag.THROTTLED} if condition.is_throttled else set()
    flags |= {Flag.LOW_CLOCK} if sampler.had_a_low_clock else set()
    metrics = {**metrics, **condition.figures}
    metrics |= {"gpu_clock_mhz": statistics.median_low(sampler.megahertz)} if sampler.megahertz else {}
    best, canary = sampler.best_canary, sampler.canary
    figures: dict[str, Number | None] = {
        "empty_dispatch_us": floor,
        "canary_us": canary,
        "clock_ratio": best / canary if best and canary else None,
        "race_rounds": len(entrant.times),
        "race_drift": _drift(entrant),
    }
    ruler, ruler_flags, _ = _net_durations(yardstick)
    found = race.ratio(entrant, yardstick)
    if Flag.BELOW_FLOOR not in flags | ruler_flags and found.low > 0:
        unit = yardstick.anchor_us or statistics.median(ruler)
        own, ratio = statistics.median(durations) / unit, found.ratio
        if entrant is not yardstick and entrant.is_proven and yardstick.anchor_us is None:
            # Ratios between ties can form a circle, so a rival is kept from showing a lower median than its yardstick.
            ratio = max(ratio, 1.0001)
        # If its own median agrees with its ratio, the median is kept, since it has none of the yardstick's noise.
        leeway = max(_AGREEMENT, found.placement)
        least = max(found.low / found.placement, ratio / leeway)
        most = min(found.high * found.placement, ratio * leeway)
        agrees = least <= own <= most and (own > 1) == (ratio > 1)
        scale = 1 if agrees else ratio / own
        margin = 1 if entrant is yardstick else 1 + race.rule.threshold
        durations = [duration * scale for duration in durations]
        low, high = found.low / margin / (own * scale), found.high * margin / (own * scale)
        figures |= {"race_scale": scale, "race_low": min(low, 1), "race_high": max(high, 1)}
    by_pass = _passes(entrant, durations, figures.get("race_scale") or 1) if entrant.trial.has_passes else []
    return Timing(durations, sampler.timer, frozenset(flags), figures, metrics, by_pass)


def _was_not_hot(entrant: Entrant) -> bool:
    sampler = entrant.sampler
    if entrant.trial.conditions.cache != "hot" or sampler.timer == "pipeline":
        return False
    apart = sampler.timer.startswith("submit") or (sampler.timer == "timestamp" and not sampler.hold_clock)
    return caches.empties_its_cache(entrant.device, entrant.trial.backend, apart)


def _passes(entrant: Entrant, durations: Sequence[float], scale: float) -> list[PassTime]:
    names, sampler = entrant.work.pass_names, entrant.sampler
    if sampler.by_pass:
        return passes.times(names, sampler.pass_ratios, statistics.median(sampler.durations) * scale)
    return passes.times(names, [[1.0]] * len(entrant.times), statistics.median(durations))


def _drift(entrant: Entrant) -> float:
    """Return how far its time varied between rounds, as a robust standard deviation of the times' logarithms."""
    logs = [math.log(time) for time in entrant.times.values()]
    middle = statistics.median(logs)
    return 1.4826 * statistics.median(abs(log - middle) for log in logs)


def _net_durations(entrant: Entrant) -> tuple[list[float], set[Flag], float | None]:
    """Return its samples, its flags, and the empty dispatch's time if the timer has subtracted that from them."""
    durations, flags = entrant.sampler.durations, set(entrant.sampler.flags)
    if not entrant.floor:
        return durations, flags, None
    floor = summarise(entrant.floor.durations)
    if summarise(durations).low <= floor.high:
        flags |= {Flag.BELOW_FLOOR, Flag.NOISY}
    # A difference smaller than the floor's own uncertainty cannot be resolved.
    least = max(floor.high - floor.low, LEAST_DURATION)
    return [max(duration - floor.median, least) for duration in durations], flags, floor.median
