"""Counts of what became of the cases, for one benchmark on one device or for any number of them together."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from uvkbench.analysis.overview import Analysis
from uvkbench.model.status import UNPROVEN, Status
from uvkbench.report.trouble import FAILED, NO_REASON


def _counts() -> dict[str, int]:
    return defaultdict(int)


@dataclass
class Tally:
    """`benchmarks`, `devices` and `reasons` keep their order. `proven`, `flagged` and `flags` are of timed cases."""

    benchmarks: dict[str, None] = field(default_factory=dict)
    devices: dict[str, None] = field(default_factory=dict)
    runs: set[str] = field(default_factory=set)
    has_software: bool = False
    statuses: dict[str, int] = field(default_factory=_counts)
    proven: int = 0
    flagged: int = 0
    flags: set[str] = field(default_factory=set)
    # By status: the benchmarks that failed so, and at most two of the reasons.
    failing: dict[str, dict[str, None]] = field(default_factory=dict)
    reasons: dict[str, list[str]] = field(default_factory=dict)
    # By the verdict of each ranking's leader.
    gpu_rankings: dict[str, int] = field(default_factory=_counts)
    software_rankings: dict[str, int] = field(default_factory=_counts)

    def add_failures(self, status: str, benchmarks: Iterable[str], reasons: Iterable[str]) -> None:
        self.failing.setdefault(status, {}).update(dict.fromkeys(benchmarks))
        self.reasons[status] = list(dict.fromkeys([*self.reasons.get(status, []), *reasons]))[:2]


def tallies(analysis: Analysis) -> dict[tuple[str, str], Tally]:
    """By benchmark and device, in the order of `analysis.headlines`."""
    rows, ranked, key = analysis.rows, analysis.ranked, ["benchmark", "target_name"]
    pairs = analysis.headlines[key].to_numpy().tolist()
    found = {(benchmark, device): Tally({benchmark: None}, {device: None}) for benchmark, device in pairs}
    alike = rows[[*key, "software", "run_id", "status", "flags"]].value_counts(sort=False).reset_index()
    for benchmark, device, software, run, status, flags, count in alike.to_numpy().tolist():
        tally = found[benchmark, device]
        tally.runs.add(run)
        tally.has_software |= software
        tally.statuses[status] += count
        if status == Status.OK:
            tally.proven += count * UNPROVEN.isdisjoint(flags.split())
            tally.flagged += count * bool(flags)
            tally.flags.update(flags.split())
    failed = rows.loc[rows["status"].isin(FAILED), [*key, "status", "reason"]].drop_duplicates()
    for benchmark, device, status, reason in failed.groupby([*key, "status"]).head(2).to_numpy().tolist():
        found[benchmark, device].add_failures(status, [benchmark], [reason or NO_REASON])
    for benchmark, device, verdict in ranked.loc[ranked["best"], [*key, "verdict"]].to_numpy().tolist():
        tally = found[benchmark, device]
        (tally.software_rankings if tally.has_software else tally.gpu_rankings)[verdict] += 1
    return found


def total(parts: Iterable[Tally]) -> Tally:
    first, *others = parts
    if not others:
        return first
    whole = Tally()
    for part in (first, *others):
        whole.benchmarks |= part.benchmarks
        whole.devices |= part.devices
        whole.runs |= part.runs
        whole.has_software |= part.has_software
        whole.proven += part.proven
        whole.flagged += part.flagged
        whole.flags |= part.flags
        for status, benchmarks in part.failing.items():
            whole.add_failures(status, benchmarks, part.reasons[status])
        for counts, more in (
            (whole.statuses, part.statuses),
            (whole.gpu_rankings, part.gpu_rankings),
            (whole.software_rankings, part.software_rankings),
        ):
            for kind, count in more.items():
                counts[kind] += count
    return whole
