"""The files in the cache folder that remember something about one GPU with one driver."""

import hashlib
from pathlib import Path

from uvkbench.model.capabilities import Capabilities
from uvkbench.model.paths import cache_folder


def device_file(device: Capabilities, version: int | str, suffix: str) -> Path:
    """Another `version` gives another file, so that what older code wrote is not read."""
    key = version, device.identity, device.vendor_id, device.driver
    return cache_folder() / "devices" / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}{suffix}"
