"""How much memory this process can count on."""

import os
from contextlib import suppress
from pathlib import Path

# Of control groups 2 and 1. A container sees all of its machine's memory, and is killed for using more than this.
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def memory_bytes() -> int:
    """Zero where the system does not say."""
    try:
        limits = [max(os.sysconf("SC_PHYS_PAGES"), 0) * os.sysconf("SC_PAGE_SIZE")]
    except (AttributeError, ValueError, OSError):
        return 0
    for path in _CONTAINER_LIMITS:
        # With no limit the file is missing, or says "max".
        with suppress(OSError, ValueError):
            limits.append(int(path.read_bytes()))
    return min(limits)
