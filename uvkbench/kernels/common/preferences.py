"""Configurations that lead the reference results, for large problems on the driver that gave those."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from uvkbench import Capabilities, dtype_name

# Tiles this large would leave most of a GPU idle on a smaller product or image.
_LEAST_SIDE = 2048
_LEAST_PIXELS, _LEAST_OUT_CHANNELS = 1 << 15, 128

_TILE = {"tile_m": 128, "tile_n": 128, "stages": 1}
_MATMUL = {
    "f32": {"variant": "tiled", "local_size": 256, "tile_k": 16, **_TILE},
    "f16": {"variant": "packed", "local_size": 128, "tile_k": 48, **_TILE},
    "i8": {"variant": "packed", "local_size": 128, "tile_k": 64, **_TILE},
}
# The workgroups of `packed` that a card runs at once: two on each multiprocessor, whose number Vulkan does not give.
# With i8 a wave costs more than it saves.
_WAVES = {"NVIDIA H100 80GB HBM3": 264, "NVIDIA H200": 264}
_MMT = {"variant": "coopmat", "local_size": 128, "tile_k": 64, **_TILE}
_F16_CONV2D = {
    "variant": "coopmat",
    "local_size": 256,
    "tile_width": 64,
    "tile_channels": 32,
    "group_channels": 128,
    "depth": 16,
}


def for_matmul(capabilities: Capabilities, a: npt.ArrayLike, b: npt.ArrayLike, **axes: Any) -> dict[str, Any]:
    is_measured = _is_large_product(capabilities, a, b) and axes.get("accumulator") != "f16"
    dtype = dtype_name(np.asarray(a).dtype)
    if is_measured and dtype == "f16" and capabilities.name in _WAVES and "wave" not in axes:
        return {**_MATMUL[dtype], "wave": _WAVES[capabilities.name]}
    return _MATMUL.get(dtype, {}) if is_measured else {}


def for_mmt(capabilities: Capabilities, a: npt.ArrayLike, b: npt.ArrayLike, **_: Any) -> dict[str, Any]:
    return _MMT if _is_large_product(capabilities, a, b) else {}


def for_conv2d(capabilities: Capabilities, x: npt.ArrayLike, filters: npt.ArrayLike, **_: Any) -> dict[str, Any]:
    """`coopmat` refuses the types and channel counts that it does not take, and then the defaults stay."""
    is_large = math.prod(np.shape(x)[:-1]) >= _LEAST_PIXELS and np.shape(filters)[-1] >= _LEAST_OUT_CHANNELS
    return _F16_CONV2D if has_reference_driver(capabilities) and is_large else {}


def _is_large_product(capabilities: Capabilities, a: npt.ArrayLike, b: npt.ArrayLike) -> bool:
    return has_reference_driver(capabilities) and min(*np.shape(a), *np.shape(b)) >= _LEAST_SIDE


def has_reference_driver(capabilities: Capabilities) -> bool:
    return capabilities.driver.startswith("NVIDIA") and not capabilities.is_mobile
