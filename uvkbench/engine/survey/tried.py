"""Which drivers have been tried: those that uvkbench was made on, and those that had their self-test here."""

import hashlib
from contextlib import suppress
from pathlib import Path

import uvkbench
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.paths import cache_folder


def has_been_tried(device: Capabilities) -> bool:
    is_nvidias_own = device.vendor == "NVIDIA" and device.driver.startswith("NVIDIA") and not device.is_mobile
    is_known_software = device.is_software and device.vendor in ("Mesa", "Google")
    if device.why_untimed or (device.system == "linux" and (is_nvidias_own or is_known_software)):
        return True
    with suppress(OSError):
        return _mark_of(device).exists()
    return False


def note_self_test(device: Capabilities) -> None:
    mark = _mark_of(device)
    with suppress(OSError):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _mark_of(device: Capabilities) -> Path:
    key = uvkbench.__version__, device.identity, device.vendor_id, device.driver
    return cache_folder() / "devices" / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.tested"
