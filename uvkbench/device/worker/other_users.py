"""Ask NVIDIA's management library whether another process is using a GPU. Nothing is ever set through it."""

import functools
import importlib
import time
import uuid
from typing import Any

# A desktop's compositor takes a few per cent.
_BUSY_PERCENT = 10
_COVERED_SECONDS = 1.0


@functools.cache
def _nvml_card(card_uuid: bytes) -> tuple[Any, Any] | None:
    try:
        nvml = importlib.import_module("pynvml")
    except ModuleNotFoundError:
        # A far machine need not have it.
        return None
    try:
        nvml.nvmlInit()
        return nvml, nvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid.UUID(bytes=card_uuid)}")
    except nvml.NVMLError:
        return None


def has_other_users(card_uuid: bytes) -> bool:
    """Whether two or more processes are busy. In a container NVML gives the host's process ids, so ours is unknown."""
    if not (found := _nvml_card(card_uuid)):
        return False
    nvml, card = found
    try:
        readings = nvml.nvmlDeviceGetProcessUtilization(card, int((time.time() - _COVERED_SECONDS) * 1e6))
    except nvml.NVMLError:
        return False
    return len({reading.pid for reading in readings if reading.smUtil >= _BUSY_PERCENT}) > 1
