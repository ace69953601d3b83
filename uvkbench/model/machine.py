"""How many CPU cores this process may use. This file is sent to the worker, whose machine may lack psutil."""

import os


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
