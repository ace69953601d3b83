"""How long one submission may occupy a device, so that no watchdog of the system resets the GPU."""

from uvkbench.model.capabilities import Capabilities


def submission_seconds(device: Capabilities) -> float:
    """Return the length that a submission of several runs aims at, which is far below any watchdog's limit."""
    return 0.005 if device.is_mobile else 0.025


def longest_run_seconds(device: Capabilities) -> float:
    """Half of the time after which the platform's tightest watchdog resets the GPU. A software driver has none."""
    if device.is_software:
        return 5.0
    # Linux's msm, panfrost and v3d allow 0.5 s. macOS states no limit, and is reported to be as quick.
    if device.is_mobile or device.vendor == "Apple" or device.runs_on_metal:
        return 0.25
    # Linux's i915 and xe give a context 0.64 s to yield to another.
    if device.vendor == "Intel" and device.system != "win32":
        return 0.32
    # Windows and amdgpu allow 2 s.
    return 1.0
