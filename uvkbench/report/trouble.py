"""What went wrong, grouped by cause, and what each flag means."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uvkbench.model.status import Flag, Status
from uvkbench.report.wording import counted
from uvkbench.results.wrong_files import REMARK

FAILED = (Status.WRONG, Status.ERROR)
NO_REASON = "no reason was recorded"

_FEW_REASONS = 8
_NEAR_FLOOR = 2


@dataclass(frozen=True)
class Cause:
    status: Status
    reason: str  # the first case's, whole
    varies: bool  # the others' differ from it in their numbers
    count: int
    benchmarks: list[str]
    cases: list[str]
    source_rows: np.ndarray  # of all its cases


def causes(rows: pd.DataFrame, status: Status, most_cases: int | None) -> list[Cause]:
    """The commonest first. Unless every case is listed, many reasons that differ only in their numbers are one."""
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
    found = [
        Cause(
            status,
            texts[places[0]],
            len(set(texts[places])) > 1,
            len(places),
            list(dict.fromkeys(benchmarks[places])),
            [f"{' '.join(filter(None, case))} on {device}" for *case, device in naming[places[:most_cases]]],
            source_rows[places],
        )
        for places in keys.groupby(keys.to_numpy()).indices.values()
    ]
    return sorted(found, key=lambda cause: -cause.count)


def flag_counts(rows: pd.DataFrame) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for text, count in rows["flags"].value_counts().items():
        counts.update(dict.fromkeys(str(text).split(), count))
    return dict(sorted(counts.items()))


def explanation(flag: str) -> str:
    known = {member.value: f"{member.meaning} {member.advice}" for member in Flag}
    return known.get(flag, "This release does not know the flag. Upgrade uvkbench.")


def kompute_floor(rows: pd.DataFrame) -> list[str]:
    """A caution, if a GPU's least time for a problem is near Kompute's floor."""
    on_gpu = rows[(rows["backend"] == "kompute") & (rows["device_type"] != "cpu") & (rows["timer"] == "timestamp")]
    near = on_gpu[on_gpu["median_us"] < _NEAR_FLOOR * on_gpu["empty_dispatch_us"]]
    if near.empty:
        return []
    floor, problems = near["empty_dispatch_us"].median(), counted(near["contest"].nunique(), "problem")
    return [
        f"In {problems}, the least time is near the {floor:.1f} µs that an empty dispatch takes through Kompute. "
        "`--backend vulkan` adds less to a short time."
    ]


def mixed_kernels(rows: pd.DataFrame) -> list[str]:
    """A warning, if rows of different code were pooled as repeats, since no run or label tells them apart."""
    digests = rows.loc[rows["kernel_digest"] != "", ["contest", "configuration", "kernel_digest"]].drop_duplicates()
    count = int((digests.groupby(["contest", "configuration"]).size() > 1).sum())
    advice = "Give the rows labels to keep them apart."
    return [f"In {counted(count, 'case')}, runs of different kernels were pooled. {advice}"] if count else []
