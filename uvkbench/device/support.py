"""Whether a device and a back end can run a job, decided before any pipeline is made."""

import itertools
import math
from collections.abc import Iterator, Sequence

from uvkbench.device.formats import texel_bytes
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import BeyondDevice, Unsupported
from uvkbench.model.job import Descriptor, Image, Job, Launch
from uvkbench.model.sizes import size_text

# Kompute orders two dispatches only by copying what the first wrote to the host, each time it runs.
KOMPUTE_WRITE_LIMIT = 1 << 20
# Kompute takes specialisation constants as an array indexed by id.
_KOMPUTE_CONSTANT_IDS = 1024
# How the name of a feature ends if the device may well have it, but uvkbench cannot ask for it.
_NEVER_ENABLED = "(through uvkbench)"
_COUNTED_KINDS = {
    "storage buffers": ("STORAGE_BUFFER",),
    "uniform buffers": ("UNIFORM_BUFFER",),
    "samplers": ("SAMPLER", "COMBINED_IMAGE_SAMPLER"),
    "sampled images": ("SAMPLED_IMAGE", "COMBINED_IMAGE_SAMPLER", "UNIFORM_TEXEL_BUFFER"),
    "storage images": ("STORAGE_IMAGE", "STORAGE_TEXEL_BUFFER"),
}


def _sizes_apart(size: int, limit: int) -> tuple[str, str]:
    texts = size_text(size), size_text(limit)
    return texts if texts[0] != texts[1] else (f"{size:,} bytes", f"{limit:,} bytes")


def _oversized(size: int, device: Capabilities | None) -> str:
    whose, limit = ("the device's", device.max_buffer_bytes) if device else ("Vulkan's", (1 << 32) - 1)
    known = {"maxStorageBufferRange": limit} | dict(device.limits if device else ())
    names = (name for name in ("maxStorageBufferRange", "maxBufferSize") if known.get(name) == limit)
    name = next(names, "maxMemoryAllocationSize")
    wanted, most = _sizes_apart(size, limit)
    return f"a buffer of {wanted} is over {whose} limit of {most} ({name})"


def require_buffer_fits(size: int, device: Capabilities | None) -> None:
    """Raise BeyondDevice if a buffer of this size is over the device's limit, or over Vulkan's own of 4 GiB."""
    if device and size > device.max_buffer_bytes:
        raise BeyondDevice(_oversized(size, device))
    if size >= 1 << 32:
        raise BeyondDevice(_oversized(size, None))


def why_device_cannot_run(job: Job, device: Capabilities) -> str | None:
    """Why the device cannot run the job on any back end, or None if it can."""
    return next(itertools.chain(_device_limits_passed(job, device), _other_obstacles(job, device)), None)


def is_beyond(job: Job, device: Capabilities) -> bool:
    """Whether the job exceeds one of the device's Vulkan limits, or needs a feature that the device lacks."""
    return any(_device_limits_passed(job, device))


def require_device_can_run(job: Job, device: Capabilities) -> None:
    if reason := why_device_cannot_run(job, device):
        raise (BeyondDevice if is_beyond(job, device) else Unsupported)(reason)


def why_kompute_cannot_run(job: Job, device: Capabilities) -> str | None:
    """Why a job that the device can run needs the direct back end, or None if Kompute can run it."""
    return next(_kompute_limits_passed(job, device), None)


def _device_limits_passed(job: Job, device: Capabilities) -> Iterator[str]:
    needed = set(job.features)
    if job.is_robust and "cooperativeMatrix" in needed:
        needed.add("cooperativeMatrixRobustBufferAccess")
    if missing := {name for name in needed - set(device.features) if not name.endswith(_NEVER_ENABLED)}:
        yield f"the device does not support {', '.join(sorted(missing))}"
    # Only a profile can be of Vulkan 1.0. Every job says 1.1 or more, and its features show what it uses of 1.1.
    if job.vulkan > max(device.api_version, (1, 1)):
        yield "needs Vulkan {}.{}; the device has {}.{}".format(*job.vulkan, *device.api_version)
    for buffer in job.buffers:
        if buffer.size > device.max_buffer_bytes:
            yield _oversized(buffer.size, device)
        if buffer.image:
            yield from _image_limits_passed(buffer.image, device)
    yield from _over(device, "maxMemoryAllocationCount", len(job.buffers), "buffers")
    for launch in job.launches:
        yield from _launch_limits_passed(launch, device)
        yield from _descriptor_limits_passed(launch.descriptors, device)


