"""Run the user's command as their shell would have, and outlive whatever ends it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from uvkbench.model.errors import UsageError

_PATROL_SECONDS = 0.25


class Ending(NamedTuple):
    """How the program ended. `status` is as a shell gives it. `is_hurried` means that we got SIGTERM or SIGHUP."""

    status: int
    signal_name: str = ""
    is_hurried: bool = False


def given_environment() -> dict[str, str]:
    """The user's environment, without the LC_CTYPE that Python adds in the C locale and that could change output."""
    environment = dict(os.environ)
    if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
        environment.pop("LC_CTYPE", None)
    return environment


def run_program(command: Sequence[str], environment: Mapping[str, str], patrol: Callable[[], None]) -> Ending:
    """Calls `patrol` a few times a second until the program ends."""
    if sys.platform != "linux":
        raise NotImplementedError("the signals that are passed on are those of Linux")
    received: list[tuple[float, int]] = []
    numbers = [signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP]
    # A signal that is ignored stays ignored, and the program inherits that.
    before = {
        number: signal.signal(number, lambda number, _: received.append((time.monotonic(), number)))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        try:
            program = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
        passed_on = 0
        while program.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                program.wait(_PATROL_SECONDS)
            # A signal to the whole group has reached the program too, which is given the time to end by it.
            for when, number in received[passed_on:]:
                if time.monotonic() - when > 2 * _PATROL_SECONDS:
                    passed_on += 1
                    if number not in numbers[:2] or not _has_the_terminal():
                        program.send_signal(number)
            # The program must not suffer for a full disk.
            with suppress(OSError):
                patrol()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    is_hurried, code = any(number in numbers[2:] for _, number in received), program.returncode
    return Ending(code, "", is_hurried) if code >= 0 else Ending(128 - code, signal.strsignal(-code) or "", is_hurried)


def _has_the_terminal() -> bool:
    """Whether a Ctrl-C that reaches us reaches the program by itself."""
    if sys.platform == "linux":
        with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
