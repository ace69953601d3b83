"""How much memory this process may use."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The file that holds the limit, by the controller's name. That name is empty in version 2 of control groups.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in _limit_files():
        # With no limit the file is missing, or says "max".
        with suppress(OSError, ValueError):
            limits.append(int(path.read_bytes()))
    return min(limits)


def _limit_files() -> list[Path]:
    """The limits of this process's control group and of those above it. A container is killed at the lowest."""
    files: list[Path] = []
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_bytes().splitlines():
            _, controller, group = os.fsdecode(line).split(":", 2)
            if name := _LIMIT_FILES.get(controller):
                own = Path(group.lstrip("/"))
                files += [_GROUPS / controller / folder / name for folder in (own, *own.parents)]
    return files
