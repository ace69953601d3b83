"""Work out which rows of results may be ranked together, and pool the rows that measured the same case."""

import re
import unicodedata

import numpy as np
import pandas as pd

from uvkbench.analysis.verdict import flagged, with_ranges, with_sampling_errors
from uvkbench.model.giving_up import apart_text
from uvkbench.model.status import UNPROVEN, Flag, Status
from uvkbench.results.axes import CONDITIONS, axes_text

QUESTION = ["benchmark", "conditions", "problem"]

# One wrong result condemns a case, but a crash in one run does not undo a time from another.
_STATUS_PRECEDENCE: dict[Status, float] = {Status.WRONG: 0, Status.OK: 1, Status.ERROR: 2, Status.UNSUPPORTED: 3}
_VECTOR_WIDTH = re.compile(r" \((LLVM [^,]*), [0-9]+ bits\)")


def describe(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of `load`, in reading order, with these columns added:

    conditions     timer, clock mode and cache mode
    problem        the problem axes, the input and what the configuration gives up, as text
    plain_problem  the same without what it gives up
    problem_but_n  the problem without `n`, which the points of one curve share
    configuration  the tunable axes, as text
    unpinned       the configuration without its subgroup size
    other_tunables the configuration without its variant, local_size and subgroup size
    machine        the start of `machine_id`, if one device name was seen on several machines
    target         the device, with its machine, driver, label, back end or kernels where the rows hold several
    target_name    the same for people to read: a software driver is named by its lanes
    chip           the target without its vector width, so that lavapipe's widths share one chip
    lanes          the subgroup size: the pinned one, else what the shader saw
    source_row     its position in `frame`
    question       a number shared by the rows of one benchmark, problem and conditions
    contest        a number shared by the rows of one question on one target: those ranked together
    """
    rows = frame.reset_index(drop=True)
    for column in ("device", "vendor", "driver", "label"):
        rows[column] = _one_spelling(rows[column])
    plain_problem = axes_text(rows, rows["problem_axes"] + " input")
    apart = rows["gives_up"].map({words: apart_text(words) for words in rows["gives_up"].unique()}).astype("str")
    derived = pd.DataFrame(
        {
            "conditions": _conditions(rows),
            "problem": (plain_problem + apart).str.lstrip(),
            "plain_problem": plain_problem,
            "problem_but_n": axes_text(rows, rows["problem_axes"] + " input", without=["n"]) + apart,
            "configuration": axes_text(rows, rows["tunable_axes"]),
            "unpinned": axes_text(rows, rows["tunable_axes"], without=["subgroup_size"]),
            "other_tunables": axes_text(rows, rows["tunable_axes"], ["variant", "local_size", "subgroup_size"]),
            "lanes": rows["subgroup_size"]
            .fillna(rows["subgroup_size_measured"])
            .fillna(rows["subgroup_size_reported"]),
            "source_row": rows.index,
        }
    )
    derived["machine"] = _machines(rows)
    derived["target"] = _targets(rows.assign(machine=derived["machine"]), derived)
    derived["target_name"] = _names_by_lanes(derived["target"], rows)
    derived["chip"] = _chips(derived["target"])
    rows = rows.assign(**{name: derived[name] for name in derived.columns})
    ok = rows["status"] == Status.OK
    for column in ("median_us", "ci_low_us", "ci_high_us", "gbytes_per_s", "gops_per_s", "step_ns"):
        rows[column] = rows[column].where(ok)
    # A benchmark's problems that give up nothing come first.
    order = ["benchmark", "gives_up", "conditions", "problem", "target", "configuration"]
    rows = rows.sort_values(order, key=natural_order, ignore_index=True)
    rows["question"] = rows.groupby(QUESTION, sort=False).ngroup()
    rows["contest"] = rows.groupby(["question", "target"], sort=False).ngroup()
    return rows


def pool(rows: pd.DataFrame, by: list[str], errors_count: bool = False) -> pd.DataFrame:
    """Merge the rows that agree in the columns `by`: keep the middle time, with an interval that spans every run's.

    Adds `run_count`, `run_spread` (the standard deviation of the times' logarithms) and the columns of `with_ranges`.
    With `errors_count`, a case that had an error in any run keeps that status, even if another run timed it.
    """
    rows = with_sampling_errors(rows)
    case = rows.groupby(by, sort=False).ngroup()
    if case.is_unique:
        return with_ranges(rows.assign(run_count=1, run_spread=np.nan)).sort_index()
    # A verified run, and then an undisturbed one, says more about a case than any other.
    doubt = (flagged(rows, UNPROVEN) / 2 + flagged(rows, [Flag.SHARED_GPU]) / 4).where(rows["status"] == Status.OK, 0)
    precedence = rows["status"].map(_STATUS_PRECEDENCE | ({Status.ERROR: 0.5} if errors_count else {})) + doubt
    rows = rows[precedence == precedence.groupby(case).transform("min")].sort_values("median_us", kind="stable")
    runs, median = rows.groupby(case), rows["median_us"]
    count = runs["status"].transform("size")
    lows, highs = (rows[name].fillna(median).groupby(case) for name in ("ci_low_us", "ci_high_us"))
    rows = rows.assign(
        ci_low_us=rows["ci_low_us"].mask(count > 1, lows.transform("min")),
        ci_high_us=rows["ci_high_us"].mask(count > 1, highs.transform("max")),
        run_count=count,
        run_spread=median.where(median > 0).apply(np.log).groupby(case).transform("std"),
    )
    return with_ranges(rows[runs.cumcount() == (count - 1) // 2]).sort_index()


def candidates(cases: pd.DataFrame) -> pd.Series:
    """Which cases may lead their contest: those shown to be right or, if it has none, all that were timed in full."""
    unproven = flagged(cases, UNPROVEN)
    answered = cases["contest"].isin(cases["contest"][cases["median_us"].notna() & ~unproven])
    return ~flagged(cases, [Flag.SCREENED]) & ~(unproven & answered)


def natural_order(column: pd.Series) -> pd.Series:
    """A sort key under which "n=512" comes before "n=1024"."""
    codes, texts = pd.factorize(np.asarray(column))
    order = sorted(range(len(texts)), key=lambda code: natural_key(texts[code]))
    return pd.Series(np.argsort(order)[codes], index=column.index)


def natural_key(text: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]{1,30})", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def _one_spelling(names: pd.Series) -> pd.Series:
    """Names that differ only in spaces, or in how Unicode encodes an accent, all get the first one's spelling."""
    looks = {name: " ".join(unicodedata.normalize("NFKC", name).split()) for name in names.unique()}
    return names.groupby(names.map(looks)).transform("first")


def _conditions(rows: pd.DataFrame) -> pd.Series:
    timer, clocks, cache = ((rows[name] + f" {name}, ").where(rows[name] != "", "") for name in CONDITIONS)
    return (timer + clocks + cache).str.removesuffix(", ")


def _targets(rows: pd.DataFrame, derived: pd.DataFrame) -> pd.Series:
    names = rows["device"] + np.where(rows["device_type"] == "cpu", " (software)", "")
    same_question = [rows["benchmark"], derived["conditions"], derived["problem"]]
    for column, scope in (("machine", []), ("driver", []), ("label", []), ("backend", same_question)):
        if rows[column].nunique() == 1:
            continue
        given = rows[column] != ""
        # A case refused before it reached a back end names none.
        values = rows[column].where(given) if column == "backend" else rows[column]
        several = values.groupby([names, *scope]).transform("nunique") > 1
        names = names.where(~(several & given), names + " [" + rows[column] + "]")
    return _apart_by_kernels(names, rows, derived)


def _apart_by_kernels(names: pd.Series, rows: pd.DataFrame, derived: pd.DataFrame) -> pd.Series:
    """If any kernel of a benchmark changed between runs, add the run to each name, so that they are not pooled."""
    if rows["run_id"].nunique() == 1:
        return names
    case = [names, rows["benchmark"], *(derived[name] for name in ("conditions", "problem", "configuration"))]
    differs = rows["kernel_digest"].where(rows["kernel_digest"] != "").groupby(case).transform("nunique") > 1
    edited = differs.groupby([names, rows["benchmark"]]).transform("any") & (rows["run_id"] != "")
    return names.where(~edited, names + " [kernels of run " + rows["run_id"] + "]")


def _machines(rows: pd.DataFrame) -> pd.Series:
    """A row that names no machine is not taken for one from another machine."""
    known = rows["machine_id"].where(rows["machine_id"] != "")
    several = known.groupby(rows["device"]).transform("nunique") > 1
    short = known[several].dropna().str[:6]
    if short.nunique() < known[several].nunique():
        short = known[several].dropna()
    return ("machine " + short).reindex(rows.index, fill_value="").astype("str")


def _chips(targets: pd.Series) -> pd.Series:
    """LLVM's version stays in a name only where it tells two chips apart."""
    short = {target: _VECTOR_WIDTH.sub("", target) for target in targets.unique()}
    full = {target: _VECTOR_WIDTH.sub(r" (\1)", target) for target in short}
    return targets.map(short if len(set(short.values())) == len(set(full.values())) else full).astype("str")


def _names_by_lanes(targets: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Shorten "llvmpipe (LLVM 15.0.6, 128 bits)" to "llvmpipe, 4 lanes", unless two targets would share a name."""
    sizes = rows[["subgroup_size_measured", "subgroup_size_reported"]].groupby(targets).max()
    widths = sizes["subgroup_size_measured"].fillna(sizes["subgroup_size_reported"]).dropna()
    for form in (", {} lanes", r" (\1), {} lanes"):
        names = {target: target for target in targets.unique()}
        names |= {target: _VECTOR_WIDTH.sub(form.format(width), str(target)) for target, width in widths.items()}
        if len(set(names.values())) == len(names):
            return targets.map(names).astype("str")
    return targets
