"""What uvkbench assumes of a device, in the order in which the self-test tries it."""

from collections.abc import Iterator

from uvkbench.device.client import Device
from uvkbench.device.transport import DeviceGone
from uvkbench.engine.policies.self_test import diagnostics, faults, lanes, times
from uvkbench.engine.policies.self_test.finding import Assumption, Finding, Outcome, judged
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, WrongResult

# One disturbance must not fail a device.
_TRIES = 3

ASSUMPTIONS = (
    Assumption(
        "probes",
        "the driver runs uvkbench's own probe shaders",
        "some columns are empty, and any time that this puts in doubt is flagged",
        diagnostics.diagnostics_run,
    ),
    Assumption(
        "timestamps",
        "timestamps agree with the host's clock",
        "rows are flagged host-timed, and the cost of a submission hides differences between short kernels",
        times.timestamps,
    ),
    Assumption(
        "scaling",
        "twice the work takes twice the time",
        "no time, rate or ratio can be trusted",
        times.twice_the_work,
    ),
    Assumption(
        "widths",
        "the ways to find the subgroup size agree",
        "the column subgroup_size_measured may be empty or wrong",
        lanes.widths_agree,
    ),
    Assumption(
        "pinning",
        "a requested subgroup size is obeyed",
        "kernels run at another size than they request, and their rows are flagged subgroup-mismatch",
        lanes.pinned_sizes,
    ),
    Assumption(
        "clock",
        "the GPU's clock stays up under load",
        "times may be too long, and only ratios between variants of one problem can be trusted",
        times.clock_holds,
    ),
    Assumption(
        "twins",
        "two copies of a kernel take the same time",
        "a small gap between two variants may be called real when it is not",
        times.twins,
    ),
    Assumption(
        "cache",
        "a kernel is faster with cache=hot than with cache=cold",
        "times that depend on the cache cannot be compared with those of other devices",
        times.hot_beats_cold,
    ),
    Assumption(
        "poison",
        "output that a kernel leaves unwritten is caught",
        "a kernel that leaves part of its output unwritten may pass for right",
        faults.poison,
    ),
    Assumption(
        "guards",
        "writes past the end of a buffer are caught",
        "a kernel that writes past the end of a buffer may pass for right",
        faults.guards,
    ),
)


def try_assumptions(device: Device) -> Iterator[tuple[Assumption, Finding]]:
    for assumption in ASSUMPTIONS:
        for _ in range(_TRIES):
            if (finding := _tried(device, assumption)).outcome is not Outcome.FAILED:
                break
            # A new worker knows nothing of the last try.
            device.close()
        yield assumption, finding


def _tried(device: Device, assumption: Assumption) -> Finding:
    try:
        return assumption.trial(device)
    except Unsupported as reason:
        return Finding(Outcome.SKIPPED, str(reason))
    except DeviceGone:
        raise
    except (DeviceError, ShaderError, WrongResult) as error:
        return judged(False, f"the test could not run ({error})")
