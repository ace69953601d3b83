"""Ctrl-C and SIGTERM, acted on only where that is safe.

Python raises KeyboardInterrupt between any two instructions. Inside pytest or between two writes that leaves things
half done, and a finaliser or a library's import may swallow it. So a press is remembered until it has had its effect.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass


@dataclass
class _State:
    presses: int = 0
    held: bool = False
    last_signal: int = signal.SIGINT


_state = _State()


def exit_status() -> int:
    """Return the status that a shell gives a process which the latest signal has ended."""
    return 128 + _state.last_signal


def _on_press(number: int, _: object) -> None:
    _state.presses, _state.last_signal = _state.presses + 1, number
    if _state.presses > 1 or not _state.held:
        raise KeyboardInterrupt


def _raise_if_pressed() -> None:
    if _state.presses:
        raise KeyboardInterrupt


@contextmanager
def remembered() -> Iterator[None]:
    """After a press the block ends in KeyboardInterrupt, even if code inside it swallowed that exception."""
    # A caller that handles or ignores the signal keeps it, and only the main thread may set a handler.
    in_main_thread = threading.current_thread() is threading.main_thread()
    usual = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
    ours = [number for number in usual if in_main_thread and signal.getsignal(number) == usual[number]]
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if lost.exc_type is KeyboardInterrupt else report(lost)
    _state.last_signal = signal.SIGINT
    for number in ours:
        signal.signal(number, _on_press)
    try:
        with allowed():
            yield
    finally:
        for number in ours:
            signal.signal(number, usual[number])  # type: ignore[arg-type]
        sys.unraisablehook, _state.presses = report, 0


def held() -> AbstractContextManager[None]:
    """Delay a first press until the next `allowed` block or the end of this block. A second press acts at once."""
    return _holding(True)


def allowed() -> AbstractContextManager[None]:
    """Let a press act at once. Use it around work that takes long and can be dropped at any point."""
    return _holding(False)


@contextmanager
def ignored() -> Iterator[None]:
    """A process that is started in this block ignores Ctrl-C even before it has set its own signal handlers."""
    if signal.getsignal(signal.SIGINT) is not _on_press:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, _on_press)


@contextmanager
def _holding(held: bool) -> Iterator[None]:
    before = _state.held
    try:
        _state.held = held
        _raise_if_pressed()
        yield
    finally:
        _state.held = before
        _raise_if_pressed()
