"""Sums several source arrays into several destinations, with each workgroup reading the device's clock itself."""

import functools

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Dispatch,
    Expected,
    Input,
    Kernel,
    Output,
    Resource,
    Scratch,
    ceil_div,
    checked_input,
    family,
    per_problem,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.float_sums import finite_magnitudes

MEMORIES = ("device", "host")

_LOADS = 4
# Shares are whole multiples of 1 KiB, so that no two workgroups write one cache line. The last ones may get nothing.
_SHARE_VECTORS = 64


@family(prefers=Portable())
def kernel(
    x: npt.ArrayLike,
    destinations: int = 1,
    source_memory: str = "device",
    destination_memory: str = "device",
    fence: str = "on",
    local_size: int = 256,
    groups: int = 1024,
    clock: bool = False,
) -> Kernel:
    """Add up the rows of `x`, which are the sources, and write the sum to each of `destinations` rows.

    `clock` makes the workgroups time themselves. With `fence` on, that time includes the wait for their stores.
    """
    require_positive(destinations=destinations, local_size=local_size, groups=groups)
    require_choice("source_memory", source_memory, MEMORIES)
    require_choice("destination_memory", destination_memory, MEMORIES)
    require_choice("fence", fence, ("on", "off"))
    array = np.atleast_2d(checked_input(x, ["f32"], dimensions=(1, 2)))
    sources, n = array.shape
    padded = _padded(array) if n % 4 else array
    vectors = padded.shape[1] // 4
    share = ceil_div(ceil_div(vectors, groups), _SHARE_VECTORS) * _SHARE_VECTORS
    sums = Output(
        (destinations, 4 * vectors),
        reference=lambda: _reference(padded, destinations),
        host_visible=destination_memory == "host",
    )
    buffers: list[Resource] = [Input(padded, host_visible=source_memory == "host"), sums]
    readings = Scratch((groups, 3)) if clock else None
    defines = {}
    if readings:
        defines = {"WG_CLOCK_BINDING": len(buffers)} | ({"WG_CLOCK_NO_FENCE": 1} if fence == "off" else {})
        buffers.append(readings)
    dispatch = Dispatch(
        "transfer/transfer.comp",
        buffers,
        groups=groups,
        local_size=local_size,
        constants={"SOURCES": sources, "DESTINATIONS": destinations},
        push=[vectors, share],
        defines=defines,
        loop_iterations=ceil_div(share, _LOADS * local_size) * (1 + _LOADS * (sources + destinations + 3)),
    )
    return Kernel(
        dispatch,
        bytes_moved=4 * n * (sources + destinations),
        clock_readings=readings,
        result=lambda read: read(sums)[:, :n],
    )


@per_problem
def _padded(array: Array) -> Array:
    """Each source starts on a 16-byte vector."""
    return np.pad(array, [(0, 0), (0, -array.shape[1] % 4)], mode="edge")


@per_problem
@np.errstate(invalid="ignore", over="ignore")
def _reference(array: Array, destinations: int) -> Expected:
    """Summed in f32 in the shader's order, so it overflows where the shader does. One source is copied exactly."""
    sums = np.tile(functools.reduce(np.add, array), (destinations, 1))
    if len(array) == 1:
        return Expected(sums)
    # Vulkan lets an addition round towards zero, and flush denormals.
    single = np.finfo(np.float32)
    rounding = sum(2 * single.eps * finite_magnitudes(source) for source in array)
    return Expected(sums, (len(array) - 1) * (rounding + 3 * single.tiny))