def _other_obstacles(job: Job, device: Capabilities) -> Iterator[str]:
    """What is not the device's fault: a feature that uvkbench cannot enable, or memory, which no profile states."""
    if missing := job.features - set(device.features):
        yield f"the device does not support {', '.join(sorted(missing))}"
    if (total := sum(buffer.size for buffer in job.buffers)) > device.memory_bytes:
        yield "needs {} of memory; the device has {}".format(*_sizes_apart(total, device.memory_bytes))


def _over(device: Capabilities, limit_name: str, value: int, what: str) -> Iterator[str]:
    if value > (limit := dict(device.limits).get(limit_name, value)):
        yield f"needs {value:,} {what}; the device's limit is {limit:,} ({limit_name})"


def _image_limits_passed(image: Image, device: Capabilities) -> Iterator[str]:
    side, kind = max(image.extent(0)), image.view.removesuffix("_ARRAY").replace("CUBE", "Cube")
    if kind == "2D" and side > device.max_image_size:
        yield f"an image side is over the device's limit of {device.max_image_size} (maxImageDimension2D)"
    yield from _over(device, f"maxImageDimension{kind}", side, "texels along an image's side")
    yield from _over(device, "maxImageArrayLayers", image.layers, "layers in an image")


def _descriptor_limits_passed(descriptors: Sequence[Descriptor], device: Capabilities) -> Iterator[str]:
    for name, kinds in _COUNTED_KINDS.items():
        count = sum(one.kind in kinds for one in descriptors)
        for start in ("maxPerStageDescriptor", "maxDescriptorSet"):
            yield from _over(device, start + name.title().replace(" ", ""), count, name)
    yield from _over(device, "maxPerStageResources", sum(one.kind != "SAMPLER" for one in descriptors), "resources")
    yield from _over(device, "maxBoundDescriptorSets", max((one.set + 1 for one in descriptors), default=0), "sets")
    linear = any(one.kind == "SAMPLER" and one.sampling and one.sampling.filter == "LINEAR" for one in descriptors)
    alignment = dict(device.limits).get("minStorageBufferOffsetAlignment") or 1
    for one in descriptors:
        if one.part and one.part[0] % alignment:
            yield (
                f"a Part starts at byte {one.part[0]:,}; the device needs a multiple of {alignment} "
                "(minStorageBufferOffsetAlignment)"
            )
        if not one.buffer or one.kind == "STORAGE_BUFFER":
            continue
        if one.kind == "UNIFORM_BUFFER":
            yield from _over(device, "maxUniformBufferRange", one.buffer.size, "bytes in a uniform block")
            continue
        format_ = one.buffer.image.format if one.buffer.image else one.format or ""
        features = [one.kind.replace("COMBINED_IMAGE_SAMPLER", "SAMPLED_IMAGE")]
        if one.format:
            yield from _over(
                device, "maxTexelBufferElements", one.buffer.size // texel_bytes(format_), "texels in a buffer"
            )
        # Which sampler meets which image is not known. Integers are never filtered.
        elif (one.sampling and one.sampling.filter == "LINEAR") or (
            linear and one.kind == "SAMPLED_IMAGE" and "INT" not in format_
        ):
            features.append("SAMPLED_IMAGE_FILTER_LINEAR")
        for feature, formats in device.missing_format_features:
            if feature in features and format_ in formats.split():
                yield f"the device does not support {feature} for the format {format_}"


