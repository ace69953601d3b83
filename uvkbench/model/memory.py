"""How much memory this process can count on."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The file with the limit, by the controller's name in control groups 2 and 1.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _limit_files():
        # With no limit the file is missing, or says "max".
        with suppress(OSError, ValueError):
            limits.append(int(path.read_bytes()))
    return min(limits)


def _limit_files() -> list[Path]:
    """A container or a batch job sees all of the memory, and is killed at the limit of its group or any above it."""
    files: list[Path] = []
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_bytes().splitlines():
            _, controller, group = os.fsdecode(line).split(":", 2)
            if name := _LIMIT_FILES.get(controller):
                own = Path(group.lstrip("/"))
                files += [_GROUPS / controller / folder / name for folder in (own, *own.parents)]
    return files
