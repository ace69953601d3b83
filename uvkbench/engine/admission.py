"""Choose a back end for a kernel, and refuse a kernel that the device would get wrong or take too long over."""

from uvkbench.device.client import Device
from uvkbench.device.support import is_beyond, why_device_cannot_run, why_kompute_cannot_run
from uvkbench.engine.binding.work import Work
from uvkbench.engine.running.loaded import why_unsupported
from uvkbench.engine.running.widths import usual_width
from uvkbench.engine.timing import bracketing, caches, speed
from uvkbench.engine.timing.clock import held_clock
from uvkbench.engine.timing.limits import longest_run_seconds
from uvkbench.model.errors import BeyondDevice, Unsupported

# Fewer loop iterations and operations than these are safe on any device, so its speed need not be measured first.
_FEW_TRIPS = 20_000
_FEW_OPERATIONS = 10**9


def choose_backend(device: Device, work: Work, asked: str) -> str:
    """Resolve "auto" to Kompute, unless that cannot start, or the work can run only on the direct back end."""
    capabilities = device.capabilities
    if asked != "auto":
        return asked
    runnable = not any(why_device_cannot_run(job, capabilities) for job in work.jobs)
    if runnable and any(why_kompute_cannot_run(job, capabilities) for job in work.jobs):
        return "vulkan"
    return "vulkan" if device.why_backend_cannot_start("kompute") else "kompute"


def kompute_times_worse(device: Device, hold_clock: bool) -> bool:
    """Whether the direct back end would time a kernel better on this device.

    Kompute cannot run a kernel amid the work that holds the GPU's clock up, and cannot put a barrier after a timestamp.
    On some drivers its copies between runs also empty the GPU's cache.
    """
    if hold_clock and (clock := held_clock(device)) and clock.goes_with_a_batch("vulkan", "timestamp"):
        return True
    if not bracketing.timestamps_work(device, "kompute"):
        return bracketing.timestamps_work(device, "vulkan")
    return caches.empties_its_cache(device, "kompute", False) and not caches.empties_its_cache(device, "vulkan", False)


def admit(device: Device, work: Work, backend: str) -> None:
    """Raise Unsupported if the work cannot run, or should not. None of its pipelines is created to find that out."""
    if reason := why_unsupported(device, work, backend):
        shaders = (one.name for one in work.shaders if device.why_unsupported(one.job, backend) == reason)
        kind = BeyondDevice if any(is_beyond(job, device.capabilities) for job in work.jobs) else Unsupported
        raise kind(f"{shader}: {reason}" if (shader := next(shaders, None)) else reason)
    if device.is_emulated:
        return
    if device.capabilities.is_software and any(buffer.image for buffer in work.job.buffers):
        # When lavapipe reports wider subgroups than it runs, it builds samplers of that width and overruns its stack.
        reported, measured = usual_width(device, None, backend)
        if measured and measured < reported:
            raise Unsupported(
                f"this driver reports {reported} lanes and runs {measured}, which makes it crash on images"
            )
    trips = [shader.most_trips for shader in work.shaders]
    predicted = 0.0
    if sum(trips) > _FEW_TRIPS and (facts := speed.loop_facts(device)):
        if facts.trip_limit and max(trips) > facts.trip_limit:
            raise Unsupported(
                f"this driver ends loops after {facts.trip_limit:,} iterations, and the case may need {max(trips):,}"
            )
        predicted = sum(shader.usual_trips for shader in work.shaders) * facts.seconds_per_trip
    # Most GPUs work on doubles up to 64 times more slowly.
    doubles = work.peak_of == "arithmetic" and "shaderFloat64" in work.job.features
    if work.operations and work.operations * (64 if doubles else 1) > _FEW_OPERATIONS:
        rate = speed.operations_per_second(device, doubles)
        predicted = max(predicted, work.operations / rate if rate else 0)
    if predicted > (limit := longest_run_seconds(device.capabilities)):
        raise Unsupported(f"one run is predicted to hold the device for {predicted:.2g} s; the limit is {limit:g} s")
