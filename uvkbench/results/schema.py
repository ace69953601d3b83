"""The columns of `results.csv`. docs/results.md describes each."""

from collections.abc import Iterable

from uvkbench.model.status import Status

SCHEMA_VERSION = 1

Cell = str | int | float | None
Row = dict[str, Cell]

STATUSES = tuple(status.value for status in Status)
FAILED = (Status.WRONG, Status.ERROR)

# In file order. A benchmark's further axes and metrics go before the last column.
COLUMNS: dict[str, type] = {
    "run_id": str,
    "label": str,
    "device": str,
    "vendor": str,
    "device_type": str,
    "driver": str,
    "backend": str,
    "benchmark": str,
    "variant": str,
    "dtype": str,
    "n": int,
    "local_size": int,
    "subgroup_size": int,
    "subgroup_size_reported": int,
    "subgroup_size_measured": int,
    "timer": str,
    "clocks": str,
    "cache": str,
    "status": str,
    "reason": str,
    "flags": str,
    "samples": int,
    "median_us": float,
    "min_us": float,
    "ci_low_us": float,
    "ci_high_us": float,
    "empty_dispatch_us": float,
    "clock_ratio": float,
    "canary_us": float,
    "gbytes_per_s": float,
    "gops_per_s": float,
    "step_ns": float,
    "footprint_bytes": int,
    "uses_subgroups": int,
    "launched_groups": int,
    "peak_of": str,
    "input": str,
    "machine_id": str,
    "kernel_digest": str,
    "checked_runs": int,
    "variant_note": str,
    "gives_up": str,
    "is_default": int,
    "is_family_default": int,
    "job_fingerprint": str,
    "race_id": str,
    "race_rounds": int,
    "race_low": float,
    "race_high": float,
    "race_scale": float,
    "race_drift": float,
    "error_map": str,
    "text_axes": str,
    "problem_axes": str,
    "tunable_axes": str,
    # Last, so that a line cut short by a kill lacks it.
    "schema_version": int,
}

# How pandas holds each type of column.
DTYPES: dict[type, str] = {str: "str", int: "Int64", float: "float64"}

# The fixed columns that a sweep may use as axes.
AXIS_COLUMNS = ("variant", "dtype", "n", "local_size", "subgroup_size", "cache")

_GUARDED_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def header(names: Iterable[str]) -> list[str]:
    """The fixed columns, with those of `names` that are new placed before the last."""
    *fixed, last = COLUMNS
    return [*fixed, *dict.fromkeys(name for name in names if name not in COLUMNS), last]


def rounded(figure: float) -> float:
    """The figure, rounded to the six digits that a results file keeps."""
    return float(f"{figure:.6g}")


def guard_text(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    return "'" + text if text.startswith(_GUARDED_STARTS) else text


def unguard_text(text: str) -> str:
    """Undo `guard_text`."""
    return text[1:] if text.startswith("'") and text[1:].startswith(_GUARDED_STARTS) else text
