"""Makes probes optional: if the driver fails at one, rows lose only the figures that this probe gives.

Such a failure ends the worker process, and all that it had loaded. So each probe must first be called while no kernel
is loaded.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from uvkbench.device.client import Device
from uvkbench.device.transport import DeviceGone
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported

P = ParamSpec("P")
T = TypeVar("T")

# A worker may also die of something else, and one mishap should not empty a column for the whole run.
_TRIES = 2


def diagnostic(
    name: str, loss: str
) -> Callable[[Callable[Concatenate[Device, P], T]], Callable[Concatenate[Device, P], T | None]]:
    """Cache a probe's answer as `per_worker` does, but answer None if the device cannot run the probe.

    A failure is announced once, as "`name` failed, so `loss`".
    """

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
    """Like `diagnostic`, for a question about one kernel. Call it within `while_a_kernel_is_checked`."""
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
    """Announce each new failure of `of_one_kernel` after the block, unless the kernel itself has failed in it."""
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
