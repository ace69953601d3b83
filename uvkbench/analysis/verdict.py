"""The one rule for saying that a case is faster than another: their ranges must not overlap.

Cases that were timed in turn, in the rounds of one race, have ranges from their ratios within those rounds, which no
drift can move. Any case also has a range of its own: where its time could lie had it been measured at another moment.
That is the 95% interval, widened by whatever drifts between cases and between runs. docs/reports.md lists how much.

    with_ranges(cases)                     adds `least_us` and `most_us`; `pool` calls it
    ratio_range(a, b)                      the range of one time over another, by the race too if they shared one
    ratio_range_across_runs(new, old)      the same between two runs, which drift further apart
    standing(low, high)                    a case's verdict against the one with the least time
    change(ratio, low, high, ...)          a new time's verdict against an old one
"""

from collections.abc import Iterable
from enum import StrEnum
from statistics import NormalDist

import numpy as np
import pandas as pd

from uvkbench.analysis.statistics import WIDEST_TIE
from uvkbench.model.status import Flag


class Standing(StrEnum):
    """A case's `verdict` among the configurations of one problem on one device."""

    BEST = "best"  # faster than every other
    TIED = "tied"  # as fast as any, as far as a good measurement can show
    TOO_NOISY = "too noisy to tell"
    SLOWER = "slower"
    ALONE = "alone"  # it has no verified rival
    UNPROVEN = "unproven"  # timed, but not shown to be right
    UNTIMED = "untimed"


class Change(StrEnum):
    SLOWER = "slower"
    FASTER = "faster"
    SAME = "same"
    INCONCLUSIVE = "inconclusive"


_FEWEST_SAMPLES = 6
# The columns that `ratio_range` reads.
RANGE = ["median_us", "least_us", "most_us", "run_id", "race_id", "race_low", "race_high", "run_count"]

# Each allowance is for one case, as the logarithm of a ratio. Two cases must differ by the sum of theirs.
_GPU_DRIFT = 0.005
_SOFTWARE_DRIFT = np.log(2) / 2
_NO_INTERVAL = np.log(1.25)
# A busy host widens the intervals of a whole run, and moves the medians by about this share of that width.
_SHARE_OF_UNREST = 0.4
# The cost of a dispatch drifts too, which matters to short kernels.
LEAST_DISPATCH_DRIFT_US = 0.1
_SHARE_OF_DISPATCH_BY_TIMESTAMP = 0.025
_SHARE_OF_DISPATCH_BY_HOST = 0.05
# Further factors between one run and another.
_BETWEEN_MACHINES = 1.02
_BETWEEN_SOFTWARE_RUNS = 1.2
# A few kernels, such as contended atomics, move by several per cent from run to run. The allowance for that luck is
# one of these times the logarithm of the number of cases. If the same work was sent twice (a repeat), luck is by far
# the likeliest cause of a change, so it counts double.
_LUCK_IN_CHANGES, _LUCK_IN_REPEATS = 0.006, 0.012
# However widely a few runs spread, their range reaches at most this far beyond them all.
_BEYOND_EVERY_RUN = np.log(1.5)


def flagged(cases: pd.DataFrame, flags: Iterable[Flag]) -> pd.Series:
    """Whether each case has any of `flags`."""
    wanted = set(flags)
    return cases["flags"].isin([text for text in cases["flags"].unique() if wanted.intersection(text.split())])


def has_interval(rows: pd.DataFrame) -> pd.Series:
    """Whether each row has a 95% interval. With too few samples for one, older files hold the samples' range."""
    too_few = rows["samples"].astype("float64") < _FEWEST_SAMPLES
    return rows["ci_low_us"].notna() & rows["ci_high_us"].notna() & ~too_few


