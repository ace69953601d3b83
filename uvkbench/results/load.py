"""Read run folders and results files into one DataFrame."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from uvkbench.model.errors import UsageError
from uvkbench.results.axes import CONDITIONS, case_text
from uvkbench.results.cells import typed_frame
from uvkbench.results.migrations import migrate_file, with_defaults_marked, with_text_restored
from uvkbench.results.passes import AXIS_PREFIX, OWN_COLUMNS, PASSES
from uvkbench.results.records import Records, ResultsWarning, plain_name, read_records
from uvkbench.results.schema import COLUMNS, header

_IDENTITY = ["run_id", "label", "device", "machine_id", "driver", "backend", "benchmark", *CONDITIONS]


def load(*paths: str | os.PathLike[str]) -> pd.DataFrame:
    """Read the results of one or more runs into a pandas DataFrame.

    - `paths`: run folders, or CSV files in the format of a run's `results.csv`. A file may have been saved again by a
      spreadsheet, or written by an earlier release.

    Returns a DataFrame with one row for each case of each run, in the order of the files. It has every column that
    docs/results.md describes, and a column for each further axis or metric in the files. Empty text is `""`, an empty
    number is a missing value, and whole numbers have the type `Int64`.

    A run that is given twice counts once. If two copies of a row disagree, both are kept, with a warning. A last row
    that was cut short, as when a run is killed, is left out with a warning.

    Raises `UsageError`, which is a `ValueError`, if no path is given, if a path does not exist, or if a file cannot be
    read without guessing. The message names the file and the cause. Raises `OSError` if a file cannot be opened.
    """
    if not paths:
        raise UsageError("give at least one run folder or results file")
    files = dict.fromkeys(results_file(path) for path in paths)
    frames = [_read(file) for file in files]
    merged = with_text_restored(pd.concat(frames, keys=range(len(frames))))
    return with_defaults_marked(_without_repeats(merged[header(merged.columns)]).reset_index(drop=True))


def load_passes(*paths: str | os.PathLike[str]) -> pd.DataFrame | None:
    """The rows of each `passes.csv` beside these results, or None if there is none. `case` is their `case_text`.

    A report can do without them, so a file that cannot be read only gives a warning.
    """
    frames = []
    for results in dict.fromkeys(map(results_file, paths)):
        if results.name == "results.csv" and (file := results.with_name(PASSES)).is_file():
            try:
                frames.append(_read_passes(file))
            except (UsageError, OSError) as error:
                warnings.warn(f"no passes are shown, since {error}", ResultsWarning, stacklevel=2)
    return pd.concat(frames, ignore_index=True) if frames else None


def _read_passes(file: Path) -> pd.DataFrame:
    keys = ["run_id", "device", "benchmark", "cache", "pass", "low_us", "high_us"]
    records = read_records(file)
    records.names[:] = [plain if (plain := plain_name(name)) in OWN_COLUMNS else name for name in records.names]
    frame = typed_frame(records, COLUMNS | OWN_COLUMNS, [*keys, "median_us", "schema_version"])
    if not (frame["median_us"] > 0).all():
        raise records.fault(int((frame["median_us"] > 0).argmin()), "median_us is not above 0")
    axes = frame.drop(columns=list(OWN_COLUMNS), errors="ignore").assign(status="ok")
    axes = axes.rename(columns={AXIS_PREFIX + name: name for name in OWN_COLUMNS})
    return frame[keys].assign(pass_us=frame["median_us"], case=case_text(migrate_file(file, axes)))


def results_file(path: str | os.PathLike[str]) -> Path:
    """The CSV that `path` stands for."""
    given = Path(path)
    file = given / "results.csv" if given.is_dir() else given
    if not file.exists():
        raise UsageError(
            f"{given} is not a run folder: it has no results.csv" if given.is_dir() else f"{given} does not exist"
        )
    return file


def _read(file: Path) -> pd.DataFrame:
    records = read_records(file)
    if {"pass", "kernel_us"} <= set(records.names) and "status" not in records.names:
        raise UsageError(f"{file} holds the times of passes, and not the results of a run: give the run's folder")
    frame = migrate_file(file, typed_frame(records))
    _check_rows(records, frame)
    return frame


def _check_rows(records: Records, frame: pd.DataFrame) -> None:
    ok = frame["status"] == "ok"
    faults = {
        "device is empty": frame["device"] == "",
        "benchmark is empty": frame["benchmark"] == "",
        "median_us is negative": ok & (frame["median_us"] < 0),
    }
    for message, rows in faults.items():
        if rows.any():
            raise records.fault(int(rows.argmax()), message)


def _without_repeats(merged: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows seen before. `merged` is indexed by file, then row."""
    keys = merged[_IDENTITY].assign(case=case_text(merged))
    case = keys.groupby(list(keys.columns), sort=False).ngroup().to_numpy()
    if pd.Index(case).is_unique:
        return merged
    rows = pd.DataFrame(
        {
            "file": merged.index.get_level_values(0),
            "case": case,
            "status": merged["status"].to_numpy(),
            "median_us": merged["median_us"].to_numpy(),
        }
    ).drop_duplicates()
    # A spreadsheet may have rounded one copy, so copies are matched by their axes and not by their times.
    copies = rows.groupby([rows["case"], rows.groupby(["file", "case"]).cumcount()])
    first = copies[["status", "median_us"]].transform("first")
    close = np.isclose(rows["median_us"], first["median_us"], rtol=1e-3, atol=0.005, equal_nan=True)
    conflicting = ~close | (rows["status"] != first["status"])
    if conflicting.any():
        message = f"{conflicting.sum()} rows repeat a case of the same run_id with a different result, so all are kept"
        warnings.warn(message, ResultsWarning, stacklevel=3)
    return merged.iloc[rows.index[(copies.cumcount() == 0) | conflicting]]
