"""What went wrong, grouped by cause, and what each flag means."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uvkbench.model.status import Flag, Status
from uvkbench.report.wording import counted
from uvkbench.results.wrong_files import REMARK

NO_REASON = "no reason was recorded"

_CASE = ["contest", "configuration"]
_FEW_REASONS = 8
_NEAR_FLOOR = 2


@dataclass(frozen=True)
class Cause:
    """The cases that failed for one reason. A case that failed so in several runs counts once."""

    reason: str  # as the first case gives it
    varies: bool  # whether the reasons of the other cases have other numbers in them
    count: int
    benchmarks: list[str]
    cases: list[str]  # the names of the first few
    source_rows: np.ndarray  # of all its cases, in all runs


def causes(rows: pd.DataFrame, status: Status, most_cases: int | None) -> list[Cause]:
    """The causes of the rows with this status, the commonest first, each naming at most `most_cases` of its cases.

    Where there are many reasons, those that differ only in their numbers make one cause, unless `most_cases` is None.
    """
    rows = rows[rows["status"] == status]
    if rows.empty:
        return []
    reasons = rows["reason"].replace("", NO_REASON)
    keys = reasons
    if most_cases is not None and (status == Status.UNSUPPORTED or reasons.nunique() > _FEW_REASONS):
        keys = reasons.str.replace(REMARK, "", regex=True).str.replace(r"-?[0-9][0-9.,e+-]*", "#", regex=True)
    columns = reasons, rows["benchmark"], rows["source_row"]
    texts, benchmarks, source_rows = (column.to_numpy() for column in columns)
    naming = rows[["benchmark", "problem_label", "configuration", "target_name"]].to_numpy()
    is_first_run = ~rows[_CASE].assign(cause=keys).duplicated().to_numpy()
    found = []
    for places in map(np.asarray, keys.groupby(keys.to_numpy()).indices.values()):
        cases = places[is_first_run[places]]
        names = [f"{' '.join(filter(None, case))} on {device}" for *case, device in naming[cases[:most_cases]]]
        varies, own_benchmarks = len(set(texts[places])) > 1, list(dict.fromkeys(benchmarks[places]))
        found.append(Cause(texts[places[0]], varies, len(cases), own_benchmarks, names, source_rows[places]))
    return sorted(found, key=lambda cause: -cause.count)


def flag_counts(rows: pd.DataFrame) -> dict[str, int]:
    """How many cases have each flag in any of their runs."""
    flagged = rows.loc[rows["flags"] != "", [*_CASE, "flags"]].to_numpy().tolist()
    pairs = {(contest, configuration, flag) for contest, configuration, flags in flagged for flag in flags.split()}
    return dict(sorted(Counter(flag for *_, flag in pairs).items()))


def explanation(flag: str) -> str:
    known = {member.value: f"{member.meaning} {member.advice}" for member in Flag}
    return known.get(flag, "This release does not know the flag. Upgrade uvkbench.")


def kompute_floor(rows: pd.DataFrame) -> list[str]:
    """A caution, if a GPU's least time for a problem is little more than an empty dispatch takes through Kompute."""
    on_gpu = rows[(rows["backend"] == "kompute") & (rows["device_type"] != "cpu") & (rows["timer"] == "timestamp")]
    near = on_gpu[on_gpu["median_us"] < _NEAR_FLOOR * on_gpu["empty_dispatch_us"]]
    if near.empty:
        return []
    floor, problems = near["empty_dispatch_us"].median(), counted(near["contest"].nunique(), "problem")
    return [
        f"In {problems}, the least time is near the {floor:.1f} µs that an empty dispatch takes through Kompute. "
        "Measure kernels this short with `--backend vulkan`, which has less overhead."
    ]


def mixed_kernels(rows: pd.DataFrame) -> list[str]:
    """A warning, if rows of different code were pooled as repeats, since no run or label tells them apart."""
    digests = rows.loc[rows["kernel_digest"] != "", [*_CASE, "kernel_digest"]].drop_duplicates()
    count = int((digests.groupby(_CASE).size() > 1).sum())
    advice = "To keep them apart, give each version its own text in the `label` column."
    return [f"In {counted(count, 'case')}, runs of different kernels were pooled. {advice}"] if count else []
