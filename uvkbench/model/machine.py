"""How many cores this process can count on. The worker is sent this file, and may have no psutil."""

import os


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