def with_sampling_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Add what each row's own run shows, before runs are pooled: `error_below`, `error_above` and `host_unrest`."""
    median, known = rows["median_us"], has_interval(rows)
    below, above = _log_ratio(median, rows["ci_low_us"]), _log_ratio(rows["ci_high_us"], median)
    to_minimum = _log_ratio(median, rows["min_us"]).fillna(0)
    # Half the samples lie within the distance to the minimum, so it stands in for a missing interval's width.
    width = (below + above).where(known, 2 * to_minimum).clip(upper=2)
    # Creating a pipeline is work for the CPU, whatever the device is.
    on_cpu = (rows["device_type"] == "cpu") | (rows["timer"] == "pipeline")
    # A host that was busy for most of a case leaves a narrow interval in the wrong place, and a minimum far below it.
    below = below.mask(on_cpu, np.fmax(below, to_minimum / 2))
    return rows.assign(
        error_below=below.where(known, to_minimum + _NO_INTERVAL),
        error_above=above.where(known, _NO_INTERVAL),
        host_unrest=width[on_cpu].groupby([rows["run_id"][on_cpu], rows["device"][on_cpu]]).transform("mean"),
    )


def with_ranges(cases: pd.DataFrame) -> pd.DataFrame:
    """Add `least_us` and `most_us` to what `pool` gives, and `sampling_error`, which a better run would shrink."""
    median, runs = cases["median_us"], cases["run_count"]
    # 2 + 4/df is near Student's t at 95%. For two runs it is less, since t would make a second run worse than none.
    between_runs = ((2 + 4 / (runs - 1)) * cases["run_spread"] / np.sqrt(runs)).fillna(0)
    host_load = ((_SOFTWARE_DRIFT + _SHARE_OF_UNREST * cases["host_unrest"]) / np.sqrt(runs)).fillna(0)
    dispatch = cases["empty_dispatch_us"]
    dispatch_drift_us = (_SHARE_OF_DISPATCH_BY_TIMESTAMP * dispatch).clip(lower=LEAST_DISPATCH_DRIFT_US)
    dispatch_drift_us = dispatch_drift_us.where(cases["timer"] == "timestamp", _SHARE_OF_DISPATCH_BY_HOST * dispatch)
    drift = np.fmax(_GPU_DRIFT, np.log1p(dispatch_drift_us / median.where(median > 0)))
    # What moved the time from round to round may hold it at either end for the whole of another run.
    drift = np.hypot(drift, cases["race_drift"].fillna(0))
    to_ends = _log_ratio(median, cases["ci_low_us"]), _log_ratio(cases["ci_high_us"], median)
    below, above = (
        np.hypot(cases[name], np.fmin(between_runs, to_end + _BEYOND_EVERY_RUN))
        for name, to_end in zip(("error_below", "error_above"), to_ends, strict=True)
    )

    # A disturbed case may really be faster: by its clock's shortfall if that is known, or else by any amount.
    speed = cases["clock_ratio"].clip(upper=1).fillna(0).where(flagged(cases, [Flag.LOW_CLOCK, Flag.THROTTLED]), 1)
    speed = speed.mask(flagged(cases, [Flag.SHARED_GPU, Flag.BELOW_FLOOR, Flag.UNKNOWN_CLOCK]), 0)
    with np.errstate(divide="ignore", over="ignore"):
        return cases.assign(
            least_us=median * speed * np.exp(-np.hypot(below, drift) - host_load),
            most_us=median * np.exp(np.hypot(above, drift) + host_load),
            sampling_error=np.fmax(below - np.log(speed), above) + host_load,
        )


