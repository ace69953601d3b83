"""Split a results file into cells, whichever separator a spreadsheet saved it with."""

import codecs
import csv
import io
import warnings
from dataclasses import dataclass
from pathlib import Path

from uvkbench.model.errors import UsageError
from uvkbench.results.schema import COLUMNS

_SEPARATORS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 20


class ResultsWarning(UserWarning):
    """Part of the input was left out. The message says which, and why."""


@dataclass(frozen=True)
class Records:
    path: Path
    names: list[str]
    rows: list[list[str]]
    lines: list[int]  # where each row starts

    def fault(self, row: int, message: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.lines[row]}: {message}")


def read_records(path: Path) -> Records:
    """Every complete row, padded to the header's length."""
    try:
        # An incremental decoder holds back a last character that a kill cut in two.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(path.read_bytes())
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    lines = io.StringIO(text, newline="").readlines()
    header_index, separator = _find_header(path, lines)
    header = next(csv.reader([lines[header_index]], delimiter=separator, skipinitialspace=True))
    records = Records(path, _column_names(path, header), [], [])

    padded = f"{separator} " in lines[header_index]
    reader = csv.reader(lines[header_index + 1 :], delimiter=separator, skipinitialspace=padded, strict=True)
    line = header_index + 2
    try:
        for row in reader:
            # A repeated header comes from files joined with `cat`.
            if row != header and any(map(str.strip, row)):
                records.rows.append(row)
                records.lines.append(line)
            line = header_index + 2 + reader.line_num
    except csv.Error as error:
        if line < len(lines):
            raise UsageError(f"{path}, line {line}: a quoted cell is cut short or malformed ({error})") from None
        _warn_of_cut(path, line)
    else:
        if records.rows and _last_row_is_cut(records, ends_in_newline=text.endswith(("\n", "\r"))):
            records.rows.pop()
            _warn_of_cut(path, records.lines.pop())
    _pad_rows(records)
    return records


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    for index, line in enumerate(lines[:_LINES_SEARCHED_FOR_HEADER]):
        for separator in _SEPARATORS:
            if len({plain_name(cell) for cell in line.split(separator)} & COLUMNS.keys()) >= 3:
                return index, separator
    if not lines:
        raise UsageError(f"{path} is empty")
    raise UsageError(f"{path} is not a uvkbench results file: no header names columns such as benchmark and median_us")


def plain_name(cell: str) -> str:
    return "_".join(cell.strip().strip('"').lower().split())


def _column_names(path: Path, header: list[str]) -> list[str]:
    given = [cell.strip() for cell in header]
    names = []
    for name in given:
        plain = plain_name(name)
        names.append(plain if plain in COLUMNS and plain not in given else name)
    for name in names:
        if name and names.count(name) > 1:
            raise UsageError(f"{path} has two columns named {name!r}; delete or rename one")
    return names


def _last_row_is_cut(records: Records, *, ends_in_newline: bool) -> bool:
    row = records.rows[-1]
    if len(row) < len(records.names) and not ends_in_newline:
        return True
    # A spreadsheet pads a cut line when it saves, but cannot bring back the cell that is written last.
    cells = dict(zip(records.names, row, strict=False))
    return "schema_version" in records.names and not cells.get("schema_version", "").strip()


def _warn_of_cut(path: Path, line: int) -> None:
    warnings.warn(f"{path}, line {line}: the last row is cut short, so it is left out", ResultsWarning, stacklevel=2)


def _pad_rows(records: Records) -> None:
    width = len(records.names)
    for index, row in enumerate(records.rows):
        if len(row) == width:
            continue
        if any(map(str.strip, row[width:])):
            raise records.fault(index, f"{len(row)} cells under a header of {width}; is a separator left unquoted?")
        row[:] = row[:width] + [""] * (width - len(row))
