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


def digests(files: Iterable[Path], benchmark_file: Path) -> dict[str, str]:
    """Keyed by the path from the benchmark's folder, which still holds when the project is moved."""
    found = {}
    for file in files:
        # A fixture may have removed its file by now, and on Windows another drive has no relative path.
        with suppress(OSError, ValueError):
            name = Path(os.path.relpath(file, benchmark_file.parent)).as_posix()
            found[name] = hashlib.sha256(file.read_bytes()).hexdigest()[:12]
    return found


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
    now = digests((benchmark.path.parent / name for name in stored), benchmark.path)
    return [name for name, digest in now.items() if stored.get(name, digest) != digest]
