"""The ways to time runs of loaded work. Each returns microseconds, and leaves out readings that cannot be true."""

import secrets
from collections.abc import Callable
from dataclasses import replace

from uvkbench.device.client import Submission
from uvkbench.device.worker.backend import Ticks
from uvkbench.engine.running.loaded import Loaded
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.job import Launch

Timer = Callable[[Loaded, int], list[float]]

# The host clock's tick, in microseconds. No time is taken as less, since a ratio's interval needs its logarithm.
LEAST_DURATION = 0.001
# The host's clock and the device's may disagree by this much.
CLOCK_SLACK = 1.05
# A shader that declares this constant id misses the driver's caches under the pipeline timer.
FRESH_CONSTANT = 999


def microseconds(stretches: Ticks, capabilities: Capabilities) -> list[float]:
    """Convert pairs of timestamps to µs. A counter's wrap is undone, and a step backwards becomes a huge duration."""
    modulus = 1 << capabilities.timestamp_bits
    return [(end - start) % modulus * capabilities.timestamp_period_ns / 1000 for start, end in stretches]


def durations(submission: Submission, capabilities: Capabilities) -> list[float | None]:
    """Each job's time, or None where it is zero, runs backwards or is longer than the host waited."""
    wall = submission.seconds * 1e6 * CLOCK_SLACK
    found: list[float | None] = []
    for stretches in submission.ticks:
        duration = sum(microseconds(stretches, capabilities))
        found.append(duration if 0 < duration <= wall else None)
    return found if sum(filter(None, found)) <= wall else [None] * len(found)


def by_timestamps(loaded: Loaded, count: int) -> list[float]:
    """One submission of serialised runs, each between two timestamps."""
    cycle = [*loaded.prelude, loaded.job]
    [submission] = loaded.device.submit([cycle * count], timestamps=True)
    timed = durations(submission, loaded.device.capabilities)[len(cycle) - 1 :: len(cycle)]
    return [duration for duration in timed if duration]


def by_submission(loaded: Loaded, count: int) -> list[float]:
    """One submission per run, on the host's clock from the submit to the end of the wait."""
    cycle = [loaded.prelude, [loaded.job]] if loaded.prelude else [[loaded.job]]
    submissions = loaded.device.submit(cycle * count)
    return [submission.seconds * 1e6 for submission in submissions[len(cycle) - 1 :: len(cycle)]]


def by_pipeline_creation(loaded: Loaded, count: int) -> list[float]:
    """The driver's time to make the work's pipelines again. Constant FRESH_CONSTANT is new each time."""
    device, job = loaded.device, loaded.work.job
    samples = []
    for _ in range(count):
        steps = tuple(_refreshed(step) if isinstance(step, Launch) else step for step in job.steps)
        prepared = device.prepare(replace(job, steps=steps), loaded.work.contents, loaded.backend)
        # Run, so that the check after timing is a check of these pipelines.
        device.submit([[*loaded.prelude, prepared]])
        device.release(prepared)
        samples.append(prepared.seconds * 1e6)
    return samples


def _refreshed(launch: Launch) -> Launch:
    constants = tuple((id_, secrets.randbits(32) if id_ == FRESH_CONSTANT else word) for id_, word in launch.constants)
    return replace(launch, constants=constants)
