"""The page's opening: what to ship, how sure that is, and what went wrong, in sentences."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uvkbench.analysis.overview import Analysis, headlines
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import Flag, Status
from uvkbench.report.answers import leaders, remarks
from uvkbench.report.trouble import causes, explanation, mixed_kernels
from uvkbench.report.wording import counted, listed

_BENCHMARKS_SHOWN = 60
_DEVICES_SHOWN = 6

_TALLIED = {
    Standing.BEST: "a clear best in {}",
    Standing.TIED: "a tie in {}",
    Standing.TOO_NOISY: "too noisy to tell in {}",
    Standing.ALONE: "one configuration alone in {}",
}


@dataclass(frozen=True)
class Finding:
    question: int
    benchmark: str
    problem: str
    sentences: list[str]


def findings(analysis: Analysis) -> list[Finding]:
    """One for each benchmark, about its most telling problem. Where a GPU has a time, software drivers keep quiet."""
    chosen = headlines(analysis.ranked).head(_BENCHMARKS_SHOWN)
    part = analysis.about(chosen["question"])
    firsts = leaders(part.ranked, most_ties=0)
    firsts = firsts[~(firsts["software"] & firsts["question"].isin(chosen["question"][chosen["gpus"] > 0]))]
    sentences = defaultdict(list)
    for first in firsts.groupby("question").head(_DEVICES_SHOWN).to_dict("records"):
        sentences[first["question"]].append(_advice(first))
    for question, count in Counter(firsts["question"].tolist()).items():
        if count > _DEVICES_SHOWN:
            sentences[question].append(
                f"The benchmark's own view has {counted(count - _DEVICES_SHOWN, 'more device')}."
            )
    for question, further in remarks(part).items():
        sentences[question] += further
    problems = chosen[["question", "benchmark", "problem_label"]].to_numpy().tolist()
    return [Finding(question, benchmark, problem, sentences[question]) for question, benchmark, problem in problems]


def _advice(first: Mapping[Hashable, Any]) -> str:
    device, name, others = first["target_name"], first["configuration"], counted(first["others"], "other")
    time = f"{first['median']} µs" + (f" ({first['details']})" if first["details"] else "")
    ship = f"if you can do without {first['gives_up']}, ship" if first["gives_up"] else "ship"
    sentences = {
        Standing.BEST: f"On {device}, {ship} {name}: it is clearly the best, at {time}.",
        Standing.TIED: f"On {device}, {ship} {name}, at {time}. It is tied with {others}, as far as these times show.",
        Standing.TOO_NOISY: f"On {device}, it is too noisy to tell {name}, at {time}, from {others}.",
        Standing.ALONE: f"On {device}, {name} takes {time}. No rival passed or was tried, so it is not ranked.",
        Standing.UNPROVEN: f"On {device}, {name} takes {time}, but it was not shown to be right: do not ship it yet.",
    }
    flags = (f" It is flagged {flag}. {explanation(flag)}" for flag in first["flags"].split() if flag != Flag.NOISY)
    return sentences.get(first["verdict"], f"On {device}, nothing passed.") + "".join(flags)


def certainty(ranked: pd.DataFrame) -> list[str]:
    """How many of the rankings settle anything: those of the GPUs, if there are any."""
    firsts = ranked[ranked["best"]]
    on_gpus = firsts[~firsts["software"]]
    counts = Counter((on_gpus if len(on_gpus) else firsts)["verdict"].tolist())
    sentences = []
    if counts.total() > 1:
        parts = [text.format(f"{counts[verdict]:,}") for verdict, text in _TALLIED.items() if counts[verdict]]
        scope = "GPU" if len(on_gpus) else "device"
        sentences.append(f"Of {counts.total():,} rankings, one for each problem and {scope}: {', '.join(parts)}.")
    if counts[Standing.TOO_NOISY]:
        sentences.append("To settle a noisy one, raise --max-time, add another run, or pit two with `uvkbench ab`.")
    return sentences


def cautions(rows: pd.DataFrame) -> list[str]:
    """What to know before trusting the findings."""
    sentences = []
    for status, outcome in ((Status.WRONG, "gave a wrong result"), (Status.ERROR, "failed to run")):
        if found := causes(rows, status, most_cases=1):
            benchmarks = list(dict.fromkeys(name for cause in found for name in cause.benchmarks))
            count = counted(sum(cause.count for cause in found), "case")
            lead = "The reason" if len(found) == 1 and not found[0].varies else "One reason"
            sentences.append(f"{count} {outcome}, in {listed(benchmarks)}. {lead}: {found[0].reason}")
    if rows["median_us"].isna().all():
        sentences.append("No case has a time, so there is nothing to rank or chart.")
    if rows["software"].any():
        sentences.append("Devices marked (software) run on the CPU: their times say nothing about a GPU.")
    return sentences + mixed_kernels(rows)
