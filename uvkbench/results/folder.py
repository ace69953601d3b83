"""Write a run folder, so that a kill at any moment leaves one that can be read and resumed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock

from uvkbench.model.errors import UsageError
from uvkbench.results.passes import PASSES, PassTime, pass_header, pass_rows, with_own_axes
from uvkbench.results.privacy import without_home, without_home_in
from uvkbench.results.recognition import is_own_output
from uvkbench.results.schema import SCHEMA_VERSION, Cell, Row, header
from uvkbench.results.writing import GrowingCsv, append_to_file, replace_file

PAGE, CHOICES = "report.html", "tune.json"
_FILES = ("run.json", "results.csv", PAGE, CHOICES, "benchmark-*.json", ".benchmark-*.jsonl")


def is_name_in_a_run(path: Path) -> bool:
    """Whether a run folder uses this file's name."""
    return any(map(Path(path.name.lower()).match, (*_FILES, PASSES)))


def case_key(device: str, benchmark: str, axes: Mapping[str, Cell]) -> str:
    """A key for one case of a run. It is the same whether the axes are values or as the text of their cells."""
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
        raise UsageError(
            f"{path} has schema_version {version}; this release resumes only {SCHEMA_VERSION}, so start a new run"
        )
    return manifest


class RunFolder:
    """The files of one run. The folder is locked against other runs until `close`."""

    def __init__(self, path: Path, has_passes: bool = False) -> None:
        self.path = path
        self._results = GrowingCsv(path / "results.csv", header)
        self._passes = GrowingCsv(path / PASSES, pass_header) if has_passes else None
        self._places: dict[str, int] = {}
        path.mkdir(parents=True, exist_ok=True)
        # Taking the lock empties its file.
        if (path / ".lock").is_file() and (path / ".lock").stat().st_size:
            raise UsageError(f"{path} holds a .lock that uvkbench did not write: choose another --out")
        self._lock = filelock.FileLock(path / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"another run is writing to {path}: wait for it to end, or choose another --out") from None

    def close(self) -> None:
        self._lock.release()

    def start(self, manifest: Mapping[str, Any]) -> None:
        patterns = (*_FILES, PASSES) if self._passes else _FILES
        if used := [found.name for pattern in patterns for found in self.path.glob(pattern)]:
            raise UsageError(f"{self.path} already holds {used[0]}: choose another --out, or finish it with --resume")
        self.write_manifest(manifest)
        for table in filter(None, [self._results, self._passes]):
            table.keep()

    def write_manifest(self, manifest: Mapping[str, Any]) -> None:
        replace_file(self.path / "run.json", json.dumps(without_home_in(manifest), indent=1).encode() + b"\n")

    def resume(self) -> list[Row]:
        """The rows so far. A last line that a kill cut short is removed."""
        if (page := self.path / PAGE).is_file() and not is_own_output(page):
            raise UsageError(f"{page} is not the page that uvkbench wrote: move it away, and resume again")
        rows = self._results.keep()
        if self._passes:
            # A case's passes are written before its row, so a kill may leave those of a case that is timed again.
            done = set(map(key_of_row, rows))
            self._passes.keep(lambda row: key_of_row(with_own_axes(row)) in done)
        return rows

    def append(self, row: Row, passes: Sequence[PassTime] = ()) -> None:
        if self._passes and passes:
            self._passes.append(pass_rows(row, passes))
        self._results.append([row])

    def put_in_order(self, keys: Iterable[str]) -> None:
        """Sort the rows by these `case_key`s. Rows are valid in any order, so a failure to sort them is ignored."""
        self._places = {key: place for place, key in enumerate(keys)}
        with suppress(UsageError, OSError):
            self._results.sort(self._place)
            if self._passes:
                self._passes.sort(lambda row: self._place(with_own_axes(row)))

    def append_samples(self, device_number: int, entry: Mapping[str, Any]) -> None:
        """Add a pytest-benchmark entry to the device's journal. Its leading line break ends a line that a kill cut."""
        append_to_file(self._journal(device_number), b"\n" + json.dumps(without_home_in(entry)).encode())

    def write_samples(self, device_number: int, envelope: Mapping[str, Any]) -> None:
        """Move a device's journal into its pytest-benchmark file, and put all its entries in the rows' order."""
        path, journal = self.path / f"benchmark-{device_number}.json", self._journal(device_number)
        entries = json.loads(path.read_bytes())["benchmarks"] if path.exists() else []
        for line in journal.read_bytes().splitlines() if journal.exists() else []:
            with suppress(ValueError):
                entries.append(json.loads(line))
        latest = {entry["name"]: entry for entry in entries}
        ordered = sorted(latest.values(), key=lambda entry: self._place(entry["extra_info"]))
        replace_file(path, json.dumps({**envelope, "benchmarks": ordered}).encode())
        journal.unlink(missing_ok=True)

    def _place(self, row: Mapping[str, Cell]) -> int:
        return self._places.get(key_of_row(row), -1)

    def _journal(self, device_number: int) -> Path:
        return self.path / f".benchmark-{device_number}.jsonl"
