"""Turn a results file's cells into typed columns, refusing any that could be misread."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np
import pandas as pd

from uvkbench.model.errors import UsageError
from uvkbench.results.migrations import benchmarks_with_text
from uvkbench.results.records import Records, plain_name
from uvkbench.results.schema import COLUMNS, DTYPES, SCHEMA_VERSION, STATUSES, Cell, unguard_text

REQUIRED = ("schema_version", "device", "benchmark", "status", "median_us")

_FREE_TEXT = ("label", "device", "driver", "reason", "input", "variant_note", "gives_up")
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_LEADING_ZERO = re.compile(r"0[0-9]")
_SPREADSHEET_TRUTHS = {"TRUE": "True", "FALSE": "False"}


def typed_frame(
    records: Records, kinds: Mapping[str, type] = COLUMNS, required: Collection[str] = REQUIRED
) -> pd.DataFrame:
    """The file's named columns. Empty text is "", and an empty number is missing."""
    grid = np.fromiter(itertools.chain.from_iterable(records.rows), object).reshape(-1, len(records.names))
    cells = {name: grid[:, index] for index, name in enumerate(records.names) if name}
    if "schema_version" in cells:
        _convert(records, "schema_version", cells["schema_version"], _version)
    if missing := [name for name in required if name not in cells]:
        raise UsageError(f"{records.path} has no column named {' or '.join(missing)}, which a results file needs")

    measurements = {name: "\n".join(column) for name, column in cells.items() if kinds.get(name) is float}
    mark = _decimal_mark(measurements.values())
    parsers: dict[type, Callable[[str], Cell]] = {
        str: lambda cell: unguard_text(cell.strip()),
        int: partial(_whole_number, mark=mark),
        float: partial(_number, mark=mark),
    }
    special: dict[str, Callable[[str], Cell]] = {"status": _status, **dict.fromkeys(_FREE_TEXT, unguard_text)}
    columns = {}
    for name, column in cells.items():
        if name in measurements and (numbers := _plain_numbers(measurements[name], len(column), mark)) is not None:
            columns[name] = pd.Series(numbers)
        elif name in kinds:
            values = _convert(records, name, column, special.get(name, parsers[kinds[name]]))
            columns[name] = pd.Series(values, dtype=DTYPES[kinds[name]])
        else:
            values = _convert(records, name, column, partial(_number_or_text, mark=mark))
            if (is_text := _text_cells(name, values, cells)).any():
                values[is_text] = [unguard_text(cell.strip()) or None for cell in column[is_text]]
            columns[name] = _narrowest(values)
    return pd.DataFrame(columns)


def _text_cells(name: str, values: np.ndarray, cells: dict[str, np.ndarray]) -> np.ndarray:
    """Which cells of a benchmark's own column are text, however much they look like numbers."""
    marked = _lists(name, cells, "text_axes")
    unmarked = (_lists(name, cells, "problem_axes") | _lists(name, cells, "tunable_axes")) & ~marked
    spelled = zip(cells["benchmark"][unmarked], cells[name][unmarked], values[unmarked], strict=True)
    numbers = {(benchmark, cell.strip(), value) for benchmark, cell, value in set(spelled) if _NUMBER.fullmatch(cell)}
    return np.where(unmarked, pd.Series(cells["benchmark"]).isin(benchmarks_with_text(numbers, cells)), marked)


def _lists(name: str, cells: dict[str, np.ndarray], listing: str) -> np.ndarray:
    """Whether each row's `listing` holds the column `name`, whose heading may have been capitalised."""
    if listing not in cells:
        return np.zeros(len(cells[name]), dtype=bool)
    codes, lists = pd.factorize(cells[listing])
    return np.array([bool({name, plain_name(name)} & set(text.split())) for text in lists], dtype=bool)[codes]


def _convert(records: Records, name: str, column: np.ndarray, parse: Callable[[str], Cell]) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    values = np.empty(len(distinct), dtype=object)
    for code, cell in enumerate(distinct):
        try:
            values[code] = parse(cell)
        except ValueError as error:
            raise records.fault(int(np.argmax(codes == code)), f"{name} is {cell[:60]!r}, {error}") from None
    return values[codes]


def _plain_numbers(lines: str, count: int, mark: str) -> np.ndarray | None:
    """Parse a whole column at once, given one cell to a line. Returns None if a cell is not a plain number."""
    if not re.fullmatch(f"[0-9eE+{mark}\n-]*", lines) or lines.count("\n") != count - 1:
        return None
    try:
        numbers = np.array([float(cell) if cell else math.nan for cell in lines.replace(mark, ".").split("\n")])
    except ValueError:
        return None
    return None if np.isinf(numbers).any() else numbers


def _decimal_mark(columns: Collection[str]) -> str:
    """The decimal mark that most of the file's measurements use. A cell with the other one is then refused."""
    return "," if sum(column.count(",") - column.count(".") for column in columns) > 0 else "."


def _number(cell: str, mark: str) -> float | None:
    text = cell.strip()
    if not text:
        return None
    if not _NUMBER.fullmatch(text) or ("," if mark == "." else ".") in text:
        raise ValueError(f"not a number like 1234{mark}5; remove any thousands separator or unit, or empty the cell")
    value = float(text.replace(",", "."))
    if not math.isfinite(value):
        raise ValueError("which is too large")
    return value


def _whole_number(cell: str, mark: str) -> int | None:
    value = _number(cell, mark)
    if value is None:
        return None
    if not value.is_integer() or abs(value) > 2**53:
        raise ValueError("not a whole number up to 2**53; save it with no thousands separator")
    return int(value)


def _version(cell: str) -> int:
    if not cell.strip():
        raise ValueError("so the row is cut short or is not a result; delete that row")
    version = _whole_number(cell, mark="," if "," in cell else ".")
    if version is None or version > SCHEMA_VERSION:
        raise ValueError(f"newer than the {SCHEMA_VERSION} that this uvkbench reads; upgrade uvkbench")
    return version


def _status(cell: str) -> str:
    status = cell.strip().lower()
    if status not in STATUSES:
        raise ValueError(f"not one of {', '.join(STATUSES)}")
    return status


def _number_or_text(cell: str, mark: str) -> Cell:
    """Parse a cell of a benchmark's own column, whose type the schema does not give."""
    text = cell.strip()
    if _LEADING_ZERO.match(text):
        return text
    if text.isdecimal():
        return int(text)
    try:
        value = _number(text, mark)
    except ValueError:
        return _SPREADSHEET_TRUTHS.get(text, unguard_text(text))
    return int(value) if value is not None and value.is_integer() else value


def _narrowest(values: np.ndarray) -> pd.Series:
    present = [value for value in pd.unique(values) if value is not None]
    if any(isinstance(value, str) or abs(value) > 2**53 for value in present):
        return pd.Series(values, dtype=object)
    return pd.Series(values, dtype="Int64" if all(isinstance(value, int) for value in present) else "float64")