def ratio_range(cases: pd.DataFrame, others: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The lower and upper bounds of each time in `cases` divided by the time in the same row of `others`."""
    low, high = _apart(cases, others)
    race = ["run_id", "race_id"]
    shared = (cases[race] == others[race]).all(axis=1) & (cases["race_id"] != "")
    shared &= (cases["run_count"] == 1) & (others["run_count"] == 1)
    raced_low, raced_high = ratio_range_in_race(cases, others)
    return np.fmax(low, raced_low.where(shared)), np.fmin(high, raced_high.where(shared))  # type: ignore[return-value]


def ratio_range_in_race(cases: pd.DataFrame, others: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """`ratio_range`, for rows that ran in one race, so that their `race_low` and `race_high` can be compared."""
    ratio = cases["median_us"] / others["median_us"]
    return ratio * cases["race_low"] / others["race_high"], ratio * cases["race_high"] / others["race_low"]


def _apart(cases: pd.DataFrame, others: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    return cases["least_us"] / others["most_us"], cases["most_us"] / others["least_us"]


def ratio_range_across_runs(new: pd.DataFrame, old: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """`ratio_range`, for cases that were measured in separate runs, and perhaps on separate machines.

    Each further case is another chance of a false alarm, so the ranges grow with their number, by Bonferroni's rule.
    Cases that were sent the same work both times are counted apart, so that they do not hide an edited one.
    """
    machines = new["machine_id"].fillna(""), old["machine_id"].fillna("")
    moved = (machines[0] != "") & (machines[1] != "") & (machines[0] != machines[1])
    runs = np.fmin(new["run_count"], old["run_count"])
    once_on_cpu = new["host_unrest"].notna() & (runs == 1)
    leeway = np.where(moved, _BETWEEN_MACHINES, 1) * np.where(once_on_cpu, _BETWEEN_SOFTWARE_RUNS, 1)
    (low, high), ratio = _apart(new, old), new["median_us"] / old["median_us"]
    is_repeat = (new["sent"] == old["sent"]) & (new["sent"] != "")
    for cases, per_log in ((is_repeat, _LUCK_IN_REPEATS), (~is_repeat, _LUCK_IN_CHANGES)):
        growth = NormalDist().inv_cdf(0.025 / max(ratio[cases].count(), 1)) / NormalDist().inv_cdf(0.025)
        least, most = ratio * (low / ratio) ** growth / leeway, ratio * (high / ratio) ** growth * leeway
        luck = _luck_of_placement(ratio[cases], ((least > 1) | (most < 1))[cases], per_log) ** (1 / np.sqrt(runs))
        low, high = low.mask(cases, least.clip(upper=ratio / luck)), high.mask(cases, most.clip(lower=ratio * luck))
    return low, high


def _luck_of_placement(ratio: pd.Series, has_moved: pd.Series, per_log_of_cases: float) -> float:
    """The factor that the unluckiest of these cases may owe to where a run put its buffers.

    It grows with the number of cases, and shrinks again where many have moved, as in Benjamini and Hochberg's rule.
    """
    gaps = np.sort(np.abs(np.log(ratio[has_moved].to_numpy(dtype=float))))[::-1]
    ranks = np.arange(1, max(len(gaps), 1) + 1)
    limits = 2 * _GPU_DRIFT + per_log_of_cases * np.log(max(ratio.count(), 1) / ranks)
    return float(np.exp(min(limits[: len(gaps)][gaps > limits[: len(gaps)]], default=limits[0])))


def standing(low: pd.Series, high: pd.Series) -> pd.Series:
    """`low` and `high` bound each case's time over the least time."""
    names = np.select([low > 1, high <= WIDEST_TIE * low], [Standing.SLOWER, Standing.TIED], Standing.TOO_NOISY)
    return pd.Series(names, index=low.index, dtype="str")


def change(ratio: pd.Series, low: pd.Series, high: pd.Series, threshold: float, precise: pd.Series) -> pd.Series:
    """`ratio` is new over old, and `precise` says where a change as large as `threshold` would have shown."""
    limit = 1 + threshold
    rules = {
        Change.SLOWER: (ratio > limit) & (low > 1),
        Change.FASTER: (ratio < 1 / limit) & (high < 1),
        Change.SAME: ratio.between(1 / limit, limit) & precise,
    }
    names = np.select(list(rules.values()), list(rules), Change.INCONCLUSIVE)
    return pd.Series(names, index=ratio.index, dtype="str")


def _log_ratio(larger: pd.Series, smaller: pd.Series) -> pd.Series:
    with np.errstate(divide="ignore"):
        logarithm: pd.Series = np.log((larger / smaller.clip(lower=0)).clip(lower=1).mask(larger == smaller, 1))
    return logarithm
