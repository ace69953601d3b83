"""Write a run folder, so that a kill at any moment leaves one that can be read and resumed."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock

from uvkbench.model.errors import UsageError
from uvkbench.results.privacy import without_home, without_home_in
from uvkbench.results.recognition import is_own_output
from uvkbench.results.schema import SCHEMA_VERSION, Cell, Row, guard_text, header, unguard_text

PAGE, CHOICES = "report.html", "tune.json"
_FILES = ("run.json", "results.csv", PAGE, CHOICES, "benchmark-*.json", ".benchmark-*.jsonl")


def is_name_in_a_run(path: Path) -> bool:
    """Whether a run folder uses this file's name."""
    return any(map(Path(path.name.lower()).match, _FILES))


def case_key(device: str, benchmark: str, axes: Mapping[str, Cell]) -> str:
    """Names a case within a run, alike whether the axes are values or the text of their cells."""
    given = sorted((name, without_home(str(value))) for name, value in axes.items() if value not in (None, ""))
    return json.dumps([device, benchmark, given])


def key_of_row(row: Mapping[str, Cell]) -> str:
    names = f"{row['problem_axes'] or ''} {row['tunable_axes'] or ''} cache".split()
    return case_key(str(row["device"]), str(row["benchmark"]), {name: row.get(name) for name in names})


def read_manifest(folder: Path) -> dict[str, Any] | None:
    path = folder / "run.json"
    if not path.exists():
        return None
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        version = manifest["schema_version"]
        if missing := {"run_id", "started", "settings", "benchmarks", "input", "versions", "devices"} - manifest.keys():
            raise KeyError(*missing)
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged ({error}), so the run cannot be resumed") from None
    if version != SCHEMA_VERSION:
        raise UsageError(f"{path} has schema_version {version}; this release resumes only {SCHEMA_VERSION}")
    return manifest


def _replace(path: Path, contents: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _append(path: Path, contents: bytes) -> None:
    """All or nothing, even on a full disk."""
    with path.open("ab", buffering=0) as file:
        length = file.tell()
        try:
            while contents:
                contents = contents[file.write(contents) :]
        except BaseException:
            file.truncate(length)
            raise


def _unguarded(row: Row) -> Row:
    return {name: unguard_text(str(cell)) for name, cell in row.items()}


def _csv(records: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(records)
    return text.getvalue().encode(errors="backslashreplace")


class RunFolder:
    """Holds the folder against other runs until it is closed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results = path / "results.csv"
        self._columns = header([])
        path.mkdir(parents=True, exist_ok=True)
        # Taking the lock empties its file.
        if (path / ".lock").is_file() and (path / ".lock").stat().st_size:
            raise UsageError(f"{path} holds a .lock that uvkbench did not write: choose another --out")
        self._lock = filelock.FileLock(path / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"another run is writing to {path}") from None

    def close(self) -> None:
        self._lock.release()

    def start(self, manifest: Mapping[str, Any]) -> None:
        if used := [found.name for pattern in _FILES for found in self.path.glob(pattern)]:
            raise UsageError(f"{self.path} already holds {used[0]}: choose another --out, or finish it with --resume")
        self.write_manifest(manifest)
        self._rewrite([])

    def write_manifest(self, manifest: Mapping[str, Any]) -> None:
        _replace(self.path / "run.json", json.dumps(without_home_in(manifest), indent=1).encode() + b"\n")

    def resume(self) -> list[Row]:
        """The rows so far. A last line that a kill cut short is removed."""
        if (page := self.path / PAGE).is_file() and not is_own_output(page):
            raise UsageError(f"{page} is not the page that uvkbench wrote: move it away, and resume again")
        rows = self._read() if self.results.exists() else []
        self._rewrite(rows)
        return list(map(_unguarded, rows))

    def append(self, row: Row) -> None:
        row = {name: guard_text(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
        if row.keys() <= set(self._columns):
            _append(self.results, _csv([map(row.get, self._columns)]))
        else:
            rows = self._read()
            self._columns = header([*self._columns, *row])
            self._rewrite([*rows, row])

    def put_in_order(self, keys: Iterable[str]) -> None:
        """Sort the rows by these `case_key`s. They are whole in any order, so a file that cannot be sorted stays."""
        places = {key: place for place, key in enumerate(keys)}
        with suppress(UsageError, OSError):
            self._rewrite(sorted(self._read(), key=lambda row: places.get(key_of_row(_unguarded(row)), -1)))

    def append_samples(self, device_number: int, entry: Mapping[str, Any]) -> None:
        """Journal one pytest-benchmark entry. The leading line break ends whatever a kill left unfinished."""
        _append(self._journal(device_number), b"\n" + json.dumps(without_home_in(entry)).encode())

    def write_samples(self, device_number: int, envelope: Mapping[str, Any]) -> None:
        """Move a device's journal into its pytest-benchmark file, after the entries already there."""
        path, journal = self.path / f"benchmark-{device_number}.json", self._journal(device_number)
        entries = json.loads(path.read_bytes())["benchmarks"] if path.exists() else []
        for line in journal.read_bytes().splitlines() if journal.exists() else []:
            with suppress(ValueError):
                entries.append(json.loads(line))
        latest = {entry["name"]: entry for entry in entries}
        _replace(path, json.dumps({**envelope, "benchmarks": list(latest.values())}).encode())
        journal.unlink(missing_ok=True)

    def _journal(self, device_number: int) -> Path:
        return self.path / f".benchmark-{device_number}.jsonl"

    def _rewrite(self, rows: Iterable[Row]) -> None:
        _replace(self.results, _csv([self._columns, *(map(row.get, self._columns) for row in rows)]))

    def _read(self) -> list[Row]:
        with self.results.open(encoding="utf-8", errors="replace", newline="") as file:
            columns, *records = [record for record in csv.reader(file) if record] or [header([])]
        whole = [record for record in records if len(record) == len(columns) and record[-1]]
        # An earlier release had fewer columns, in the same order.
        in_order = columns == [name for name in header(columns) if name in columns] and "schema_version" in columns
        if not in_order or whole not in (records, records[:-1]):
            raise UsageError(f"{self.results} was changed by another program, so the run cannot be resumed")
        self._columns = header(columns)
        return [dict(zip(columns, record, strict=True)) for record in whole]
