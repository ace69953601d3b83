"""Write files so that a kill or a full disk leaves them whole."""

import csv
import errno
import io
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Cell, Row, guard_text, unguard_text

T = TypeVar("T")
_WAITING_SECONDS, _SILENT_TRIES, _SECONDS_PER_TRY = 30, 10, 0.1


def once_free(path: Path, write: Callable[[], T]) -> T:
    """Call `write`, and retry while Windows refuses it because a virus scanner or a spreadsheet has the file open."""
    for tries in range(round(_WAITING_SECONDS / _SECONDS_PER_TRY)):
        try:
            return write()
        except PermissionError:
            if not (sys.platform == "win32" and path.is_file() and os.access(path, os.W_OK)):
                raise
        if tries == _SILENT_TRIES:
            print(f"uvkbench: waiting for another program to close {path}", file=sys.stderr)
        time.sleep(_SECONDS_PER_TRY)
    raise PermissionError(errno.EACCES, f"another program, such as a spreadsheet, holds {path.name} open")


def replace_file(path: Path, contents: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(contents)
        once_free(path, lambda: draft.replace(path))
    finally:
        draft.unlink(missing_ok=True)


def append_to_file(path: Path, contents: bytes) -> None:
    """Append all of `contents`, or none of it if the disk is full."""
    with once_free(path, lambda: path.open("ab", buffering=0)) as file:
        length = file.tell()
        try:
            while contents:
                contents = contents[file.write(contents) :]
        except BaseException:
            file.truncate(length)
            raise


class GrowingCsv:
    """A table that gains rows, and columns as its rows need them.

    `header` takes the names of further columns, and returns the file's whole header, which ends in `schema_version`.
    """

    def __init__(self, path: Path, header: Callable[[Iterable[str]], list[str]]) -> None:
        self._path, self._header, self._columns = path, header, header([])

    def append(self, rows: Sequence[Row]) -> None:
        rows = [{name: guard_text(one) if isinstance(one, str) else one for name, one in row.items()} for row in rows]
        if rows[0].keys() <= set(self._columns):
            append_to_file(self._path, _csv(map(row.get, self._columns) for row in rows))
        else:
            earlier = self._read()
            self._columns = self._header([*self._columns, *rows[0]])
            self._rewrite([*earlier, *rows])

    def keep(self, is_wanted: Callable[[Row], bool] = lambda row: True) -> list[Row]:
        """Write the file anew with its whole rows that are wanted, and return those. A missing file is started."""
        rows = [row for row in self._read() if is_wanted(_unguarded(row))]
        self._rewrite(rows)
        return list(map(_unguarded, rows))

    def sort(self, key: Callable[[Row], int]) -> None:
        self._rewrite(sorted(self._read(), key=lambda row: key(_unguarded(row))))

    def _rewrite(self, rows: Iterable[Row]) -> None:
        replace_file(self._path, _csv([self._columns, *(map(row.get, self._columns) for row in rows)]))

    def _read(self) -> list[Row]:
        """Every cell as text. A last line that a kill cut short is left out."""
        if not self._path.exists():
            return []
        with self._path.open(encoding="utf-8", errors="replace", newline="") as file:
            columns, *records = [record for record in csv.reader(file) if record] or [self._header([])]
        whole = [record for record in records if len(record) == len(columns) and record[-1]]
        # An earlier release had fewer columns, in the same order.
        in_order = columns == [name for name in self._header(columns) if name in columns]
        if not in_order or "schema_version" not in columns or whole not in (records, records[:-1]):
            raise UsageError(f"{self._path} was changed by another program, so the run cannot be resumed")
        self._columns = self._header(columns)
        return [dict(zip(columns, record, strict=True)) for record in whole]


def _unguarded(row: Row) -> Row:
    return {name: unguard_text(str(cell)) for name, cell in row.items()}


def _csv(records: Iterable[Iterable[Cell]]) -> bytes:
    return csv_lines(records).encode(errors="backslashreplace")


def csv_lines(records: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(records)
    return text.getvalue()
