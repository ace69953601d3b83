"""A run as it is recorded: its folder, its progress, and its closing tables."""

import dataclasses
import datetime
import importlib.metadata
import platform
import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import uvkbench
from uvkbench.model.capabilities import BACKENDS, Capabilities
from uvkbench.model.errors import UsageError
from uvkbench.results.folder import RunFolder, key_of_row, read_manifest
from uvkbench.results.schema import SCHEMA_VERSION, Row
from uvkbench.run.plan import Plan
from uvkbench.shader import glsl

if TYPE_CHECKING:
    import pandas as pd

# These say how to reach a device or a file. What they reach is compared instead.
_FREE_TO_CHANGE = ("device", "input", "timeout")


def stored_manifest(out: str | None, resume: bool) -> dict[str, Any]:
    """run.json of the run to resume. Empty for a new run, or for one that was killed before it wrote anything."""
    if resume and not out:
        raise UsageError("--resume needs --out, the folder of the run to finish")
    return (read_manifest(Path(out)) if resume and out else None) or {}


def describe_device(capabilities: Capabilities) -> dict[str, Any]:
    return {
        **dataclasses.asdict(capabilities),
        "vendor": capabilities.vendor,
        "subgroup_sizes": capabilities.subgroup_sizes,
        "enabled": {backend: sorted(capabilities.enabled(backend)) for backend in BACKENDS},
    }


def _versions() -> dict[str, str]:
    found = {"uvkbench": uvkbench.__version__, "python": platform.python_version(), "glslang": glsl.release()}
    for package in ("kp", "vulkan", "numpy", "pytest-benchmark"):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def _identity(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """What must not change when a run is resumed."""
    settings = {f"--{name}": value for name, value in manifest["settings"].items() if name not in _FREE_TO_CHANGE}
    return {
        "devices": [f"{device['name']}, {device['driver']}" for device in manifest["devices"]],
        "benchmarks": sorted(manifest["benchmarks"]),
        **{f"version of {name}": manifest["versions"].get(name) for name in ("uvkbench", "glslang")},
        "--input": manifest["input"],
        **{name.replace("_", "-"): value for name, value in settings.items()},
    }


class Record:
    """`asked` is what was named on the command line. `show` is told each new row, its number and the total."""

    def __init__(
        self,
        plan: Plan,
        benchmarks: Sequence[str],
        out: str | None,
        resume: bool = False,
        asked: Sequence[str] = (),
        show: Callable[[Row, int, int], None] | None = None,
    ) -> None:
        now = datetime.datetime.now(datetime.UTC)
        self._manifest: dict[str, Any] = {
            "schema_version": SCHEMA_VERSION,
            "run_id": f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
            "started": now.isoformat(timespec="seconds"),
            "asked": list(asked),
            "benchmarks": list(benchmarks),
            "settings": plan.settings.as_dict(),
            "input": plan.input.identity if plan.input else None,
            "versions": _versions(),
            "devices": [describe_device(target.capabilities) for target in plan.targets],
        }
        self._numbers = {target.name: number for number, target in enumerate(plan.targets)}
        self._show = show
        self.folder = Path(out or Path("results", self._manifest["run_id"]))
        try:
            self._files = RunFolder(self.folder)
            try:
                rows = self._start(resume)
            except BaseException:
                self._files.close()
                raise
        except OSError as error:
            raise self._unwritable(error) from None
        self.run_id: str = self._manifest["run_id"]
        self.done = frozenset(map(key_of_row, rows))
        self.statuses = Counter(str(row["status"]) for row in rows)
        self.problems: list[str] = []
        self._total = len(rows)

    def expect(self, count: int) -> None:
        self._total += count

    def add(self, row: Row, entry: Mapping[str, Any] | None = None) -> None:
        """`entry` is pytest-benchmark's record of the same case."""
        try:
            if entry:
                self._files.append_samples(self._numbers[str(row["device"])], entry)
            self._files.append(row)
        except OSError as error:
            raise self._unwritable(error) from None
        self.statuses[str(row["status"])] += 1
        if self._show:
            self._show(row, self.statuses.total(), self._total)

    def abandon(self, message: str) -> None:
        """Some cases will have no row, and are left for `--resume`."""
        self.problems.append(message)

    @property
    def exit_status(self) -> int:
        return int(bool(self.problems or self.statuses["wrong"] or self.statuses["error"] or not self.statuses["ok"]))

    def finish(self, tables: "Callable[[pd.DataFrame], str] | None" = None) -> str:
        """Write the files that sum the run up, release the folder, and return the closing text."""
        # pandas is imported last, so that the first case does not wait for it.
        from uvkbench.report.closing import closing_tables
        from uvkbench.report.page import write_page
        from uvkbench.results.load import load

        try:
            for number, device in enumerate(self._manifest["devices"]):
                self._files.write_samples(number, self._envelope(device))
            frame = load(self.folder)
            write_page(frame, self.folder / "report.html")
        except OSError as error:
            raise self._unwritable(error) from None
        finally:
            self._files.close()
        hint = "Open its report.html, or run `uvkbench report` on it, for ties and the portable pick."
        counts = ", ".join(f"{count} {status}" for status, count in self.statuses.items()) or "No case ran"
        return "\n".join(
            [(tables or closing_tables)(frame), "", *self.problems, f"{counts}. Results are in {self.folder}", hint]
        )

    def _start(self, resume: bool) -> list[Row]:
        stored = read_manifest(self.folder) if resume else None
        if not stored:
            self._files.start(self._manifest)
            return []
        before, now = _identity(stored), _identity(self._manifest)
        for name, value in now.items():
            if before.get(name) != value:
                raise UsageError(f"cannot resume {self.folder} with different {name}: {value}, not {before.get(name)}")
        self._manifest = stored
        return self._files.resume()

    def _envelope(self, device: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "machine_info": {"node": device["name"], "driver": device["driver"], "system": platform.system()},
            "commit_info": {},
            "datetime": self._manifest["started"],
            "version": self._manifest["versions"].get("pytest-benchmark"),
        }

    def _unwritable(self, error: OSError) -> UsageError:
        return UsageError(f"cannot write to {self.folder}: {error.strerror or error}")
