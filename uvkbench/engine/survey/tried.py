"""Whether a driver is known to work: uvkbench was developed on it, or it has had the self-test on this machine."""

from contextlib import suppress
from pathlib import Path

import uvkbench
from uvkbench.engine.survey.cache_files import device_file
from uvkbench.model.capabilities import Capabilities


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
    return device_file(device, uvkbench.__version__, ".tested")
