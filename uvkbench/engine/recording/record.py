"""Takes a run's results as they come, writes them to its folder, reports its progress and gives its exit status."""

import platform
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from uvkbench.engine import even_sizes
from uvkbench.engine.plan.benchmarks import Benchmark, Wanted
from uvkbench.engine.plan.cases import Case, Plan
from uvkbench.engine.recording.entry import Entry
from uvkbench.engine.recording.manifest import new_manifest, require_unchanged
from uvkbench.model.errors import UsageError
from uvkbench.model.status import Status
from uvkbench.model.wrong_output import WrongOutput
from uvkbench.results.folder import RunFolder, key_of_row, read_manifest
from uvkbench.results.schema import Row
from uvkbench.results.wrong_files import WrongFiles

RESUME_ADVICE = " Finish its cases with --resume."


class Progress(Protocol):
    def expect(self, device: str, count: int, done: int = 0) -> None:
        """Announce `count` more cases on the device, after `done` that were finished before the run was resumed."""

    def begin(self, device: str, title: str) -> None: ...

    def finish(self, row: Row) -> None: ...


class Recorder(Protocol):
    """Where a policy sends its results: a `Record`, or a relay to the `Record` of another process."""

    run_id: str
    # The rows that were finished before the run was resumed, as text, by their cases' keys.
    done: Mapping[str, Row]

    def expect(self, device: str, count: int) -> None: ...

    def begin(self, device: str, title: str) -> None: ...

    def add(self, entry: Entry) -> None: ...

    def save(self, output: WrongOutput) -> None:
        """Keep the arrays of a wrong output, whose entry comes later."""

    def abandon(self, message: str) -> None:
        """Note why some cases will have no row. They are left for `--resume`."""


class Record:
    """The `Recorder` that writes the run folder. It locks the folder until `closing` or `release`."""

    def __init__(
        self,
        plan: Plan,
        benchmarks: Sequence[Benchmark],
        out: str | None,
        resume: bool = False,
        wanted: Wanted | None = None,
        progress: Progress | None = None,
    ) -> None:
        plan.require_timing()
        self._manifest = new_manifest(plan, benchmarks, wanted)
        self._numbers = {target.name: number for number, target in enumerate(plan.targets)}
        self._progress, self.has_passes = progress, bool(plan.settings.passes)
        self.folder = Path(out or Path("results", self._manifest["run_id"]))
        with self._writing():
            # A benchmark may change the working folder.
            self._files = RunFolder(self.folder.absolute(), self.has_passes)
            self._wrong_files = WrongFiles(self._files.path)
            try:
                rows = self._start(resume)
            except BaseException:
                self._files.close()
                raise
        self.run_id: str = self._manifest["run_id"]
        self.done: Mapping[str, Row] = {key_of_row(row): row for row in rows}
        self.statuses = Counter(str(row["status"]) for row in rows)
        self.problems: list[str] = []
        self._even_sizes: dict[str, list[int]] = {}
        if progress:
            for device, done in Counter(str(row["device"]) for row in rows).items():
                progress.expect(device, 0, done)

    def expect(self, device: str, count: int) -> None:
        if self._progress:
            self._progress.expect(device, count)

    def begin(self, device: str, title: str) -> None:
        if self._progress:
            self._progress.begin(device, title)

    def add(self, entry: Entry) -> None:
        row, benchmark = entry.row, str(entry.row["benchmark"])
        if entry.wrong_output:
            row = {**row, "reason": f"{row['reason']}{self._wrong_files.remark(entry.wrong_output)}"}
        with self._writing():
            if entry.samples:
                self._files.append_samples(self._numbers[str(row["device"])], entry.samples)
            self._files.append(row, entry.passes)
        self.statuses[str(row["status"])] += 1
        if entry.even_size is not None:
            self._even_sizes.setdefault(benchmark, []).append(entry.even_size)
        if self._progress:
            self._progress.finish(row)

    def save(self, output: WrongOutput) -> None:
        self._wrong_files.save(output)

    def abandon(self, message: str) -> None:
        self.problems.append(message)

    def put_in_order(self, cases: Sequence[Case]) -> None:
        """Sort the rows, which are written as they finish, into the order of these cases."""
        self._files.put_in_order([case.key for case in cases])

    def release(self) -> None:
        """Let go of the folder, for a run that is refused before it adds a row."""
        self._files.close()

    @property
    def cautions(self) -> list[str]:
        """Warnings about faults that the run's checks could not have seen."""
        # The cases from before a resume may have had ragged sizes.
        return [] if self.done else even_sizes.cautions(self._even_sizes)

    @property
    def exit_status(self) -> int:
        failed = self.problems or self.statuses[Status.WRONG] or self.statuses[Status.ERROR]
        return int(bool(failed or not self.statuses[Status.OK]))

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Write the samples' files, let the block write its own, and release the folder."""
        try:
            with self._writing():
                for number, device in enumerate(self._manifest["devices"]):
                    self._files.write_samples(number, self._envelope(device))
                yield
        finally:
            self._files.close()

    def _start(self, resume: bool) -> list[Row]:
        stored = read_manifest(self.folder) if resume else None
        if not stored:
            self._files.start(self._manifest)
            return []
        require_unchanged(stored, self._manifest, self.folder)
        self._manifest = stored
        return self._files.resume()

    def _envelope(self, device: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "machine_info": {"node": device["name"], "driver": device["driver"], "system": platform.system()},
            "commit_info": {},
            "datetime": self._manifest["started"],
            "version": self._manifest["versions"].get("pytest-benchmark"),
        }

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot write to {self.folder}: {error.strerror or error}") from None