def _launch_limits_passed(launch: Launch, device: Capabilities) -> Iterator[str]:
    invocations = math.prod(launch.local_size)
    if invocations > (limit := device.max_invocations):
        name = "maxComputeWorkGroupInvocations"
        yield f"a workgroup of {invocations} invocations is over the device's limit of {limit} ({name})"
    for what, wanted, limits in (
        ("size", launch.local_size, device.max_local_size),
        ("count", launch.groups, device.max_groups),
    ):
        for axis, value, limit in zip("xyz", wanted, limits, strict=True):
            if value > limit:
                name = f"maxComputeWorkGroup{what.title()}"
                yield f"a workgroup {what} of {value:,} in {axis} is over the device's limit of {limit:,} ({name})"
    buffers = sum(one.kind == "STORAGE_BUFFER" for one in launch.descriptors)
    for what, value, limit, name in (
        ("bytes of shared memory", launch.shared_bytes, device.max_shared_bytes, "maxComputeSharedMemorySize"),
        ("bytes of push constants", len(launch.push), device.max_push_bytes, "maxPushConstantsSize"),
        ("storage buffers", buffers, device.max_bindings, "maxPerStageDescriptorStorageBuffers"),
    ):
        if value > limit:
            yield f"needs {value:,} {what}; the device's limit is {limit:,} ({name})"
    if size := launch.subgroup_size:
        if size not in device.subgroup_sizes:
            offered = ", ".join(map(str, device.subgroup_sizes))
            name = "minSubgroupSize, maxSubgroupSize" if offered else "requiredSubgroupSizeStages"
            lack = f"offers {offered}" if offered else "pins none"
            yield f"the device cannot run subgroup size {size}: it {lack} ({name})"
        elif device.pins_subgroup_size and invocations > size * (limit := device.max_workgroup_subgroups):
            yield (
                f"{invocations} invocations are over the device's limit of {limit} subgroups of {size} per workgroup "
                "(maxComputeWorkgroupSubgroups)"
            )


def _kompute_limits_passed(job: Job, device: Capabilities) -> Iterator[str]:
    if disabled := job.features - device.enabled("kompute"):
        yield f"the device supports {', '.join(sorted(disabled))}, but Kompute does not enable it"
    if device.timestamp_bits and not dict(device.limits).get("timestampComputeAndGraphics", True):
        yield "Kompute takes no timestamps on a device without timestampComputeAndGraphics"
    if job.vulkan > (1, 1):
        yield "Kompute is limited to Vulkan 1.1"
    if len(job.launches) < len(job.steps):
        yield "Kompute cannot order a buffer copy or fill against a dispatch"
    if any(buffer.image or buffer.host_visible for buffer in job.buffers):
        yield "Kompute binds only device-local storage buffers here"
    for launch in job.launches:
        if any(one.kind != "STORAGE_BUFFER" for one in launch.descriptors):
            yield "Kompute binds only device-local storage buffers here"
        if any((one.set, one.binding) != (0, index) for index, one in enumerate(launch.descriptors)):
            yield "Kompute binds only one buffer each to bindings 0, 1, 2 ... of set 0"
        if any(one.part for one in launch.descriptors):
            yield "Kompute binds only whole buffers"
        if len(launch.buffers) > len(launch.descriptors):
            yield "Kompute has no buffer addresses and no indirect dispatch"
        if launch.entry != "main":
            yield "Kompute starts only at an entry point named main"
        if launch.constant_sizes:
            yield "Kompute sets only 32-bit specialisation constants"
        if launch.subgroup_size:
            yield "Kompute cannot pin a subgroup size"
        if not launch.barrier:
            yield "Kompute cannot overlap dispatches"
        if not 0 < sum(buffer.size for buffer in launch.writes) <= KOMPUTE_WRITE_LIMIT:
            limit = size_text(KOMPUTE_WRITE_LIMIT)
            yield f"Kompute orders dispatches by copying their output to the host, so it must be 1 byte to {limit}"
        if any(constant >= _KOMPUTE_CONSTANT_IDS for constant, _ in launch.constants):
            yield f"Kompute needs constant ids below {_KOMPUTE_CONSTANT_IDS}"
