"""Start and stop a worker process. If it cannot load its drivers, the error says what to install."""

import functools
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from uvkbench.device.pipe import START_SECONDS
from uvkbench.device.transport import Host, RequestFailed, Transport
from uvkbench.model.errors import DeviceError, UsageError
from uvkbench.model.system import install_advice


class MissingLoader(UsageError):
    """The Vulkan loader, as opposed to a driver, is not installed."""


def start_worker(host: Host, environment: Mapping[str, str]) -> tuple[Transport, list[dict[str, Any]]]:
    """Returns the worker and its devices' descriptions. Raises UsageError if a host, package or driver is missing."""
    where = f" on {host.name}" if host.name else ""
    try:
        with ExitStack() as on_failure:
            transport = host.connect(environment)
            on_failure.callback(transport.kill)
            devices = transport.request(START_SECONDS, "start", dict(environment))
            on_failure.pop_all()
        for fields in devices:
            if "left_out" in fields:
                warn_once(f"a device{where} is left out, since it cannot be queried: {fields['left_out']!r}")
        return transport, [fields for fields in devices if "left_out" not in fields]
    except DeviceError as error:
        kind = error.kind if isinstance(error, RequestFailed) else ""
        if kind == "ModuleNotFoundError":
            raise UsageError(f"a Python package is missing{where} ({error}): run `pip install vulkan`") from None
        if kind == "OSError" and "Vulkan" in str(error):
            raise MissingLoader(f"no Vulkan loader{where}: {install_advice('loader', bool(where))}") from None
        if kind.startswith("VkError"):
            raise UsageError(f"no Vulkan driver{where} ({error}): {install_advice('driver', bool(where))}") from None
        raise UsageError(f"cannot start a worker{where}: {error}") from None


@functools.cache
def warn_once(text: str) -> None:
    """Print a warning only the first time, since a run may start many workers on one host."""
    print(f"uvkbench: {text}", file=sys.stderr)


def stop_worker(transport: Transport) -> None:
    if transport.alive:
        with suppress(DeviceError):
            transport.request(10, "close")
        transport.kill()
