"""Work out which rows answer the same question, and pool the repeats of a case."""

import re
import unicodedata

import numpy as np
import pandas as pd

from uvkbench.results.axes import CONDITIONS, axes_text

QUESTION = ["benchmark", "conditions", "problem"]

# One wrong result condemns a case, but a crash in one run does not undo a time from another.
_STATUS_PRECEDENCE = {"wrong": 0, "ok": 1, "error": 2, "unsupported": 3}


def describe(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of `load`, in reading order, with these columns added:

    conditions     timer, clock mode and cache mode
    problem        the problem axes and the input, as text
    configuration  the tunable axes, as text
    target         the device, with its driver, label or back end where the rows hold several
    lanes          the subgroup size: the pinned one, else what the shader saw
    source_row     its position in `frame`
    question       a number shared by the rows of one benchmark, problem and conditions
    contest        a number shared by the rows of one question on one target: those ranked together
    """
    rows = frame.reset_index(drop=True)
    for column in ("device", "vendor", "driver", "label"):
        rows[column] = _one_spelling(rows[column])
    derived = pd.DataFrame(
        {
            "conditions": _conditions(rows),
            "problem": axes_text(rows, rows["problem_axes"] + " input"),
            "problem_but_n": axes_text(rows, rows["problem_axes"] + " input", without=["n"]),
            "configuration": axes_text(rows, rows["tunable_axes"]),
            "unpinned": axes_text(rows, rows["tunable_axes"], without=["subgroup_size"]),
            "other_tunables": axes_text(rows, rows["tunable_axes"], ["variant", "local_size", "subgroup_size"]),
            "lanes": rows["subgroup_size"]
            .fillna(rows["subgroup_size_measured"])
            .fillna(rows["subgroup_size_reported"]),
            "source_row": rows.index,
        }
    )
    derived["target"] = _targets(rows, derived)
    rows = rows.assign(**{name: derived[name] for name in derived.columns})
    ok = rows["status"] == "ok"
    for column in ("median_us", "ci_low_us", "ci_high_us", "gbytes_per_s", "gops_per_s", "step_ns"):
        rows[column] = rows[column].where(ok)
    rows = rows.sort_values([*QUESTION, "target", "configuration"], key=natural_order, ignore_index=True)
    rows["question"] = rows.groupby(QUESTION, sort=False).ngroup()
    rows["contest"] = rows.groupby(["question", "target"], sort=False).ngroup()
    return rows


def pool(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """One row for each value of `by`: the run with the middle time, with an interval that spans every run's."""
    rows = rows.assign(
        ci_low_us=np.fmin(rows["ci_low_us"], rows["median_us"]),
        ci_high_us=np.fmax(rows["ci_high_us"], rows["median_us"]),
    )
    case = rows.groupby(by, sort=False).ngroup()
    if case.is_unique:
        return rows.sort_index()
    precedence = rows["status"].map(_STATUS_PRECEDENCE)
    rows = rows[precedence == precedence.groupby(case).transform("min")].sort_values("median_us", kind="stable")
    runs = rows.groupby(case)
    rows = rows.assign(ci_low_us=runs["ci_low_us"].transform("min"), ci_high_us=runs["ci_high_us"].transform("max"))
    return rows[runs.cumcount() == (runs["status"].transform("size") - 1) // 2].sort_index()


def natural_order(column: pd.Series) -> pd.Series:
    """A sort key under which "n=512" comes before "n=1024"."""
    ordered = sorted(column.unique().tolist(), key=natural_key)
    return column.map({text: place for place, text in enumerate(ordered)})


def natural_key(text: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]{1,30})", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def _one_spelling(names: pd.Series) -> pd.Series:
    """Names that look alike, but for spaces or the form of an accent, are one name."""
    looks = {name: " ".join(unicodedata.normalize("NFKC", name).split()) for name in names.unique()}
    return names.groupby(names.map(looks)).transform("first")


def _conditions(rows: pd.DataFrame) -> pd.Series:
    timer, clocks, cache = ((rows[name] + f" {name}, ").where(rows[name] != "", "") for name in CONDITIONS)
    return (timer + clocks + cache).str.removesuffix(", ")


def _targets(rows: pd.DataFrame, derived: pd.DataFrame) -> pd.Series:
    names = rows["device"] + np.where(rows["device_type"] == "cpu", " (software)", "")
    same_question = [rows["benchmark"], derived["conditions"], derived["problem"]]
    for column, scope in (("driver", []), ("label", []), ("backend", same_question)):
        if rows[column].nunique() == 1:
            continue
        given = rows[column] != ""
        # A case refused before it reached a back end names none.
        values = rows[column].where(given) if column == "backend" else rows[column]
        several = values.groupby([names, *scope]).transform("nunique") > 1
        names = names.where(~(several & given), names + " [" + rows[column] + "]")
    return names
