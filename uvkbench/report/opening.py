"""A report's first three paragraphs: what was measured, what to ship, and how far to trust it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from uvkbench.analysis.shipped import Basis, Shipped
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import Status
from uvkbench.report.answers import NO_AXES, NOTHING_PASSED, OUTCOMES
from uvkbench.report.choice_wording import stand_in
from uvkbench.report.findings import Leader, advice, standing, to_ship
from uvkbench.report.remarks import Pick
from uvkbench.report.tally import Tally
from uvkbench.report.wording import counted, listed
from uvkbench.results.schema import FAILED

# What is said of one ranking whose leader has each verdict, and of several.
_RANKINGS: dict[str, Sequence[str]] = {
    Standing.BEST: ("has a clear leader", "have a clear leader"),
    Standing.TIED: ("is a tie", "are ties"),
    Standing.TOO_NOISY: ("is too noisy to have a leader", "are too noisy to have a leader"),
    Standing.ALONE: ("has only one configuration", "have only one configuration"),
}


class Opening(NamedTuple):
    measured: str
    ship: str
    trust: str
    cautions: list[str]


def opening(tally: Tally, first: Leader, shipped: Shipped | None = None, pick: Pick | None = None) -> Opening:
    """The opening for the cases of `tally`, with advice on the problem of `first`.

    `shipped` and `pick` are what GPUs in general get in that problem. Without them, the advice is for one device.
    """
    ship = _what_to_ship(first, shipped, pick)
    # Where GPUs were ranked, only their rankings count.
    rankings, ranked_on = (tally.gpu_rankings, "GPU") if tally.gpu_rankings else (tally.software_rankings, "device")
    trust = verification(tally)
    if (count := sum(rankings.values())) > 1:
        trust += f" Of the {count:,} rankings (one per problem and {ranked_on}), {_shares(rankings, _RANKINGS)}."
    return Opening(_measured(tally), ship, trust, list(_cautions(tally, Standing.TOO_NOISY in rankings)))


def _measured(tally: Tally) -> str:
    benchmarks, devices, runs = list(tally.benchmarks), list(tally.devices), len(tally.runs)
    what = listed(benchmarks) if len(benchmarks) <= 3 else counted(len(benchmarks), "benchmark")
    where = devices[0] if len(devices) == 1 else counted(len(devices), "device")
    cases = f"{counted(sum(tally.statuses.values()), 'case')} of {what} on {where}"
    return f"This report covers {cases}{f', from {runs:,} runs' * (runs > 1)}: {_shares(tally.statuses, OUTCOMES)}."


def _what_to_ship(first: Leader, shipped: Shipped | None, pick: Pick | None) -> str:
    """The advice agrees with `--header`. Where that differs from the device's own leader, both are named."""
    problem, ship = f"For {first['benchmark']} {first['problem_label']}".rstrip(), to_ship(first)
    device = first["target_name"]
    if shipped and shipped.basis == Basis.MEASURED and pick and pick.cost:
        pin = " (pinning the subgroup size only where a GPU allows it)" * pick.is_partly_pinned
        return f"{problem} on {counted(pick.devices, 'GPU')}, {ship} {pick.configuration}{pin}: {pick.cost}."
    if shipped and shipped.basis == Basis.MEASURED and first["verdict"] == Standing.TOO_NOISY:
        return f"{problem} on {device}, {standing(first)}. It does beat the default, so {ship} it."
    general = _for_gpus(shipped, ship) if shipped else ""
    given = shipped and shipped.source_row is not None and (shipped.configuration or NO_AXES)
    is_no_choice = first["verdict"] == Standing.ALONE and given == first["configuration"]
    if not general or is_no_choice or first["verdict"] in (Standing.UNPROVEN, NOTHING_PASSED):
        return f"{problem} on {device}, {advice(first)}."
    return f"{problem}, {general}. On {device}, {standing(first)}."


def _for_gpus(shipped: Shipped, ship: str) -> str:
    """A clause on what GPUs in general get, or "" if that is simply the fastest."""
    name = shipped.configuration or NO_AXES
    if shipped.basis == Basis.MEASURED:
        return ""
    if shipped.basis == Basis.WITHHELD:
        return "no one configuration suits every GPU, so ship one for each: `uvkbench report --header` lists them"
    if shipped.source_row is None:
        return "ship nothing yet, as each configuration failed somewhere or was not shown to be right"
    if shipped.basis == Basis.NEXT_BEST:
        return f"{ship} {name} on GPUs in general, since the fastest failed on some device or at some subgroup size"
    why = "no real GPU has a time" if shipped.basis == Basis.NO_GPU else "the times do not show what to choose"
    return f"{why}, so {ship} {name}, which is {stand_in(shipped.is_default)}"


def verification(tally: Tally) -> str:
    """A sentence or two on how many timed cases were verified, how many are flagged, and how many were screened."""
    if not (timed := tally.statuses.get(Status.OK)):
        return "No case has a time, so there is nothing to rank or chart."
    if not tally.screened:
        return _verified(tally, timed, "timed case")
    briefly = "after a short timing, without checking edge cases"
    if tally.screened == timed:
        return f"No case was timed in full: tuning stopped {briefly}."
    ruled_out = f"Tuning ruled out {counted(tally.screened, 'other case')} {briefly}."
    return f"{_verified(tally, timed - tally.screened, 'fully timed case')} {ruled_out}"


def _verified(tally: Tally, timed: int, noun: str) -> str:
    proven, flagged = tally.proven, tally.flagged
    which = f"Every {noun} was" if proven == timed else f"No {noun} was"
    if 0 < proven < timed:
        which = f"Only {proven:,} of the {counted(timed, noun)} {'was' if proven == 1 else 'were'}"
    flags = "and none is flagged"
    if flagged:
        count = f"{flagged:,} {'is' if flagged == 1 else 'are'}"
        flags = f"{'but' if proven == timed else 'and'} {count} flagged ({listed(sorted(tally.flags), 4)})"
    return f"{which} verified to give the right result, {flags}."


def _shares(counts: Mapping[str, int], words: Mapping[str, Sequence[str]]) -> str:
    """Such as "69 were timed and 1 was unsupported". The numbers add up to the whole."""
    if len(counts) == 1:
        [(kind, count)] = counts.items()
        return f"it {words[kind][0]}" if count == 1 else f"all {words[kind][1]}"
    return listed([f"{counts[kind]:,} {text[counts[kind] > 1]}" for kind, text in words.items() if kind in counts], 5)


def _cautions(tally: Tally, is_noisy: bool) -> Iterator[str]:
    for status in FAILED:
        if reasons := tally.reasons.get(status):
            cases = f"{counted(tally.failures[status], 'case')} {OUTCOMES[status][0]}"
            lead = "The reason" if len(reasons) == 1 else "One reason"
            yield f"{cases}, in {listed(list(tally.failing[status]))}. {lead}: {reasons[0]}"
    if is_noisy:
        yield "To settle a noisy ranking, raise `--max-time`, add another run, or compare two cases with `uvkbench ab`."
    if tally.has_software:
        yield "Devices marked (software) run on the CPU: their times say nothing about a GPU."
