"""Counts of what became of the cases, in a whole report or in each of several parts of it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import UNPROVEN, Flag, Status
from uvkbench.report.trouble import NO_REASON
from uvkbench.results.schema import FAILED

_Group = TypeVar("_Group", bound=Hashable)
_PAIR = ["benchmark", "target_name"]


def _counts() -> dict[str, int]:
    return defaultdict(int)


@dataclass(slots=True)
class Tally:
    """The counts behind a report's opening. A case that was run several times counts once.

    `screened` is how many timed cases `uvkbench tune` ruled out early. Of the other timed cases, `proven` is how many
    were shown to be right, `flagged` how many have a flag, and `flags` which.
    """

    benchmarks: dict[str, None] = field(default_factory=dict)
    devices: dict[str, None] = field(default_factory=dict)
    runs: set[str] = field(default_factory=set)
    has_software: bool = False
    statuses: dict[str, int] = field(default_factory=_counts)
    screened: int = 0
    proven: int = 0
    flagged: int = 0
    flags: set[str] = field(default_factory=set)
    # For `wrong` and `error`: how many cases had that status in any run, their benchmarks, and two of their reasons.
    failures: dict[str, int] = field(default_factory=_counts)
    failing: dict[str, dict[str, None]] = field(default_factory=dict)
    reasons: dict[str, list[str]] = field(default_factory=dict)
    # The number of rankings whose leader has each verdict.
    gpu_rankings: dict[str, int] = field(default_factory=_counts)
    software_rankings: dict[str, int] = field(default_factory=_counts)


def whole_tally(analysis: Analysis) -> Tally:
    return tallies(analysis, lambda benchmark, device: [None])[None]


def tallies(analysis: Analysis, groups_of: Callable[[str, str], Iterable[_Group]]) -> dict[_Group, Tally]:
    """A tally for each group. `groups_of(benchmark, device)` names the groups in which those cases count."""
    found: dict[_Group, Tally] = defaultdict(Tally)
    counting = {}
    for benchmark, device in analysis.headlines[_PAIR].to_numpy().tolist():
        counting[benchmark, device] = [found[group] for group in groups_of(benchmark, device)]
        for tally in counting[benchmark, device]:
            tally.benchmarks[benchmark] = tally.devices[device] = None

    rows, ranked = analysis.rows, analysis.ranked
    for benchmark, device, run in rows[[*_PAIR, "run_id"]].drop_duplicates().to_numpy().tolist():
        for tally in counting[benchmark, device]:
            tally.runs.add(run)

    has_no_time = (ranked["status"] == Status.OK) & ranked["median_us"].isna()
    cases = ranked[[*_PAIR, "software", "flags"]].assign(
        status=ranked["status"].mask(has_no_time, Standing.UNTIMED), leads=ranked["verdict"].where(ranked["best"], "")
    )
    alike = cases.value_counts(sort=False).reset_index().to_numpy().tolist()
    for benchmark, device, software, flags, status, leads, count in alike:
        for tally in counting[benchmark, device]:
            tally.has_software |= software
            tally.statuses[status] += count
            if status == Status.OK and Flag.SCREENED in flags.split():
                tally.screened += count
            elif status == Status.OK:
                tally.proven += count * UNPROVEN.isdisjoint(flags.split())
                tally.flagged += count * bool(flags)
                tally.flags.update(flags.split())
            if leads:
                (tally.software_rankings if software else tally.gpu_rankings)[leads] += count

    failed = rows[rows["status"].isin(FAILED)].drop_duplicates(["contest", "configuration", "status"])
    for benchmark, device, status, reason in failed[[*_PAIR, "status", "reason"]].to_numpy().tolist():
        for tally in counting[benchmark, device]:
            tally.failures[status] += 1
            tally.failing.setdefault(status, {})[benchmark] = None
            reasons = tally.reasons.setdefault(status, [])
            if len(reasons) < 2 and (reason or NO_REASON) not in reasons:
                reasons.append(reason or NO_REASON)
    return found
