"""Verified Vulkan compute benchmarks.

Names are imported on first use, so that the pytest plugin and `uvkbench --help` do not wait for NumPy or pandas.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uvkbench.api import evaluate, open_device
    from uvkbench.arrays import per_problem, random_array, random_floats
    from uvkbench.capabilities import Capabilities
    from uvkbench.device.client import Device
    from uvkbench.errors import DeviceError, ShaderError, Unsupported
    from uvkbench.kernel import Copy, Dispatch, Expected, Fill, Input, Kernel, Output, Scratch, Texture, ceil_div
    from uvkbench.results.load import load
    from uvkbench.sweeps import powers_of_two, sweep

__version__ = "0.1.0"

_HOMES = {
    "api": ("evaluate", "open_device"),
    "arrays": ("per_problem", "random_array", "random_floats"),
    "capabilities": ("Capabilities",),
    "device.client": ("Device",),
    "errors": ("DeviceError", "ShaderError", "Unsupported"),
    "kernel": ("Copy", "Dispatch", "Expected", "Fill", "Input", "Kernel", "Output", "Scratch", "Texture", "ceil_div"),
    "results.load": ("load",),
    "sweeps": ("powers_of_two", "sweep"),
}

__all__ = [
    "Capabilities",
    "Copy",
    "Device",
    "DeviceError",
    "Dispatch",
    "Expected",
    "Fill",
    "Input",
    "Kernel",
    "Output",
    "Scratch",
    "ShaderError",
    "Texture",
    "Unsupported",
    "ceil_div",
    "evaluate",
    "load",
    "open_device",
    "per_problem",
    "powers_of_two",
    "random_array",
    "random_floats",
    "sweep",
]


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
