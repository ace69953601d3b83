"""Whether a device and a back end can run a job, decided before any pipeline is made."""

import math
from collections.abc import Iterator

from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import Unsupported
from uvkbench.model.job import Job, Launch

# Kompute orders two dispatches only by copying what the first wrote to the host, each time it runs.
KOMPUTE_WRITE_LIMIT = 1 << 20
# Kompute takes specialisation constants as an array indexed by id.
_KOMPUTE_CONSTANT_IDS = 1024


def size_text(size: int) -> str:
    """Three significant digits in the largest unit that fits."""
    for unit, shift in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if (count := size / (1 << shift)) >= 1:
            return f"{count:.3g} {unit}" if count < 999 else f"{count:,.0f} {unit}"
    return f"{size:,} bytes"


def _sizes_apart(size: int, limit: int) -> tuple[str, str]:
    texts = size_text(size), size_text(limit)
    return texts if texts[0] != texts[1] else (f"{size:,} bytes", f"{limit:,} bytes")


def _oversized(size: int, limit: int, whose: str = "the device's") -> str:
    return "a buffer of {} is over {whose} limit of {}".format(*_sizes_apart(size, limit), whose=whose)


def require_buffer_fits(size: int, device: Capabilities | None) -> None:
    """Raise Unsupported for this many bytes in one buffer, before anything is built. With no device, by any's limit."""
    if device and size > device.max_buffer_bytes:
        raise Unsupported(_oversized(size, device.max_buffer_bytes))
    if size >= 1 << 32:
        raise Unsupported(_oversized(size, (1 << 32) - 1, "Vulkan's"))


def why_device_cannot_run(job: Job, device: Capabilities) -> str | None:
    """Why the device cannot run the job on any back end, if so."""
    return next(_device_limits_passed(job, device), None)


def why_kompute_cannot_run(job: Job, device: Capabilities) -> str | None:
    """Why a job that the device can run needs the direct back end, if so."""
    return next(_kompute_limits_passed(job, device), None)


def _device_limits_passed(job: Job, device: Capabilities) -> Iterator[str]:
    if missing := job.features - set(device.features):
        yield f"the device does not support {', '.join(sorted(missing))}"
    if job.vulkan > device.api_version:
        yield "needs Vulkan {}.{}; the device has {}.{}".format(*job.vulkan, *device.api_version)
    for buffer in job.buffers:
        if buffer.size > device.max_buffer_bytes:
            yield _oversized(buffer.size, device.max_buffer_bytes)
        if buffer.image and max(buffer.image.width, buffer.image.height) > device.max_image_size:
            yield f"an image side is over the device's limit of {device.max_image_size}"
    if (total := sum(buffer.size for buffer in job.buffers)) > device.memory_bytes:
        yield "needs {} of memory; the device has {}".format(*_sizes_apart(total, device.memory_bytes))
    for launch in job.launches:
        yield from _launch_limits_passed(launch, device)


def _launch_limits_passed(launch: Launch, device: Capabilities) -> Iterator[str]:
    invocations = math.prod(launch.local_size)
    if invocations > device.max_invocations:
        yield f"a workgroup of {invocations} invocations is over the device's limit of {device.max_invocations}"
    for name, wanted, limits in (
        ("workgroup size", launch.local_size, device.max_local_size),
        ("workgroup count", launch.groups, device.max_groups),
    ):
        for axis, value, limit in zip("xyz", wanted, limits, strict=True):
            if value > limit:
                yield f"a {name} of {value:,} in {axis} is over the device's limit of {limit:,}"
    for name, value, limit in (
        ("bytes of shared memory", launch.shared_bytes, device.max_shared_bytes),
        ("bytes of push constants", len(launch.push), device.max_push_bytes),
        ("storage buffers", sum(one.kind == "STORAGE_BUFFER" for one in launch.descriptors), device.max_bindings),
    ):
        if value > limit:
            yield f"needs {value:,} {name}; the device's limit is {limit:,}"
    if size := launch.subgroup_size:
        if size not in device.subgroup_sizes:
            offered = ", ".join(map(str, device.subgroup_sizes))
            yield f"the device cannot run subgroup size {size}: it {f'offers {offered}' if offered else 'pins none'}"
        elif device.pins_subgroup_size and invocations > size * device.max_workgroup_subgroups:
            limit = device.max_workgroup_subgroups
            yield f"{invocations} invocations are over the device's limit of {limit} subgroups of {size} per workgroup"


def _kompute_limits_passed(job: Job, device: Capabilities) -> Iterator[str]:
    if disabled := job.features - device.enabled("kompute"):
        yield f"the device supports {', '.join(sorted(disabled))}, but Kompute does not enable it"
    if job.vulkan > (1, 1):
        yield "Kompute is limited to Vulkan 1.1"
    if len(job.launches) < len(job.steps):
        yield "Kompute cannot order a buffer copy or fill against a dispatch"
    if any(buffer.image or buffer.host_visible for buffer in job.buffers):
        yield "Kompute binds only device-local storage buffers here"
    for launch in job.launches:
        if launch.subgroup_size:
            yield "Kompute cannot pin a subgroup size"
        if not launch.barrier:
            yield "Kompute cannot overlap dispatches"
        if not 0 < sum(buffer.size for buffer in launch.writes) <= KOMPUTE_WRITE_LIMIT:
            limit = size_text(KOMPUTE_WRITE_LIMIT)
            yield f"Kompute orders dispatches by copying their output to the host, so it must be 1 byte to {limit}"
        if any(constant >= _KOMPUTE_CONSTANT_IDS for constant, _ in launch.constants):
            yield f"Kompute needs constant ids below {_KOMPUTE_CONSTANT_IDS}"
