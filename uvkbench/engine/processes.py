"""Starts the child processes of a command. They leave Ctrl-C to the command, and do not outlive it."""

import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path

from uvkbench.engine import interrupts


def start_process(work: Callable[[], None], scratch: Path | None = None) -> BaseProcess:
    """`work` is pickled. If the command is killed, the process removes the folder `scratch` as it ends."""
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(work, scratch))
    with interrupts.ignored():
        process.start()
    return process


def _serve(work: Callable[[], None], scratch: Path | None) -> None:
    # Windows does not pass this on from the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(scratch,), daemon=True).start()
    work()


def _exit_with_parent(scratch: Path | None) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
