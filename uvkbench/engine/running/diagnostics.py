"""Probes and inspections add to a row, and a driver that fails at one must not cost the row.

Such a failure ends the worker, and with it all that was loaded. So each is first called while nothing is in hand.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from uvkbench.device.client import Device, DeviceGone
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported

P = ParamSpec("P")
T = TypeVar("T")

# A worker may also die of something else, and one mishap should not empty a column for the whole run.
_TRIES = 2


def diagnostic(
    name: str, loss: str
) -> Callable[[Callable[Concatenate[Device, P], T]], Callable[Concatenate[Device, P], T | None]]:
    """Like `per_worker`, but the answer is None if the device cannot do it. `loss` says what rows then lack."""

    def decorate(function: Callable[Concatenate[Device, P], T]) -> Callable[Concatenate[Device, P], T | None]:
        @functools.wraps(function)
        def optional(device: Device, /, *args: P.args, **kwargs: P.kwargs) -> T | None:
            key = name, *args
            if key in device.failed_diagnostics:
                return None
            for _ in range(_TRIES):
                try:
                    return device.memo.answer(function, device, *args, **kwargs)
                except Unsupported:
                    return None
                except DeviceGone:
                    raise
                except (DeviceError, ShaderError) as error:
                    message = f"{name} failed, so {loss} ({error})"
            if message not in device.failed_diagnostics.values():
                _announce(device, message)
            device.failed_diagnostics[key] = message
            return None

        return optional

    return decorate


def of_one_kernel(device: Device, name: str, loss: str, function: Callable[[], T]) -> T | None:
    """The same for what is asked of one kernel. Call it within `while_a_kernel_is_checked`."""
    try:
        return function()
    except Unsupported:
        return None
    except DeviceGone:
        raise
    except DeviceError as error:
        device.failed_diagnostics[name] = f"{name} failed, so {loss} ({error})"
        return None


@contextmanager
def while_a_kernel_is_checked(device: Device) -> Iterator[None]:
    """What fails of one kernel is announced afterwards, once for each name, unless the kernel itself fails too."""
    before = set(device.failed_diagnostics)

    def new_names() -> list[str]:
        return [key for key in device.failed_diagnostics if isinstance(key, str) and key not in before]

    try:
        yield
    except Exception:
        for name in new_names():
            del device.failed_diagnostics[name]
        raise
    for name in new_names():
        _announce(device, device.failed_diagnostics[name])


def _announce(device: Device, message: str) -> None:
    if device.announces_failed_diagnostics:
        print(f"uvkbench: on {device.name}, {message}", file=sys.stderr)
