"""Run a kernel from Python."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench.device.client import DEFAULT_TIMEOUT, Device
from uvkbench.device.selection import select
from uvkbench.engine.admission import admit, choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.loaded import POISONS, Loaded
from uvkbench.kernels import family_names, find_family
from uvkbench.model.arrays import Array
from uvkbench.model.capabilities import BACKENDS
from uvkbench.model.errors import UsageError
from uvkbench.model.family import build
from uvkbench.model.kernel import Kernel, require_choice, require_positive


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
        require_choice("benchmark", kernel, family_names())
        function = find_family(kernel)
        assert function
        kernel = build(function, arrays, axes, {"capabilities": device.capabilities, "subgroup_size": subgroup_size})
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
