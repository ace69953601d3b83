"""Digests of the files behind a benchmark, so that times from before and after an edit never share a run."""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from uvkbench import kernels
from uvkbench.engine.own_modules import file_of
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.results.privacy import with_home, without_home


def digests(files: Iterable[Path], benchmark_file: Path) -> dict[str, str]:
    """Keyed by the path from the benchmark's folder, which still holds when the project is moved."""
    found = {}
    for file in files:
        # A fixture may have removed its file by now, and on Windows another drive has no relative path.
        with suppress(OSError, ValueError):
            found[_name(file, benchmark_file.parent)] = _digest(file)
    return found


def _name(file: Path, folder: Path) -> str:
    """From outside the home folder, the way to a file in it would spell that folder out."""
    whole = without_home(file.absolute().as_posix())
    if whole.startswith("~") and not without_home(folder.absolute().as_posix()).startswith("~"):
        return whole
    return Path(os.path.relpath(file, folder)).as_posix()


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12]


def python_files(benchmark: Benchmark) -> list[Path]:
    """Its own file, and the project's modules in use or, for a built-in one, those of its family and their helpers."""
    if benchmark.is_built_in:
        home = Path(kernels.__file__).parent
        patterns = f"{benchmark.name}.py", f"{benchmark.name}/*.py", "common/*.py"
        return [benchmark.path, *(path for pattern in patterns for path in sorted(home.glob(pattern)))]
    files = (file_of(module) for name, module in list(sys.modules.items()) if name.partition(".")[0] != "uvkbench")
    return sorted({benchmark.path, *(file for file in files if file and file.is_absolute())})


def edited(stored: Mapping[str, str], benchmark: Benchmark) -> list[str]:
    """The names of the files that are still there, and no longer have their stored digests."""
    changed = []
    for name, digest in stored.items():
        with suppress(OSError):
            if _digest(benchmark.path.parent / with_home(name)) != digest:
                changed.append(name)
    return changed
