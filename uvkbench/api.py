"""Run a kernel from Python."""

import importlib
import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import kernels
from uvkbench.arrays import Array, dtype_name
from uvkbench.capabilities import BACKENDS
from uvkbench.device.client import DEFAULT_TIMEOUT, Device
from uvkbench.device.selection import select
from uvkbench.errors import UsageError
from uvkbench.kernel import Kernel, require_choice, require_positive
from uvkbench.lowering import Program
from uvkbench.measure.admission import admit, choose_backend
from uvkbench.measure.loaded import POISONS, Loaded


def open_device(
    device: str | int | None = None, *, timeout: float = DEFAULT_TIMEOUT, environment: Mapping[str, str] | None = None
) -> Device:
    """Open one device, named as for `--device`. Close it, or use it in a `with` block.

    `environment` is set in the worker before the drivers load: VK_ICD_FILENAMES, say.
    """
    targets = select([] if device is None else [str(device)], environment)
    if len(targets) > 1:
        raise UsageError(f"{device!r} names {len(targets)} devices; open them one at a time")
    return Device(targets[0], timeout)


def evaluate(
    device: Device,
    kernel: str | Kernel,
    *arrays: npt.ArrayLike,
    backend: str = "auto",
    subgroup_size: int | None = None,
    **axes: Any,
) -> Array:
    """Run a built-in family on these arrays, or a Kernel, once. Returns what the device computed, unchecked.

    Axes left out get their defaults. Raises `Unsupported` if the device cannot run it, and ValueError for bad input.
    """
    if not isinstance(device, Device) or not isinstance(kernel, str | Kernel):
        raise ValueError("evaluate takes a device from open_device, then a benchmark's name or a Kernel")
    require_choice("backend", backend, ("auto", *BACKENDS))
    # Values taken from a DataFrame are NumPy's.
    axes = {name: value.item() if isinstance(value, np.generic) else value for name, value in axes.items()}
    if subgroup_size is not None:
        require_positive(subgroup_size=subgroup_size)
        subgroup_size = int(subgroup_size)
    if isinstance(kernel, str):
        kernel = _build(kernel, arrays, axes, {"capabilities": device.capabilities, "subgroup_size": subgroup_size})
    elif arrays or axes:
        raise ValueError("a Kernel holds its own arrays and settings")
    program = Program(kernel, subgroup_size)
    if not kernel.result and not program.outputs:
        raise ValueError("the kernel has no Output to return")
    if backend == "auto":
        backend = choose_backend(device, [program])
    admit(device, program, backend)
    with Loaded(device, program, backend) as loaded:
        loaded.poison(POISONS[0])
        loaded.run()
        return kernel.result(loaded.read) if kernel.result else loaded.read(program.outputs[-1])


def _build(name: str, arrays: tuple[npt.ArrayLike, ...], axes: dict[str, Any], context: dict[str, Any]) -> Kernel:
    """A family gets those values of `context` that it names as parameters."""
    families = [module.name for module in pkgutil.iter_modules(kernels.__path__) if not module.name.startswith("_")]
    require_choice("benchmark", name, families)
    build = importlib.import_module(f"{kernels.__name__}.{name}").kernel
    signature = inspect.signature(build)
    axes |= {name: value for name, value in context.items() if name in signature.parameters}
    # A row's axes include the type and shape of its input, so they may be passed back, if they agree with the array.
    if arrays and (first := np.asarray(arrays[0])).ndim:
        described = {"dtype": dtype_name(first.dtype), "n": first.shape[-1], "rows": int(np.prod(first.shape[:-1]))}
        for axis in (described.keys() & axes.keys()) - signature.parameters.keys():
            if (given := axes.pop(axis)) != described[axis]:
                raise ValueError(f"{axis} is {given!r}, but that of the array is {described[axis]!r}")
    takes = sum(parameter.annotation == npt.ArrayLike for parameter in signature.parameters.values())
    if takes and len(arrays) > takes:
        raise ValueError(f"{name} takes {takes} array{'s' * (takes > 1)}, and its axes by name")
    try:
        signature.bind(*arrays, **axes)
    except TypeError as error:
        raise ValueError(f"{name}: {error}; it takes {', '.join(signature.parameters)}") from None
    built: Kernel = build(*arrays, **axes)
    return built
