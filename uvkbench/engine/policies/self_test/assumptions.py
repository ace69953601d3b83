"""What the harness assumes, in the order in which it is tried."""

from collections.abc import Iterator

from uvkbench.device.client import Device, DeviceGone
from uvkbench.engine.policies.self_test import diagnostics, faults, lanes, times
from uvkbench.engine.policies.self_test.finding import Assumption, Finding, Outcome, judged
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, WrongResult

# One disturbance must not fail a device.
_TRIES = 3

ASSUMPTIONS = (
    Assumption(
        "probes",
        "the probes and inspections run",
        "some columns are empty, and times are right or flagged",
        diagnostics.diagnostics_run,
    ),
    Assumption(
        "timestamps",
        "timestamps agree with the host's clock",
        "rows are flagged host-timed, and short kernels look alike beside a submission's cost",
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
        "the width probes agree",
        "the column subgroup_size_measured may be empty or wrong",
        lanes.widths_agree,
    ),
    Assumption(
        "pinning",
        "a pinned subgroup size is obeyed",
        "rows time another size than they request, and are flagged subgroup-mismatch",
        lanes.pinned_sizes,
    ),
    Assumption(
        "clock",
        "the clock holds",
        "times may be too long, and only ratios within one problem hold",
        times.clock_holds,
    ),
    Assumption(
        "twins",
        "twins tie",
        "a small gap between two variants may be called real when it is not",
        times.twins,
    ),
    Assumption(
        "cache",
        "`hot` beats `cold`",
        "times that depend on the cache do not compare with those of other devices",
        times.hot_beats_cold,
    ),
    Assumption(
        "poison",
        "poison catches planted faults",
        "a kernel that leaves part of its output unwritten may pass for right",
        faults.poison,
    ),
    Assumption(
        "guards",
        "guards catch planted faults",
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
        return judged(False, f"the trial could not run ({error})")
